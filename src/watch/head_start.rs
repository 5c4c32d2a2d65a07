//! Reading a small service's checks while it is being registered. If the job turns out to be unchanged,
//! its verdict is a round trip nearer.

use std::thread::JoinHandle;
use std::time::Instant;

use super::check_reader::{self, Attempt, STILL_FRESH, THREADS};
use crate::nomad::model::{Allocation, Job, Kind};
use crate::nomad::{Nomad, Query};

/// Nothing waits for it: what has not been read by the time of the verdict is read then.
#[derive(Default)]
pub struct HeadStart(Option<(Instant, JoinHandle<Vec<Attempt>>)>);

impl HeadStart {
    /// Does nothing for a job whose checks take more than one round trip, as a change would waste them all.
    pub fn on(current: &Job, nomad: &Nomad) -> Self {
        let count = current.groups.iter().map(|group| group.count).fold(0, usize::saturating_add);
        let has_checks = current.groups.iter().any(|group| group.has_native_checks());
        if current.kind() != Kind::Service || current.stop || !has_checks || count > THREADS {
            return Self::default();
        }
        let (job, nomad) = (current.clone(), nomad.for_evidence());
        let started = Instant::now();
        let thread = std::thread::Builder::new().spawn(move || read(&job, &nomad));
        Self(thread.ok().map(|thread| (started, thread)))
    }

    /// The readings that have passed, if they are in and still fresh.
    pub(super) fn passes(self) -> Vec<Attempt> {
        let usable =
            self.0.filter(|(started, thread)| thread.is_finished() && started.elapsed() < STILL_FRESH);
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
