//! What the user asks of a run of jobs, before anything has been read.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::deadline::Deadline;
use crate::jobspec;
use crate::verdict::{CheckPolicy, Rules};

pub struct Request {
    pub action: Action,
    pub options: RunOptions,
}

pub enum Action {
    Deploy(Box<Deploy>),
    /// With no version, the last that was submitted.
    Wait {
        jobs: Vec<String>,
        version: Option<u64>,
    },
    Promote {
        jobs: Vec<String>,
        version: Option<u64>,
    },
    /// Goes on with the run that wrote this result file.
    PromoteFrom(String),
    /// With no version, to the last good one.
    Rollback {
        jobs: Vec<String>,
        to: Option<u64>,
    },
    /// Undoes the run that wrote this result file.
    RollbackFrom(String),
    Restart(Vec<String>),
    Stop(Vec<String>, Stop),
    Dispatch(String, Dispatch),
}

pub struct Deploy {
    pub sources: Sources,
    pub register: RegisterOptions,
    /// The result file of the plan that it has to agree with.
    pub saved_plan: Option<String>,
}

pub struct Sources {
    /// Each a file, a directory, a URL, or `-`.
    pub paths: Vec<String>,
    /// Jobspecs that go before the rest, in order.
    pub first: Vec<String>,
    pub variables: jobspec::Options,
    pub consul_namespace: Option<String>,
    pub vault_namespace: Option<String>,
    /// What `--namespace` and `--region` said. Their variables are only defaults, which a jobspec may overrule.
    pub namespace_flag: Option<String>,
    pub region_flag: Option<String>,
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

#[derive(Clone, Copy)]
pub struct Stop {
    pub purge: bool,
    pub if_exists: bool,
    pub children: bool,
}

#[derive(Clone)]
pub struct Dispatch {
    pub meta: BTreeMap<String, String>,
    /// A path, or `-`.
    pub payload: Option<String>,
    pub idempotency_token: Option<String>,
    pub id_prefix_template: Option<String>,
    pub priority: Option<u16>,
}

/// What a command asks alike of each of its jobs.
#[derive(Default)]
pub struct RunOptions {
    pub goal: Goal,
    pub soak: Option<Duration>,
    pub verify: Vec<Verify>,
    pub on_failure: OnFailure,
    pub limits: Limits,
    pub is_parallel: bool,
}

#[derive(Clone)]
pub struct Verify {
    pub command: String,
    /// With none, it is for the run's services, or else for all its jobs.
    pub jobs: Vec<String>,
    /// Zero is no limit.
    pub timeout: Duration,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Goal {
    /// The plan is only shown.
    #[default]
    Planned,
    /// Nomad has taken the change, and nothing is judged.
    Accepted,
    /// A service must be healthy. A batch job must complete.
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

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum OnFailure {
    #[default]
    Leave,
    /// So that red means stopped, and `auto_revert` starts.
    FailDeployment,
    /// That, and then the whole release goes back.
    Rollback,
}

#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub deadline: Deadline,
    /// For each job's way back, ours or Nomad's. Zero is no limit.
    pub rollback_timeout: Duration,
    pub placement_timeout: Duration,
    /// Failures in a row that end a rollout early; `None` leaves it to Nomad's deadline.
    pub max_failures: Option<usize>,
    /// How many lines of stderr, and of stdout, a finding shows.
    pub log_lines: usize,
    pub follows_logs: bool,
    pub checks: CheckPolicy,
}

impl RunOptions {
    pub fn has_gates(&self) -> bool {
        self.soak.is_some() || !self.verify.is_empty()
    }

    pub fn verifies_by_name(&self, id: &str) -> bool {
        self.verify.iter().any(|verify| verify.jobs.iter().any(|job| job == id))
    }
}

impl Limits {
    pub fn rules(&self) -> Rules {
        Rules {
            placement_timeout: self.placement_timeout,
            max_failures: self.max_failures,
            checks: self.checks,
        }
    }
}
