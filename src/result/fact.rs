//! The things that can happen to a job or a node in a run. A `Record` adds them up.

use std::time::Duration;

use super::check::{Check, GroupCount};
use super::finding::Finding;
use super::outcome::Ending;
use super::probe::ProbeFacts;
use super::status::JobStatus;
use super::subject::{
    Basis, Fingerprint, NodeFacts, OldVersion, PinnedImage, PrunedNode, Reverter, Sent, TaskExit,
};
use crate::nomad::model::Job;
use crate::text::Line;

#[derive(Clone, Debug)]
pub enum Fact {
    /// Until this, the subject counts as skipped.
    Started,
    /// It is ready, and counts as skipped again until its turn comes.
    Queued,
    Checked(Check),
    /// The rules have been applied to a new state of the cluster.
    Judged {
        checks: Vec<Check>,
        groups: Vec<GroupCount>,
        waiting_for: Option<String>,
    },
    /// Those that have yet to be promoted; none are desired once they have been.
    CanariesCounted {
        healthy: usize,
        desired: usize,
    },
    Progressed(Progress),
    /// What runs now, and whether that may still change.
    Observed(String),
    /// A finding to show at once.
    Found(Box<Finding>),
    /// Likewise, but `Diagnosed` will replace it.
    Suspected(Box<Finding>),
    /// The findings of a watch, as of its end.
    Diagnosed(Vec<Finding>),
    /// A finding that can wait for the final summary.
    Noted(Box<Finding>),
    /// The command that would pick up from here, if any would.
    Resumable(Option<NextStep>),
    Ended(Ending),

    Parsed {
        id: String,
        namespace: String,
        kind: String,
    },
    /// `None` if neither the jobspec nor the user has named one.
    InRegion(Option<String>),
    /// The IDs of the jobs that go before it.
    Needs(Vec<String>),
    /// It is a project's, and no longer in its repository.
    Removed,
    /// Its jobspec writes `auto_revert = false`.
    AutoRevertOff,
    /// It is a batch job that the record shows as completed, and Nomad has collected.
    RanEarlier,
    StatusRead(Box<JobStatus>),
    ImagePinned(PinnedImage),
    Planned {
        changed: bool,
        check_index: u64,
        fingerprint: Fingerprint,
        current_version: Option<u64>,
        diff: Vec<Line>,
    },
    /// What the scheduler would do, by the plan: `web: 1 to replace`.
    WouldDo(Option<Line>),
    /// A register is about to be sent.
    Registering(Sent),
    /// From here on, the write may have landed.
    WriteSent(WriteKind),
    WriteRefused,
    Dispatched {
        child: String,
        is_new: bool,
    },
    /// The verdict is going to be about this version.
    Judging(JobVersion, VersionOrigin),
    /// The judged version is of this run's making, and this is how it differs from the one before.
    Replaced {
        previous_version: u64,
        changes: Vec<Line>,
    },
    OldVersionSeen(OldVersion),
    DeploymentSeen(String),
    SoakStarted(Stage, Duration),
    VerifyStarted(Stage),
    ProbeSettling(Stage, Duration),
    /// The counts so far, and their timeline.
    Probed(ProbeFacts, Vec<Line>),
    /// With the group that its check has.
    VerifyPrinted(Option<String>, Vec<Line>),
    PromotionAwaited,
    Promoted,
    /// A system rollout has stalled, and we are asking Nomad to go on.
    NextBatchRequested,
    /// Nomad holds a system rollout at its canaries, and has no deployment that could be promoted.
    CanariesLifted,
    ChildStopped(Line),
    /// It cannot go on until this has happened.
    Awaiting(String),
    Purged,
    /// It had passed, and is not healthy at the end of the run.
    Relapsed,
    /// What the job's outcome rests on, if that is a pass.
    RestsOn(Basis),
    TasksExited(Vec<TaskExit>),

