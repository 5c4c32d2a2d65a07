//! The checks that a run is made of. Their names are public interface: JUnit's cases have them.

use serde::{Serialize, Serializer};
use serde_json::json;

use super::outcome::Outcome;
use crate::text::Line;

/// The kinds of check. Reports list them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    Setup,
    Jobspec,
    Images,
    Plan,
    Preflight,
    Drift,
    Register,
    Stop,
    Evaluation,
    Drain,
    Placement,
    Evacuation,
    System,
    Canary,
    Health,
    Completion,
    Shutdown,
    Children,
    Purge,
    Soak,
    Verify,
    Probe,
    Metric,
    Eligibility,
    Prune,
    /// Stands in when a run ends badly between checks.
    Verdict,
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

impl Serialize for GroupCount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({"name": Line::from(&self.group), "desired": self.desired, "healthy": self.healthy})
            .serialize(serializer)
    }
}
