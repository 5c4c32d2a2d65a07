//! What a result is about, and what is known of that job or node apart from its verdict.

use super::earlier::Fingerprint;
use super::outcome::Outcome;
use crate::nomad::model::Node;
use crate::text::Line;

#[derive(Clone, Debug)]
pub enum Subject {
    Job(Box<JobFacts>),
    Node(NodeFacts),
    /// No one job or node: bad usage, say, or a prune with the nodes that it looked at.
    Run(Vec<PrunedNode>),
}

#[derive(Clone, Debug, Default)]
pub struct JobFacts {
    pub id: Option<Line>,
    pub namespace: Option<Line>,
    pub kind: Option<Line>,
    pub jobspec: Option<Line>,
    pub version: Option<u64>,
    pub changed: bool,
    pub deployment_id: Option<Line>,
    pub check_index: Option<u64>,
    pub fingerprint: Option<Fingerprint>,
    /// Of the first version that the run judged.
    pub modify_index: Option<u64>,
    pub task_exits: Vec<TaskExit>,
    pub images: Vec<PinnedImage>,
    pub rollback: Option<Rollback>,
    /// `None` unless the job has passed.
    pub basis: Option<Basis>,
    pub region: Option<Line>,
    /// The version that this run replaced.
    pub previous_version: Option<u64>,
    /// How `version` differs from that.
    pub changes: Vec<Line>,
    pub old_version: Option<OldVersion>,
    /// The run submitted the job, and Nomad had it already.
    pub was_unchanged: bool,
    pub was_promoted: bool,
    /// The version that it is going to be taken back to, until that starts.
    pub rollback_due: Option<u64>,
}

impl JobFacts {
    pub fn is_planned(&self) -> bool {
        self.check_index.is_some()
    }

    pub fn is_batch(&self) -> bool {
        self.kind.as_ref().is_some_and(|kind| kind.as_str().ends_with("batch"))
    }

    /// What the health of the version that the run leaves behind rests on.
    pub fn live_basis(&self) -> Option<Basis> {
        match &self.rollback {
            Some(rollback) if rollback.outcome.is_some_and(Outcome::is_pass) => rollback.basis,
            Some(_) => None,
            None => self.basis,
        }
    }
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Basis {
    /// Every group's health checks were seen to pass, by us or by Nomad during this run.
    #[strum(serialize = "checks")]
    Checks,
    /// Of some group, all that is known is that its tasks run.
    #[strum(serialize = "running")]
    Running,
    #[strum(serialize = "completed")]
    Completed,
    /// Nomad has the job, and nothing of it was seen to run.
    #[strum(serialize = "registered")]
    Registered,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskExit {
    pub group: Line,
    pub task: Line,
    pub code: i64,
}

#[derive(Clone, Debug)]
pub struct PinnedImage {
    pub group: Line,
    pub task: Line,
    /// As the jobspec has it.
    pub image: Line,
    pub digest: Line,
}

#[derive(Clone, Debug)]
pub struct Rollback {
    pub by: Reverter,
    pub to_version: u64,
    /// The new version that the revert made.
    pub as_version: Option<u64>,
    /// `None` while it is under way.
    pub outcome: Option<Outcome>,
    pub basis: Option<Basis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Reverter {
    #[strum(serialize = "nomad-gate")]
    NomadGate,
    #[strum(serialize = "auto_revert")]
    AutoRevert,
}

#[derive(Clone, Debug, Default)]
pub struct NodeFacts {
    pub id: Line,
    pub name: Line,
    pub datacenter: Line,
    pub node_pool: Line,
    pub class: Line,
    pub status: Line,
    pub eligible: bool,
    pub draining: bool,
    /// By this run.
    pub changed: bool,
}

impl From<&Node> for NodeFacts {
    fn from(node: &Node) -> Self {
        Self {
            id: Line::from(&node.id),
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

#[derive(Clone, Debug)]
pub struct PrunedNode {
    pub node: NodeFacts,
    pub action: PruneAction,
    pub reason: Line,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum PruneAction {
    #[strum(serialize = "removed")]
    Removed,
    #[strum(serialize = "would_remove")]
    WouldRemove,
    #[strum(serialize = "kept")]
    Kept,
}
