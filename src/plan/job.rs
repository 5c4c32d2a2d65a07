//! The plan of a run: for each job its write, what it needs, its gates and its way back.

use std::time::Duration;

use super::request::{Canary, Dispatch, Goal, Limits, OnFailure, Stop};
use super::submission::{Needed, Submission};
use crate::jobspec::Jobspec;
use crate::nomad::model::{Job, Kind};
use crate::result::{JobKey, Recorder};
use crate::verdict::Target;

pub struct Plan {
    pub jobs: Vec<PlannedJob>,
    /// Whether a job that does not pass still lets those that need it go on.
    pub keeps_going: bool,
}

pub struct PlannedJob {
    pub key: JobKey,
    /// The positions of the jobs that go before it. Each is lower than its own.
    pub needs: Vec<usize>,
    pub write: Write,
    pub goal: Goal,
    /// What it has to pass once it is healthy, in order.
    pub gates: Vec<GateSpec>,
    pub on_failure: OnFailure,
    /// With `OnFailure::Rollback`: the version to go back to, or why there is none.
    pub rollback_to: Option<Result<u64, String>>,
    pub limits: Limits,
    /// What it is going to do, in words that follow "would".
    pub description: String,
    pub recorder: Recorder,
}

pub enum Write {
    /// The job passes as it is, with nothing to judge.
    Leave,
    /// Only judges this version.
    None(Box<Target>),
    /// Registers a jobspec's job, unless Nomad has it already.
    Submit(Box<Submission>),
    /// Takes over the rollout of a version that is there already.
    Promote(Box<Target>),
    /// Replaces the allocations, so long as the job is still the release that was read.
    Restart(Box<Job>),
    Revert(Box<Revert>),
    Dispatch {
        parent: Box<Job>,
        request: Dispatch,
        payload: Option<Vec<u8>>,
    },
    Stop {
        read: Option<Box<Job>>,
        options: Stop,
    },
}

/// Registers version `to` again, so long as the job is still the release that began with `from` and was
/// last seen as `latest`. A count that was scaled since `to` is kept.
pub struct Revert {
    pub from: Job,
    pub latest: Job,
    pub to: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GateSpec {
    Soak(Duration),
    /// A timeout of zero is no limit.
    Verify {
        command: String,
        timeout: Duration,
    },
}

/// What the planner has settled for one job.
pub struct Decision {
    pub write: Write,
    pub description: String,
    pub rollback_to: Option<Result<u64, String>>,
}

impl Decision {
    pub fn new(write: Write, description: impl Into<String>) -> Self {
        Self { write, description: description.into(), rollback_to: None }
    }
}

impl Write {
    /// `None` if the job is not going to be judged.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Leave | Self::Stop { .. } => None,
            Self::None(target) | Self::Promote(target) => Some(target.job.kind()),
            Self::Submit(submission) => Some(submission.typed().kind()),
            Self::Restart(job) => Some(job.kind()),
            Self::Revert(revert) => Some(revert.latest.kind()),
            Self::Dispatch { .. } => Some(Kind::Batch),
        }
    }
}

impl PlannedJob {
    /// Whether the job's rollout is ours to steer.
    pub fn may_write(&self) -> bool {
        !matches!(self.write, Write::Leave | Write::None(_) | Write::Dispatch { .. })
    }

    /// Whether it may do more than look, so that its place in the order matters.
    pub fn acts(&self) -> bool {
        let writes = match &self.write {
            Write::Submit(submission) if submission.needed == Needed::Nothing => {
                submission.current_job().is_some_and(|job| job.has_canaries() && !job.stable)
            }
            _ => self.may_write(),
        };
        writes || !self.gates.is_empty()
    }

    pub fn canary(&self) -> Canary {
        match self.goal {
            Goal::HealthyOrCompleted(canary) => canary,
            Goal::Planned | Goal::Accepted | Goal::Stopped => Canary::Hold,
        }
    }

    pub fn submission(&self) -> Option<&Submission> {
        match &self.write {
            Write::Submit(submission) => Some(submission),
            _ => None,
        }
    }

    pub fn jobspec(&self) -> Option<&Jobspec> {
        self.submission().map(|submission| &*submission.registration.jobspec)
    }
}
