//! What the work on one job has at hand, and what it hears of the others.

use std::sync::atomic::{AtomicBool, Ordering};

use super::write::Writer;
use crate::cluster::Cluster;
use crate::http;
use crate::nomad::Permit;
use crate::plan::{OnFailure, PlannedJob};
use crate::result::{Ending, Failure, Outcome, Recorder, WriteKind};

#[derive(Clone)]
pub struct Context<'a> {
    pub job: &'a PlannedJob,
    /// In the job's namespace and region.
    pub cluster: Cluster,
    pub recorder: &'a Recorder,
    pub writer: &'a Writer,
    pub alarm: &'a Alarm,
}

impl<'a> Context<'a> {
    pub fn new(job: &'a PlannedJob, cluster: &Cluster, writer: &'a Writer, alarm: &'a Alarm) -> Self {
        let cluster = cluster.for_job(&job.key).retrying_until(job.limits.deadline);
        Self { job, cluster, recorder: &job.recorder, writer, alarm }
    }

    pub fn write<T>(
        &self,
        kind: WriteKind,
        send: impl FnOnce(&Permit) -> http::Result<T>,
    ) -> http::Result<T> {
        self.writer.send(kind, self.recorder, send)
    }

    /// Nothing is begun that could not be judged. `what` has yet to happen.
    pub fn require_time(&self, what: &str) -> Result<(), Failure> {
        if self.job.limits.deadline.has_passed() { Err(Failure::too_late(what)) } else { Ok(()) }
    }

    /// Tells the other jobs of a release that fails as one.
    pub fn tell_release(&self, outcome: Outcome) {
        if self.job.on_failure == OnFailure::Rollback && !outcome.is_pass() {
            self.alarm.has_failed.store(true, Ordering::SeqCst);
            let goes_back = outcome.calls_for_rollback() || outcome == Outcome::Invalid;
            self.alarm.goes_back.fetch_or(goes_back, Ordering::SeqCst);
        }
    }
}

#[derive(Default)]
pub struct Alarm {
    has_failed: AtomicBool,
    goes_back: AtomicBool,
}

impl Alarm {
    /// From then on, nothing is started or promoted.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::SeqCst)
    }

    /// From then on, nothing is waited for either. A release that someone else has overtaken, or that could
    /// not be judged, has failed and does not go back.
    pub fn goes_back(&self) -> bool {
        self.goes_back.load(Ordering::SeqCst)
    }

    pub fn abandoned() -> Ending {
        Ending::new(Outcome::Skipped, "not judged, because the release had failed")
    }
}
