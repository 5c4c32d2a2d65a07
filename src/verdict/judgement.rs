//! Checks, and the verdict that a list of them adds up to.

use crate::outcome::Outcome;

/// The kinds of check, in the order that reports list them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Setup,
    Jobspec,
    Plan,
    Register,
    Evaluation,
    Drain,
    Placement,
    Evacuation,
    System,
    Canary,
    Health,
    Completion,
    Soak,
    Verify,
    Eligibility,
    Prune,
    /// Stands in when a run ends badly between checks.
    Verdict,
    Rollback,
}

impl Step {
    pub fn name(self) -> String {
        format!("{self:?}").to_ascii_lowercase()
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
}

#[derive(Clone, Debug)]
pub struct Check {
    pub step: Step,
    pub group: Option<String>,
    pub status: Status,
}

impl Step {
    pub fn is(self, status: Status) -> Check {
        Check { step: self, group: None, status }
    }

    pub fn of(self, group: &str, status: Status) -> Check {
        Check { step: self, group: Some(group.to_owned()), status }
    }
}

/// How far one group has come. For batch work, `healthy` counts what has completed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tally {
    pub group: String,
    pub desired: usize,
    pub healthy: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Waiting(String),
    Reached(Outcome, String),
}

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    pub checks: Vec<Check>,
    pub tallies: Vec<Tally>,
}

impl Judgement {
    pub fn reached(outcome: Outcome, reason: String) -> Self {
        Self { verdict: Verdict::Reached(outcome, reason), checks: Vec::new(), tallies: Vec::new() }
    }

    /// The worst failure decides; failing that, the first pending check; only then `otherwise`.
    pub fn of(checks: Vec<Check>, tallies: Vec<Tally>, otherwise: Verdict) -> Self {
        let failures = checks.iter().rev().filter_map(|check| match &check.status {
            Status::Failed(outcome, why) => Some((*outcome, why)),
            _ => None,
        });
        let failure = failures.max_by_key(|(outcome, _)| *outcome);
        let pending = checks.iter().find_map(|check| match &check.status {
            Status::Pending(what) => Some(what),
            _ => None,
        });
        let verdict = match (failure, pending) {
            (Some((outcome, why)), _) => Verdict::Reached(outcome, why.clone()),
            (None, Some(what)) => Verdict::Waiting(what.clone()),
            (None, None) => otherwise,
        };
        Self { verdict, checks, tallies }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        match self.verdict {
            Verdict::Reached(outcome, _) => Some(outcome),
            Verdict::Waiting(_) => None,
        }
    }
}

impl Tally {
    /// `2 of 3` over all groups.
    pub fn total(tallies: &[Self]) -> String {
        let sum = |part: fn(&Self) -> usize| tallies.iter().map(part).fold(0, usize::saturating_add);
        format!("{} of {}", sum(|tally| tally.healthy.min(tally.desired)), sum(|tally| tally.desired))
    }
}
