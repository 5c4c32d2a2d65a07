//! What a result is about, and what is known of that job or node apart from its verdict.

use serde::{Deserialize, Serialize};

use super::probe::ProbeFacts;
use super::status::JobStatus;
use super::summary::Summary;
use crate::nomad::model::Node;
use crate::text::Line;

#[derive(Clone, Debug)]
pub enum Subject {
    Job(Box<JobFacts>),
    Node(NodeFacts),
    Probe(ProbeFacts),
    /// No one job or node: bad usage, say, or a prune with the nodes that it looked at.
    Run(Vec<PrunedNode>),
}

/// A namespace or region of `None` is the run's own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobKey {
    pub id: String,
    pub namespace: Option<String>,
    pub region: Option<String>,
}

impl JobKey {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), namespace: None, region: None }
    }
}

/// Its `String`s are data that a later run relies on, so they are neither masked nor sanitised.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobFacts {
    pub id: Option<String>,
    pub namespace: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<Line>,
    pub jobspec: Option<Line>,
    pub region: Option<String>,
    /// The IDs of the jobs that go before it. `None` if the run never got to its order.
    pub needs: Option<Vec<String>>,
    /// The last that the run judged, which may be an autoscaler's.
    pub version: Option<u64>,
    /// The version that this run replaced.
    pub previous_version: Option<u64>,
    pub changed: bool,
    /// How `version` differs from the one that it replaced.
    #[serde(default)]
    pub changes: Vec<Line>,
    /// `None` unless the job has passed.
    pub basis: Option<Basis>,
    pub deployment_id: Option<String>,
    pub check_index: Option<u64>,
    pub fingerprint: Option<Fingerprint>,
    /// Of the first version that the run judged. Unlike a number, no purge lets it come again.
    pub modify_index: Option<u64>,
    /// A register whose version is not known yet.
    pub sent: Option<Sent>,
    /// Of the first of `task_exits`.
    pub task_exit_code: Option<i64>,
    #[serde(default, rename = "tasks")]
    pub task_exits: Vec<TaskExit>,
    #[serde(default)]
    pub images: Vec<PinnedImage>,
    pub rollback: Option<Box<Rollback>>,
    #[serde(skip)]
    pub old_version: Option<OldVersion>,
    /// What the scheduler would do, by the plan.
    #[serde(skip)]
    pub would_do: Option<Line>,
    /// The run submitted the job, and Nomad had it already.
    #[serde(skip)]
    pub was_unchanged: bool,
    #[serde(skip)]
    pub was_promoted: bool,
    /// It is a batch job that never started, and has been stopped so that it does not start unwatched.
    #[serde(default)]
    pub withdrawn: bool,
    /// It is a project's, and no longer in its repository.
    #[serde(default)]
    pub removed: bool,
    /// Nomad's copy cannot tell that from a jobspec that leaves it out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub auto_revert_is_off: bool,
    /// From the `status` command.
    #[serde(skip_deserializing)]
    pub status: Option<Box<JobStatus>>,
    /// The version that it is going to be taken back to, until that starts.
    #[serde(skip)]
    pub rollback_due: Option<u64>,
}

impl JobFacts {
    /// `None` for a jobspec that was never parsed.
    pub fn key(&self) -> Option<JobKey> {
        Some(JobKey { id: self.id.clone()?, namespace: self.namespace.clone(), region: self.region.clone() })
    }

    pub fn was_taken_back(&self) -> bool {
        self.withdrawn || self.rollback.as_ref().is_some_and(|rollback| rollback.as_version.is_some())
    }

    pub fn is_planned(&self) -> bool {
        self.check_index.is_some()
    }

    pub fn plan_finding(&self) -> &'static str {
        match (self.changed, self.version) {
            _ if self.removed => "to stop",
            (false, _) => "no changes",
            (true, None) => "a new job",
            (true, Some(_)) => "has changes",
        }
    }

    /// Also true of a periodic or parameterized job.
    pub fn is_batch(&self) -> bool {
        self.kind.as_ref().is_some_and(|kind| kind.as_str().ends_with("batch"))
    }

    /// What the health of the version that the run leaves behind rests on.
    pub fn live_basis(&self) -> Option<Basis> {
        match &self.rollback {
            Some(rollback) => rollback.basis.filter(|_| rollback.summary.has_passed()),
            None => self.basis,
        }
    }
}

/// SHA-256 digests, which show whether two jobs are the same and none of their values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Of the job that would be sent.
    pub planned: String,
    /// Of the job in Nomad, if there was one.
    pub base: Option<String>,
    /// The same, less the counts that a deploy would keep.
    pub base_but_counts: Option<String>,
}

/// What tells the version that a register made from someone else's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sent {
    /// The modify index that the register was conditional on.
    pub after_index: u64,
    /// A digest of its diff.
    pub changes: String,
}

/// The versions before one that has not passed.
#[derive(Clone, Debug)]
pub struct OldVersion {
    /// How many of their allocations still run.
    pub running: usize,
    /// How they fail, if they do.
    pub failure: Option<Line>,
}

/// What a pass rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// Every group's health checks were seen to pass, by us or by Nomad during this run.
    Checks,
    /// Some group has no check, so all that is known is that its tasks run.
    Running,
    /// Some group's tasks run, and its checks were not read.
    #[serde(rename = "running", skip_deserializing)]
    RunningUnread,
    Completed,
    /// Nomad has the job, and nothing of it was seen to run.
    Registered,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskExit {
    pub group: Line,
    pub task: Line,
    #[serde(rename = "exit_code")]
    pub code: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PinnedImage {
    pub group: Line,
    pub task: Line,
    /// As the jobspec has it.
    pub image: Line,
    pub digest: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rollback {
    pub by: Reverter,
    pub to_version: u64,
    /// The new version that the revert made.
    pub as_version: Option<u64>,
    pub basis: Option<Basis>,
    #[serde(flatten)]
    pub summary: Summary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reverter {
    #[serde(rename = "nomad-gate")]
    NomadGate,
    AutoRevert,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct NodeFacts {
    pub id: String,
    pub name: Line,
    pub datacenter: Line,
    pub node_pool: Line,
    pub class: Line,
    pub status: Line,
    pub eligible: bool,
    pub draining: bool,
    /// By this run.
    #[serde(skip)]
    pub changed: bool,
}

impl From<&Node> for NodeFacts {
    fn from(node: &Node) -> Self {
        Self {
            id: node.id.clone(),
            name: Line::from(&node.name),
            datacenter: Line::from(&node.datacenter),
            node_pool: Line::from(&node.node_pool),
            class: Line::from(&node.node_class),
            status: Line::from(&node.status),
            eligible: node.is_eligible(),
            draining: node.is_draining(),
            changed: false,
        }
    }
}

impl NodeFacts {
    /// `ready and eligible`.
    pub fn state(&self) -> String {
        let scheduling = match (self.draining, self.eligible) {
            (true, _) => "draining, which goes on in Nomad",
            (false, true) => "eligible",
            (false, false) => "ineligible",
        };
        format!("{} and {scheduling}", self.status)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct PrunedNode {
    #[serde(flatten)]
    pub node: NodeFacts,
    pub action: PruneAction,
    pub reason: Line,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
pub enum PruneAction {
    Removed,
    WouldRemove,
    Kept,
}
