//! The plan of a run: for each job its write, what it needs, its gates and its way back.

use std::path::PathBuf;
use std::time::Duration;

use super::metric::Metric;
use super::request::{Canary, Dispatch, Goal, Limits, OnFailure, Stop};
use super::submission::{Needed, Submission};
use crate::jobspec::Jobspec;
use crate::nomad::model::{Job, Kind};
use crate::probe::Probe;
use crate::record::{Command, Entry, Environment, Member, Owner, State};
use crate::result::{JobKey, Recorder};
use crate::verdict::Target;

pub struct Plan {
    pub jobs: Vec<PlannedJob>,
    /// Whether a job that does not pass still lets those that need it go on.
    pub keeps_going: bool,
    /// A project's removed jobs, which are stopped once every other has passed.
    pub pruned: Vec<PlannedJob>,
    pub claim: Option<Claim>,
    /// They run from before the first write to the end.
    pub probes: Vec<Probe>,
}

/// What the run changes in its project's record.
pub struct Claim {
    pub environment: Environment,
    pub jobs: Vec<Member>,
    /// They are all that the repository has.
    pub is_whole: bool,
    /// It tears the environment down.
    pub purges_all: bool,
    /// A `rollback` with no operand would undo it.
    pub is_release: bool,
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
    pub way_back: WayBack,
    /// Its canaries are held for the gates, and `auto_promote` is turned back on once they have rolled out.
    pub holds_auto_promote: bool,
    /// `None` if it has no record to keep.
    pub record: Option<Keeping>,
    /// It takes over a rollout that is held or under way.
    pub is_unfinished: bool,
    pub limits: Limits,
    /// What it is going to do, in words that follow "would".
    pub description: String,
    pub recorder: Recorder,
}

#[derive(Clone, Default)]
pub struct WayBack {
    /// The version to go back to, or why there is none. `None` if going back does not come into it.
    pub to: Option<Result<u64, String>>,
    /// The jobspec writes `auto_revert = false`.
    pub auto_revert_is_off: bool,
    /// Before the run, which does not change it. That is no reason to take other jobs back.
    pub was_failing: bool,
}

/// How the run keeps the job's record.
#[derive(Clone)]
pub struct Keeping {
    pub command: Command,
    /// The entry of a version that is there already. A pass closes it.
    pub earlier: Option<Entry>,
    /// The run answers for that version, and so may mark it as failed.
    pub takes_over: bool,
    /// That entry's release is this run's now.
    pub resumes: bool,
    pub owner: Option<Owner>,
}

impl Keeping {
    pub fn new(command: Command) -> Self {
        Self { command, earlier: None, takes_over: false, resumes: false, owner: None }
    }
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

#[derive(Clone, Debug, PartialEq)]
pub enum GateSpec {
    Probe(Probe),
    Metric(Metric),
    Soak(Duration),
    /// A timeout of zero is no limit.
    Verify {
        command: String,
        timeout: Duration,
        folder: PathBuf,
    },
}

/// What the planner has settled for one job.
pub struct Decision {
    pub write: Write,
    pub description: String,
    pub way_back: WayBack,
    pub holds_auto_promote: bool,
    pub record: Option<Keeping>,
}

impl Decision {
    pub fn new(write: Write, description: impl Into<String>) -> Self {
        let command = match write {
            Write::Submit(_) => Some(Command::Deploy),
            Write::Promote(_) => Some(Command::Promote),
            Write::Restart(_) => Some(Command::Restart),
            Write::Revert(_) => Some(Command::Rollback),
            Write::Stop { .. } => Some(Command::Stop),
            Write::Leave | Write::None(_) | Write::Dispatch { .. } => None,
        };
        let record = command.map(Keeping::new);
        Self {
            write,
            description: description.into(),
            way_back: WayBack::default(),
            holds_auto_promote: false,
            record,
        }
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

    /// That of an earlier try at this release.
    pub fn resumed_entry(&self) -> Option<&Entry> {
        self.record.as_ref().filter(|record| record.resumes)?.earlier.as_ref()
    }

    /// Or takes up one that an unfinished release made.
    pub fn makes_version(&self) -> bool {
        match &self.write {
            Write::Submit(submission) => submission.registers() || self.resumed_entry().is_some(),
            write => matches!(write, Write::Restart(_) | Write::Revert(_) | Write::Stop { .. }),
        }
    }

    /// Whether it answers for a version that no run has passed yet.
    pub fn is_of_release(&self) -> bool {
        let is_unproven =
            |record: &Keeping| record.earlier.as_ref().is_some_and(|entry| entry.state != State::Passed);
        self.makes_version() || self.is_unfinished || self.record.as_ref().is_some_and(is_unproven)
    }

    /// Whether it may do more than look, so that its place in the order matters.
    pub fn acts(&self) -> bool {
        let writes = match &self.write {
            Write::Submit(submission) if submission.needed == Needed::Nothing => {
                submission.current_job().is_some_and(|job| job.has_canaries() && !job.stable)
            }
            _ => self.may_write(),
        };
        writes || self.holds_auto_promote || !self.gates.is_empty()
    }

    pub fn canary(&self) -> Canary {
        match self.goal {
            Goal::HealthyOrCompleted(Canary::AsJobspec) if self.holds_auto_promote => Canary::Promote,
            Goal::HealthyOrCompleted(Canary::AsJobspec) => Canary::Hold,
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
