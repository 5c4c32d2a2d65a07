//! Asking the clients for the checks of many allocations, and keeping what they say.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::http::{Error, ErrorKind, Result};
use crate::nomad::model::{Allocation, CheckResult};
use crate::nomad::{self, Nomad};
use crate::verdict::{CheckReadError, Snapshot};

pub const BATCH: usize = 32;
const THREADS: usize = 8;
/// A node that takes this long to fail is not asked about its other allocations in the same round.
const SLOW_FAILURE: Duration = Duration::from_secs(2);

pub struct Attempt {
    id: String,
    modify_index: u64,
    results: Result<Vec<CheckResult>>,
}

impl Attempt {
    pub fn has_worked(&self) -> bool {
        self.results.is_ok()
    }

    fn rules_out_a_pass(&self) -> bool {
        self.results.as_ref().is_ok_and(|results| !results.iter().all(CheckResult::is_green))
    }
}

/// Reads in batches, `first` to begin with, and stops after one with a check that does not pass. One
/// that cannot be read stops nothing, or it would hide the others.
pub fn read(nomad: &Nomad, allocations: &[&Allocation], first: usize) -> Vec<Attempt> {
    let nomad = nomad.for_evidence();
    let silent_nodes = Mutex::new(HashSet::new());
    let read_one = |allocation: &&Allocation| {
        let silent = || silent_nodes.lock().unwrap_or_else(PoisonError::into_inner);
        let started = Instant::now();
        let results = if silent().contains(&allocation.node_id) {
            Err(Error::new(ErrorKind::Transient, "no answer in time"))
        } else {
            nomad.check_results(&allocation.id)
        };
        if results.is_err() && started.elapsed() > SLOW_FAILURE {
            silent().insert(allocation.node_id.clone());
        }
        Attempt { id: allocation.id.clone(), modify_index: allocation.modify_index, results }
    };
    let (head, rest) = allocations.split_at(first.min(allocations.len()));
    let mut attempts = Vec::new();
    for batch in [head].into_iter().chain(rest.chunks(BATCH)) {
        let new = crate::parallel::map(batch, THREADS, read_one);
        let is_enough = new.iter().any(Attempt::rules_out_a_pass);
        attempts.extend(new);
        if is_enough {
            break;
        }
    }
    attempts
}

/// The clocks behind each allocation's `CheckHistory`.
#[derive(Default)]
pub struct CheckClocks {
    passing_since: HashMap<String, Instant>,
    unreadable_since: HashMap<String, Instant>,
    /// A proxy that has let one reading through does not forbid them, whatever it answers later.
    has_ever_read: bool,
    has_just_read_a_pass: bool,
}

impl CheckClocks {
    /// The last round found a passing check, which may have yet to stay so for long enough.
    pub fn is_timing_a_recovery(&self) -> bool {
        self.has_just_read_a_pass
    }

    pub fn store(&mut self, snapshot: &mut Snapshot, attempts: Vec<Attempt>) {
        self.has_ever_read |= attempts.iter().any(Attempt::has_worked);
        self.has_just_read_a_pass = false;
        for Attempt { id, modify_index, results } in attempts {
            let history = snapshot.checks.entry(id.clone()).or_default();
            let results = match results {
                Ok(results) if !results.is_empty() => results,
                unread => {
                    let error = unread.err();
                    let is_permanent =
                        !self.has_ever_read && error.as_ref().is_some_and(nomad::error::is_blocked_by_proxy);
                    let why =
                        error.map_or_else(|| "the node has no results".into(), |error| error.to_string());
                    history.read_error = Some(CheckReadError {
                        is_permanent,
                        why: if is_permanent {
                            why + "; let GET /v1/client/allocation/*/checks reach Nomad"
                        } else {
                            why
                        },
                        lasted: self.unreadable_since.entry(id).or_insert_with(Instant::now).elapsed(),
                        ..CheckReadError::default()
                    });
                    continue;
                }
            };
            self.unreadable_since.remove(&id);
            if results.iter().all(CheckResult::is_green) {
                self.has_just_read_a_pass = true;
                history.passing_for = self.passing_since.entry(id).or_insert_with(Instant::now).elapsed();
            } else {
                self.passing_since.remove(&id);
                history.passing_for = Duration::ZERO;
                history.last_failure_index = Some(modify_index);
            }
            history.results = results;
            history.modify_index = modify_index;
            history.read_error = None;
        }
    }
}
