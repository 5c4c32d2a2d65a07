//! What a command asks of the engine for one job: a change, and what has to be true after it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::earlier::PlannedJob;
use crate::deadline::Deadline;
use crate::jobspec::Jobspec;
use crate::nomad::Version;
use crate::nomad::model::Job;
use crate::verdict::CheckPolicy;

pub struct Operation {
    pub job: JobName,
    pub change: Change,
    pub goal: Goal,
    /// What a service or system job has to pass once it is healthy, in order.
    pub gates: Vec<Gate>,
    pub on_failure: OnFailure,
    pub limits: Limits,
}

/// What a command asks alike of each of its jobs.
pub struct Terms {
    pub goal: Goal,
    pub gates: Vec<Gate>,
    /// The jobs that a command among the gates is for; with none, it is for all.
    pub verified_jobs: Vec<String>,
    pub on_failure: OnFailure,
    pub limits: Limits,
}

impl Terms {
    /// With no gates, and leaving a failure as it is.
    pub fn new(goal: Goal, limits: Limits) -> Self {
        Self { goal, gates: Vec::new(), verified_jobs: Vec::new(), on_failure: OnFailure::Leave, limits }
    }

    pub fn operation(&self, job: JobName, change: Change) -> Operation {
        let mut gates = self.gates.clone();
        if !self.verified_jobs.is_empty() && !self.verified_jobs.contains(&job.id) {
            gates.retain(|gate| !matches!(gate, Gate::Command { .. }));
        }
        Operation { job, change, goal: self.goal, gates, on_failure: self.on_failure, limits: self.limits }
    }
}

/// With no namespace or region, the run's own apply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobName {
    pub id: String,
    pub namespace: Option<String>,
    pub region: Option<String>,
}

impl JobName {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), namespace: None, region: None }
    }
}

pub enum Change {
    Register(Box<Registration>),
    Dispatch(Dispatch),
    /// Takes over the rollout of a version that is there already; with no number, the last submitted.
    Promote {
        version: Option<u64>,
    },
    /// Likewise, and answers for the version as if this run had made it.
    Adopt {
        version: u64,
    },
    /// Replaces the allocations, so long as the job is still the release that was read.
    Restart(Box<Job>),
    Stop(Stop),
    /// Registers version `to` again, so long as the job is still the release that began with `from`
    /// and was last seen as `latest`. A count that was scaled since `to` is kept.
    Revert {
        from: Box<Job>,
        latest: Box<Job>,
        to: u64,
    },
    /// Only watches, and never writes.
    None {
        version: Option<u64>,
    },
}

pub struct Registration {
    pub jobspec: Jobspec,
    /// Untyped, so that fields newer than this tool pass through.
    pub job: Value,
    pub options: RegisterOptions,
    /// The plan that it has to agree with.
    pub planned: Option<PlannedJob>,
    /// The job in Nomad at the start of the run, once that has been read.
    pub at_start: Option<Option<Version>>,
    /// Another job of the run has passed before its turn comes.
    pub follows_others: bool,
}

#[derive(Clone, Copy)]
pub struct Stop {
    pub purge: bool,
    pub if_exists: bool,
    pub children: bool,
}

#[derive(Clone, Copy, Default)]
pub struct RegisterOptions {
    pub preserve_counts: bool,
    pub preserve_resources: bool,
    pub policy_override: bool,
    pub preflight: bool,
    pub pin_images: bool,
    pub rerun: bool,
    pub retry_failed: bool,
    pub submit_variables: bool,
    pub check_index: Option<u64>,
    pub eval_priority: Option<u16>,
}

pub struct Dispatch {
    pub meta: BTreeMap<String, String>,
    pub payload: Option<Vec<u8>>,
    pub idempotency_token: Option<String>,
    pub id_prefix_template: Option<String>,
    pub priority: Option<u16>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// Nomad has taken the change, and nothing is judged.
    Accepted,
    /// Which of the two depends on the job's type, as the server has it.
    HealthyOrCompleted(Canary),
    /// Every allocation has ended on its client.
    Stopped,
}

/// What follows once the canaries are healthy and have passed the gates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Canary {
    Hold,
    Promote,
    /// Once those of every job in the release have passed.
    PromoteTogether,
    /// For someone else to promote them.
    Wait,
}

#[derive(Clone)]
pub enum Gate {
    Soak(Duration),
    /// A shell command. A timeout of zero is none.
    Command {
        command: String,
        timeout: Duration,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    Leave,
    /// So that red means stopped, and `auto_revert` starts.
    FailDeployment,
    /// That, and then back to the last good version. A timeout of zero is none.
    Rollback {
        timeout: Duration,
    },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub deadline: Deadline,
    pub placement_timeout: Duration,
    /// Failures in a row that end a rollout early; `None` leaves it to Nomad's deadline.
    pub max_failures: Option<usize>,
    /// How many lines of stderr, and of stdout, a finding shows.
    pub log_lines: usize,
    pub follows_logs: bool,
    pub checks: CheckPolicy,
}

impl Operation {
    /// Whether the job's rollout is ours to steer.
    pub fn may_write(&self) -> bool {
        !matches!(self.change, Change::None { .. } | Change::Dispatch(_))
    }

    pub fn canary(&self) -> Canary {
        match self.goal {
            Goal::HealthyOrCompleted(canary) => canary,
            Goal::Accepted | Goal::Stopped => Canary::Hold,
        }
    }

    pub fn jobspec(&self) -> Option<&Jobspec> {
        match &self.change {
            Change::Register(registration) => Some(&registration.jobspec),
            _ => None,
        }
    }
}
