//! Betting that a small job turns out to be unchanged. Its checks are read while it is being registered, and
//! its state is then asked for all at once. A lost bet wastes those reads, so none is made on a large job.

use std::thread::JoinHandle;
use std::time::Instant;

use super::check_reader::{self, Attempt, STILL_FRESH, THREADS};
use crate::nomad::model::{Allocation, Job, Kind};
use crate::nomad::{Nomad, Query};

/// About 200 KB of allocations.
const MOST_ALLOCATIONS: usize = 64;

#[derive(Default)]
pub struct HeadStart {
    pub(super) reads_all_at_once: bool,
    /// Nothing waits for them: what has not been read by the time of the verdict is read then.
    checks: Option<(Instant, JoinHandle<Vec<Attempt>>)>,
}

impl HeadStart {
    pub fn on(current: &Job, nomad: &Nomad) -> Self {
        let count = current.groups.iter().map(|group| group.count).fold(0, usize::saturating_add);
        // The count of the other kinds is for each node.
        let is_counted = !matches!(current.kind(), Kind::System | Kind::Sysbatch);
        if current.stop || !is_counted || count > MOST_ALLOCATIONS {
            return Self::default();
        }
        let has_checks = current.groups.iter().any(|group| group.has_native_checks());
        if current.kind() != Kind::Service || !has_checks || count > THREADS {
            return Self { reads_all_at_once: true, checks: None };
        }
        let (job, nomad) = (current.clone(), nomad.for_evidence());
        let started = Instant::now();
        let thread = std::thread::Builder::new().spawn(move || read(&job, &nomad));
        Self { reads_all_at_once: true, checks: thread.ok().map(|thread| (started, thread)) }
    }

    /// The readings that have passed, if they are in and still fresh.
    pub(super) fn passes(self) -> Vec<Attempt> {
        let usable =
            self.checks.filter(|(started, thread)| thread.is_finished() && started.elapsed() < STILL_FRESH);
        let attempts = usable.and_then(|(_, thread)| thread.join().ok()).unwrap_or_default();
        attempts.into_iter().filter(Attempt::has_passed).collect()
    }
}

fn read(job: &Job, nomad: &Nomad) -> Vec<Attempt> {
    let listed = nomad.read(&Query::allocations(&job.id)).ok().and_then(|reply| reply.value);
    let allocations = listed.unwrap_or_default().0;
    let is_checked = |allocation: &&Allocation| {
        allocation.is_live() && job.group(&allocation.group).is_some_and(|group| group.has_native_checks())
    };
    let checked: Vec<_> = allocations.iter().filter(is_checked).take(THREADS).collect();
    check_reader::read(nomad, &checked, THREADS)
}
