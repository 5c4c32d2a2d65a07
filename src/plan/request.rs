//! What the user asks of a run of jobs, before anything has been read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::metric::Metric;
use crate::deadline::Deadline;
use crate::jobspec;
use crate::probe::Probe;
use crate::project::Jobs;
use crate::record::Environment;
use crate::verdict::{CheckPolicy, Rules};

pub struct Request {
    pub action: Action,
    pub options: RunOptions,
    /// With one, the action's operands are names of its jobs, and none stands for all.
    pub project: Option<Project>,
}

pub struct Project {
    pub environment: Environment,
    /// The names of all that its file has.
    pub environments: Vec<String>,
    /// `None` for a command that takes its jobs from the record.
    pub jobs: Option<Jobs>,
    /// For each job that has settings of its own.
    pub own: BTreeMap<String, JobOptions>,
    pub prunes: bool,
}

impl Project {
    /// Whether that is this environment, perhaps under a name that the file no longer has.
    pub fn inherits_from(&self, other: &Environment) -> bool {
        let is_gone = other.name.as_ref().is_none_or(|name| !self.environments.contains(name));
        let own = &self.environment;
        other == own || (is_gone && other.project == own.project && other.namespace == own.namespace)
    }
}

pub struct JobOptions {
    pub run: RunOptions,
    /// `None` for a command that reads no jobspec.
    pub deploy: Option<(RegisterOptions, jobspec::Options)>,
}

impl Request {
    pub fn new(action: Action, options: RunOptions) -> Self {
        Self { action, options, project: None }
    }

    pub fn reads_no_result(&self) -> bool {
        match &self.action {
            Action::Deploy(deploy) => deploy.saved_plan.is_none(),
            action => !matches!(action, Action::PromoteFrom(_) | Action::RollbackFrom(_)),
        }
    }

    /// `name` is what the project file calls the job.
    pub fn options_of(&self, name: &str) -> &RunOptions {
        self.project.as_ref().and_then(|project| project.own.get(name)).map_or(&self.options, |own| &own.run)
    }
}

pub enum Action {
    Deploy(Box<Deploy>),
    /// With no version, the last that was submitted.
    Wait {
        /// Job IDs or jobspecs.
        jobs: Sources,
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
    /// Of job IDs or jobspecs.
    Stop(Sources, Stop),
    Dispatch(String, Dispatch),
}

pub struct Deploy {
    pub sources: Sources,
    pub register: RegisterOptions,
    /// The result file of the plan that it has to agree with.
    pub saved_plan: Option<String>,
}

#[derive(Clone)]
pub struct Sources {
    /// Each a file, a directory, a URL, or `-`.
    pub paths: Vec<String>,
    /// Jobspecs that go before the rest, in order.
    pub first: Vec<String>,
    pub variables: jobspec::Options,
    pub consul_namespace: Option<String>,
    pub vault_namespace: Option<String>,
    /// What the user has asked for, and a jobspec must not contradict.
    pub namespace: Option<String>,
    pub region: Option<String>,
}

/// A behaviour that is there with no flag. The flag gives its strict or wide form, and `=false` turns it off.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Switch {
    Off,
    #[default]
    Default,
    On,
}

impl From<Option<bool>> for Switch {
    fn from(flag: Option<bool>) -> Self {
        flag.map_or(Self::Default, |is_on| if is_on { Self::On } else { Self::Off })
    }
}

#[derive(Clone, Copy, Default)]
pub struct RegisterOptions {
    pub preserve_counts: Switch,
    pub preserve_resources: bool,
    pub policy_override: bool,
    pub preflight: Switch,
    pub pin_images: Switch,
    pub rerun: bool,
    pub retry_failed: Switch,
    pub submit_variables: bool,
    pub check_index: Option<u64>,
    pub eval_priority: Option<u16>,
}

#[derive(Clone, Copy)]
pub struct Stop {
    pub purge: bool,
    pub if_exists: bool,
    /// By default they are waited for.
    pub children: Switch,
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
#[derive(Clone, Default)]
pub struct RunOptions {
    pub goal: Goal,
    pub soak: Option<Duration>,
    /// It is a project's setting for all its services, and this run need not have one.
    pub is_soak_optional: bool,
    pub verify: Vec<Verify>,
    pub probes: Vec<Probe>,
    pub metrics: Vec<Metric>,
    pub on_failure: OnFailure,
    pub limits: Limits,
    pub is_parallel: bool,
}

#[derive(Clone, Default)]
pub struct Verify {
    pub command: String,
    /// With none, it is for the run's services, or else for all its jobs.
    pub jobs: Vec<String>,
    /// It is in the job's own block of the project file.
    pub is_own: bool,
    /// Zero is no limit.
    pub timeout: Duration,
    /// Where it starts. Empty is the working directory.
    pub folder: PathBuf,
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
    /// Holds them, unless the jobspec has `auto_promote`.
    AsJobspec,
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
    /// That, and then it goes back.
    Rollback {
        /// With every other job that the run has changed.
        is_whole_release: bool,
        /// Then it does so even over data that the new version may have changed.
        is_asked_for: bool,
    },
}

impl OnFailure {
    pub fn rolls_back(self) -> bool {
        matches!(self, Self::Rollback { .. })
    }

    pub fn rolls_back_release(self) -> bool {
        matches!(self, Self::Rollback { is_whole_release: true, .. })
    }

    pub fn is_asked_for(self) -> bool {
        matches!(self, Self::Rollback { is_asked_for: true, .. })
    }
}

#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub deadline: Deadline,
    /// How long a job may go without getting further, if that is given.
    pub progress_timeout: Option<Duration>,
    /// The same, for a run that is given no limit of either kind.
    pub default_patience: Option<Duration>,
    /// For each job's way back, ours or Nomad's.
    pub rollback_timeout: Option<Duration>,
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
        self.soak.is_some() || !self.verify.is_empty() || !self.probes.is_empty()
    }

    pub fn verifies_by_name(&self, id: &str) -> bool {
        self.verify.iter().any(|verify| verify.jobs.iter().any(|job| job == id))
    }
}

impl Limits {
    /// A timeout that is given is a total, and zero is no limit.
    pub fn with_timeout(self, given: Option<Duration>, patience: Duration) -> Self {
        Self {
            deadline: given.map_or(Deadline::NONE, Deadline::after),
            default_patience: given.is_none().then_some(patience),
            ..self
        }
    }

    /// How long a job may go without getting further. The default never cuts short what the job itself `allows`.
    pub fn patience(&self, allows: Duration) -> Option<Duration> {
        let default = self.default_patience.map(|default| default.max(allows));
        self.progress_timeout.or(default).filter(|limit| !limit.is_zero())
    }

    /// For a wait that shows no progress.
    pub fn deadline_from_now(&self) -> Deadline {
        self.patience(Duration::ZERO).map_or(self.deadline, |patience| self.deadline.within(patience))
    }

    pub fn rules(&self) -> Rules {
        Rules {
            placement_timeout: self.placement_timeout,
            max_failures: self.max_failures,
            checks: self.checks,
        }
    }
}
