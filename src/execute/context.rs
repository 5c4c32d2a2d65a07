//! What the work on one job has at hand, and what it hears of the others.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::keeper::Keeper;
use super::write::Writer;
use crate::cluster::Cluster;
use crate::http;
use crate::nomad::Permit;
use crate::plan::PlannedJob;
use crate::probe::Probes;
use crate::record::Environment;
use crate::result::{Code, Ending, Fact, Failure, JobKey, Outcome, Recorder, Status, Step, WriteKind};

const SHORTEST_GAP: Duration = Duration::from_millis(500);
const LONGEST_GAP: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Context<'a> {
    pub job: &'a PlannedJob,
    /// In the job's namespace and region.
    pub cluster: Cluster,
    pub recorder: &'a Recorder,
    pub writer: &'a Writer<'a>,
    pub release: &'a Release,
    pub keeper: Arc<Keeper>,
}

impl<'a> Context<'a> {
    pub fn new(job: &'a PlannedJob, cluster: &Cluster, writer: &'a Writer, release: &'a Release) -> Self {
        let cluster = cluster.for_job(&job.key).retrying_until(job.limits.deadline);
        Self { job, cluster, recorder: &job.recorder, writer, release, keeper: Arc::default() }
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

    /// Asks again and again for what has yet to happen, until there is nothing.
    pub fn wait_while(
        &self,
        step: Step,
        awaited: impl Fn() -> http::Result<Option<String>>,
    ) -> Result<(), Failure> {
        let (started, deadline) = (Instant::now(), self.job.limits.deadline_from_now());
        let mut told = String::new();
        while let Some(what) = awaited()? {
            if let Some(why) = self.writer.loss() {
                return Err(Failure::superseded(why));
            }
            if deadline.has_passed() {
                return Err(Failure::new(Outcome::TimedOut, Code::TimedOut, Ending::timed_out(what).reason));
            }
            if what != told {
                self.recorder.check(step.is(Status::Pending(what.clone())));
                self.recorder.tell(Fact::Awaiting(what.clone()));
                told = what;
            }
            std::thread::sleep(deadline.cap((started.elapsed() / 10).clamp(SHORTEST_GAP, LONGEST_GAP)));
        }
        Ok(())
    }

    /// Until the job is at rest again, what a probe loses may be its changeover's doing.
    pub fn begin_change(&self) {
        if self.job.is_of_release() {
            self.release.probes.changing(&self.job.key);
        }
    }

    /// Tells the other jobs of a release that fails as one.
    pub fn tell_release(&self, outcome: Outcome) {
        if self.job.on_failure.rolls_back_release() && !outcome.is_pass() {
            self.release.has_failed.store(true, Ordering::SeqCst);
            let goes_back = (outcome.calls_for_rollback() || outcome == Outcome::Invalid)
                && !self.job.way_back.was_failing;
            self.release.goes_back.fetch_or(goes_back, Ordering::SeqCst);
        }
    }
}

/// What the jobs of a run share.
#[derive(Default)]
pub struct Release {
    /// Those that it may write.
    pub jobs: Vec<JobKey>,
    /// Set for a project's deploy, whose jobs are that environment's from then on.
    pub owner: Option<Environment>,
    pub probes: Probes,
    has_failed: AtomicBool,
    goes_back: AtomicBool,
}

impl Release {
    pub fn of(jobs: Vec<JobKey>, owner: Option<Environment>, probes: Probes) -> Self {
        Self { jobs, owner, probes, ..Self::default() }
    }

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
