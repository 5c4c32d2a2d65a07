//! What is known of one allocation's checks.

use std::time::Duration;

use crate::nomad::model::{Allocation, CheckResult};

/// Only `Passing` is evidence of health.
#[derive(Clone, Copy, Debug)]
pub enum Reading<'a> {
    Passing,
    Failing,
    /// A check has yet to run, or we have yet to ask since the allocation changed.
    Pending,
    Unreadable(&'a CheckReadError),
}

/// What becomes of health checks that cannot be read.
#[derive(Clone, Copy, Debug, Default)]
pub struct CheckPolicy {
    pub mode: Checks,
    /// For how long reading them is tried before the outcome is `unknown`.
    pub retry_for: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Checks {
    /// It is `unknown`, unless Nomad has marked the allocation healthy during this run.
    #[default]
    Auto,
    /// Every group has a check, and every check is read.
    Required,
    /// Whatever cannot be read is a warning.
    Optional,
}

impl CheckPolicy {
    /// The index after which a healthy mark can stand in for a reading: `index`, unless none can.
    pub fn marks_count_after(self, index: u64) -> u64 {
        if self.mode == Checks::Required { u64::MAX } else { index }
    }
}

/// Why checks could not be read.
#[derive(Clone, Debug, Default)]
pub struct CheckReadError {
    pub why: String,
    /// It is how the site is set up, as when a proxy forbids the path, so trying again cannot help.
    pub is_permanent: bool,
    pub is_of_consul: bool,
    /// Consul answered, and its list lacks a check.
    pub is_unlisted: bool,
    /// It had listed that check before, so nothing can stand in for it.
    pub has_vanished: bool,
    /// For how long every attempt has failed.
    pub lasted: Duration,
}

/// The attempts at reading one allocation's checks. It outlives the allocation, because Nomad's own
/// results do not.
#[derive(Clone, Debug, Default)]
pub struct CheckHistory {
    /// From the last attempt that worked.
    pub results: Vec<CheckResult>,
    /// The allocation's modify index at that time. Once it moves, the results are only evidence of a cause.
    pub modify_index: u64,
    /// For how long every reading has passed.
    pub passing_for: Duration,
    /// The allocation's modify index at the last reading that did not pass.
    pub last_failure_index: Option<u64>,
    /// Set if the last attempt did not work.
    pub read_error: Option<CheckReadError>,
    /// What kept Consul checks from being watched for some of a soak, which went on without them.
    pub gap_in_soak: Option<CheckReadError>,
    /// Each of its Consul services, and whether that instance is in maintenance.
    pub maintenance: Vec<(String, bool)>,
}

impl CheckHistory {
    /// The results, if they still describe the allocation.
    pub fn current(&self, allocation: &Allocation) -> Option<&[CheckResult]> {
        (self.modify_index == allocation.modify_index && !self.results.is_empty()).then_some(&self.results)
    }

    /// A failure that was seen stays known when later attempts do not work. A success does not.
    pub fn reading(&self, allocation: &Allocation) -> Reading<'_> {
        let results = self.current(allocation);
        if results.is_some_and(|results| results.iter().any(CheckResult::is_failing)) {
            return Reading::Failing;
        }
        match (&self.read_error, results) {
            (Some(read_error), _) => Reading::Unreadable(read_error),
            (None, Some(results)) if results.iter().all(CheckResult::is_green) => Reading::Passing,
            (None, _) => Reading::Pending,
        }
    }
}
