//! What a history is: one job, and the things that are done to it in order.

use std::time::Duration;

use rustix::process::Signal;

pub const NODES: [&str; 3] = ["node1", "node2", "node3"];
pub const SOAK: Duration = Duration::from_secs(8);
pub const OUTAGE: Duration = Duration::from_secs(6);
/// Of a flawed release, which has to wait it out. A good one has enough for a busy machine.
pub const HEALTHY_DEADLINE: Duration = Duration::from_secs(14);
/// Several times what the slowest rollout needs, so a run that lasts this long has hung.
pub const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub struct History {
    pub job: Settings,
    pub steps: Vec<Step>,
}

/// What every release of the job has in common.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub kind: Kind,
    /// For system and sysbatch jobs, on each node.
    pub count: usize,
    /// `None` for no `update` block.
    pub update: Option<Update>,
    /// Beside `web`, a group `side` of one allocation, which never has canaries.
    pub has_side_group: bool,
    /// And a group `parked`, with a count of 0.
    pub has_parked_group: bool,
    pub has_check: bool,
    pub restarts: usize,
    pub reschedules: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Service,
    System,
    Batch,
    Sysbatch,
}

#[derive(Clone, Copy, Debug)]
pub struct Update {
    /// With 0, Nomad makes no deployment.
    pub max_parallel: usize,
    pub canary: Canary,
    /// `None` leaves it out of the jobspec.
    pub auto_revert: Option<bool>,
}

/// Whether a rollout starts with one canary, and who promotes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Canary {
    None,
    Manual,
    AutoPromote,
}

/// Each release replaces the allocations of the one before.
#[derive(Clone, Copy, Debug)]
pub struct Release {
    pub number: usize,
    pub flaw: Option<(Flaw, Place)>,
    /// Its poststop task fails, which is no fault of the release's.
    pub is_untidy: bool,
}

/// In a service or system job, a late flaw shows from `Event::Break` on. Batch work crashes halfway.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    Crash,
    FailingCheck,
    LateCrash,
    LateFailingCheck,
    FailingPrestart,
    /// After `min_healthy_time`.
    FailingPoststart,
}

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Everywhere,
    Node(&'static str),
    Index(usize),
    SideGroup,
}

#[derive(Debug)]
pub enum Step {
    Run(Run),
    /// Something else submits the job, as Terraform would.
    Register(Release),
    Between(Event),
}

/// One run of nomad-gate.
#[derive(Clone, Debug)]
pub struct Run {
    pub command: Command,
    pub flags: Vec<Flag>,
    pub fault: Option<Fault>,
    pub meanwhile: Option<(Moment, Vec<Event>)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Command {
    /// Of a new release, or of the last one again.
    Deploy(Release),
    Wait,
    Promote,
    Rollback,
    Restart,
    Stop {
        purge: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flag {
    Rollback,
    NoRollback,
    CanaryPromote,
    Soak,
    NoFailFast,
    Rerun,
    /// A second jobspec, whose batch job runs for a while after the first job has passed.
    NextJob,
    /// Another service goes first. It has no flaw, and changes with each release.
    FirstJob,
}

/// What the proxy does for a whole run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The first write to each path lands, and its reply is lost.
    LostReplies,
    /// 502 for every read of an allocation's checks.
    UnreadableChecks,
    /// The proxy's own 403 for them.
    ForbiddenChecks,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// The run has started its blocking queries on the job.
    Watching,
    /// An allocation has failed during the run.
    FirstFailure,
    /// The first soak has started, of canaries or of the rollout.
    Soak,
    /// The second jobspec's job has started.
    NextJob,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// The late flaw of the last release that was submitted starts to show.
    Break,
    Scale(usize),
    /// Forced garbage collection.
    Collect,
    /// The proxy cuts every connection, and answers 502 for `OUTAGE`.
    Outage,
    /// Its agent and its tasks die, for good.
    KillNode(&'static str),
    /// The pipeline is cancelled. The next step is its retry.
    Signal(Signal),
}

impl History {
    /// A collection or a dead node would reach the other histories.
    pub fn needs_own_cluster(&self) -> bool {
        let is_wide = |event: &Event| matches!(event, Event::Collect | Event::KillNode(_));
        self.steps.iter().any(|step| match step {
            Step::Run(run) => run.meanwhile.iter().any(|(_, events)| events.iter().any(is_wide)),
            Step::Register(_) => false,
            Step::Between(event) => is_wide(event),
        })
    }
}

impl std::fmt::Display for History {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{:?}", self.job)?;
        for (position, step) in self.steps.iter().enumerate() {
            writeln!(f, "  step {}: {step:?}", position + 1)?;
        }
        Ok(())
    }
}

impl Settings {
    pub fn canary(&self) -> Canary {
        self.update.map_or(Canary::None, |update| update.canary)
    }

    pub fn has_manual_canary(&self) -> bool {
        self.canary() == Canary::Manual
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Service => "service",
            Self::System => "system",
            Self::Batch => "batch",
            Self::Sysbatch => "sysbatch",
        }
    }

    pub fn is_batch(self) -> bool {
        matches!(self, Self::Batch | Self::Sysbatch)
    }
}

impl Release {
    pub fn name(&self) -> String {
        format!("r{}", self.number)
    }

    pub fn has_late_flaw(&self) -> bool {
        matches!(self.flaw, Some((Flaw::LateCrash | Flaw::LateFailingCheck, _)))
    }
}

impl Run {
    pub fn has(&self, flag: Flag) -> bool {
        self.flags.contains(&flag)
    }

    pub fn may_write(&self) -> bool {
        !matches!(self.command, Command::Wait)
    }

    pub fn may_promote(&self) -> bool {
        matches!(self.command, Command::Promote | Command::Rollback | Command::Restart)
            || self.has(Flag::CanaryPromote)
    }

    pub fn hides_checks(&self) -> bool {
        matches!(self.fault, Some(Fault::UnreadableChecks | Fault::ForbiddenChecks))
    }
}
