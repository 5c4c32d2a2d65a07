//! The checks that a run is made of. Their names are public interface: JUnit's cases have them.

use super::outcome::Outcome;

/// The kinds of check. Reports list them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
pub enum Step {
    #[strum(serialize = "setup")]
    Setup,
    #[strum(serialize = "jobspec")]
    Jobspec,
    #[strum(serialize = "images")]
    Images,
    #[strum(serialize = "plan")]
    Plan,
    #[strum(serialize = "preflight")]
    Preflight,
    #[strum(serialize = "drift")]
    Drift,
    #[strum(serialize = "register")]
    Register,
    #[strum(serialize = "stop")]
    Stop,
    #[strum(serialize = "evaluation")]
    Evaluation,
    #[strum(serialize = "drain")]
    Drain,
    #[strum(serialize = "placement")]
    Placement,
    #[strum(serialize = "evacuation")]
    Evacuation,
    #[strum(serialize = "system")]
    System,
    #[strum(serialize = "canary")]
    Canary,
    #[strum(serialize = "health")]
    Health,
    #[strum(serialize = "completion")]
    Completion,
    #[strum(serialize = "shutdown")]
    Shutdown,
    #[strum(serialize = "children")]
    Children,
    #[strum(serialize = "purge")]
    Purge,
    #[strum(serialize = "soak")]
    Soak,
    #[strum(serialize = "verify")]
    Verify,
    #[strum(serialize = "eligibility")]
    Eligibility,
    #[strum(serialize = "prune")]
    Prune,
    /// Stands in when a run ends badly between checks.
    #[strum(serialize = "verdict")]
    Verdict,
    #[strum(serialize = "rollback")]
    Rollback,
}

impl Step {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is(self, status: Status) -> Check {
        Check { step: self, group: None, status }
    }

    pub fn of(self, group: &str, status: Status) -> Check {
        Check { step: self, group: Some(group.to_owned()), status }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Passed(String),
    Skipped(String),
    /// What it waits for, to follow "waiting for".
    Pending(String),
    Failed(Outcome, String),
}

impl Status {
    pub fn failed(why: impl Into<String>) -> Self {
        Self::Failed(Outcome::Failed, why.into())
    }

    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Pending(_))
    }

    pub fn has_failed(&self) -> bool {
        matches!(self, Self::Failed(..))
    }
}

#[derive(Clone, Debug)]
pub struct Check {
    pub step: Step,
    pub group: Option<String>,
    pub status: Status,
}

/// How far one group has come. For batch work, `healthy` counts what has completed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupCount {
    pub group: String,
    pub desired: usize,
    pub healthy: usize,
}

impl GroupCount {
    /// `2 of 3` over all groups.
    pub fn total(counts: &[Self]) -> String {
        let sum = |part: fn(&Self) -> usize| counts.iter().map(part).fold(0, usize::saturating_add);
        format!("{} of {}", sum(|count| count.healthy.min(count.desired)), sum(|count| count.desired))
    }
}