    /// The release has failed, and this job is going to be taken back when its turn comes.
    RollbackDue {
        to_version: u64,
    },
    /// Nomad has taken a revert. `Judging` follows, but only after some reads.
    Reverted {
        as_version: u64,
    },
    RollbackStarted {
        by: Reverter,
        to_version: u64,
    },
    /// A fact of the rollback that takes this job back.
    InRollback(Box<Fact>),
    /// It turned out that there was nothing of ours to take back.
    RollbackDeclined,
    Withdrawn,

    NodeSeen(NodeFacts),
    /// What a drain would do, a line a group.
    Forecast(Vec<Line>),
    DrainStarted {
        allocations: usize,
    },
    DrainJoined {
        allocations: usize,
    },
    NodesListed(Vec<PrunedNode>),
    /// The node at this position in that list has been dealt with.
    NodePruned(usize, PrunedNode),
}

#[derive(Clone, Copy, Debug)]
pub enum WriteKind {
    Register,
    Dispatch,
    Promote,
    FailDeployment,
    Evaluate,
    Revert,
    Stop,
    Purge,
    Drain,
    Eligibility,
    PurgeNode,
}

#[derive(Clone, Debug)]
pub struct JobVersion {
    pub id: String,
    pub namespace: String,
    pub kind: String,
    pub version: u64,
    pub modify_index: u64,
}

impl From<&Job> for JobVersion {
    fn from(job: &Job) -> Self {
        Self {
            id: job.id.clone(),
            namespace: job.namespace.clone(),
            kind: job.scheduler.clone(),
            version: job.version,
            modify_index: job.job_modify_index,
        }
    }
}

/// How the run came by the version that it judges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VersionOrigin {
    Registered,
    Unchanged,
    /// An earlier run made it, and ended before its release had.
    Resumed,
    Reverted,
    Restarted,
    Stopped,
    StoppedEarlier,
    Dispatched,
    DispatchedEarlier,
    WithCanaries,
    WithoutCanaries,
    Watching,
    /// Someone else has made this version, and it is still our release.
    SameRelease,
    /// We have made it from the one before, with other settings for its canaries.
    OwnCopy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Canary,
    Rollout,
}

impl Stage {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Canary => "canaries",
            Self::Rollout => "rollout",
        }
    }
}

/// How far the work has come. Each replaces the last, so a flood of them can be thinned.
#[derive(Clone, Debug)]
pub enum Progress {
    Allocations {
        groups: Vec<GroupCount>,
        is_batch: bool,
        restarting: usize,
        failed: usize,
    },
    Canaries {
        healthy: usize,
        desired: usize,
        restarting: usize,
        failed: usize,
    },
    /// A goal has been met, and the run goes on.
    Reached(String),
    Draining {
        still_here: usize,
        elsewhere: Vec<GroupCount>,
    },
    NodeNotReady(NodeFacts),
    Stopping {
        running: usize,
    },
}

#[derive(Clone, Debug)]
pub enum NextStep {
    Wait(JobVersion),
    Promote(JobVersion),
    /// To this version, or else the last good one.
    Rollback(JobVersion, Option<u64>),
    Deploy {
        check_index: u64,
    },
    Drain {
        node_id: String,
    },
}

impl std::fmt::Display for NextStep {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (command, job, option) = match self {
            Self::Wait(job) => ("wait", job, Some(("--job-version", job.version))),
            Self::Promote(job) => ("promote", job, Some(("--job-version", job.version))),
            Self::Rollback(job, to) => ("rollback", job, to.map(|to| ("--to", to))),
            Self::Deploy { check_index } => {
                return write!(f, "nomad-gate deploy --check-index {check_index} ...");
            }
            Self::Drain { node_id } => return write!(f, "nomad-gate drain {node_id}"),
        };
        // Masked first, because a shell's quotes can break a secret in two.
        let quote = |word| shlex::try_quote(Line::from(word).as_str()).unwrap_or_default().into_owned();
        write!(f, "nomad-gate {command} {}", quote(&job.id))?;
        if let Some((flag, version)) = option {
            write!(f, " {flag} {version}")?;
        }
        if job.namespace != "default" {
            write!(f, " --namespace {}", quote(&job.namespace))?;
        }
        Ok(())
    }
}
