//! The verdict that a list of checks adds up to.

use crate::result::{Check, Ending, Fact, GroupCount, Outcome, Status};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// For what, to follow "waiting for".
    Waiting(String),
    /// All is well so far, and Nomad will not go on by itself.
    Stalled(String),
    Reached(Ending),
}

impl Verdict {
    pub fn reached(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self::Reached(Ending::new(outcome, reason))
    }

    pub fn ending(&self) -> Option<Ending> {
        match self {
            Self::Reached(ending) => Some(ending.clone()),
            Self::Waiting(_) | Self::Stalled(_) => None,
        }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.ending().map(|ending| ending.outcome)
    }
}

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    pub checks: Vec<Check>,
    pub groups: Vec<GroupCount>,
}

impl Judgement {
    pub fn reached(outcome: Outcome, reason: String) -> Self {
        Self { verdict: Verdict::reached(outcome, reason), checks: Vec::new(), groups: Vec::new() }
    }

    /// The worst failure decides; failing that, the first pending check; only then `otherwise`.
    pub fn of(checks: Vec<Check>, groups: Vec<GroupCount>, otherwise: Verdict) -> Self {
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
            (Some((outcome, why)), _) => Verdict::reached(outcome, why),
            (None, Some(what)) => Verdict::Waiting(what.clone()),
            (None, None) => otherwise,
        };
        Self { verdict, checks, groups }
    }

    pub fn fact(&self) -> Fact {
        let waiting_for = if let Verdict::Waiting(what) = &self.verdict { Some(what.clone()) } else { None };
        Fact::Judged { checks: self.checks.clone(), groups: self.groups.clone(), waiting_for }
    }
}
