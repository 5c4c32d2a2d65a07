//! Runs one operation: makes its change, follows the version to its goal, and gives the result.

use std::time::{Duration, Instant};

use crate::cluster::Cluster;
use crate::result::Failure;
use super::monitor::Monitor;
use super::pin::{self, Pinned};
use crate::result::Recorder;
use super::{changes, dispatch, history, register, required_checks, restart, revert, rollout, stop};
use crate::nomad::Nomad;
use crate::nomad::model::{Deployment, Kind};
use crate::result::{
    Basis, Change, Ending, Fact, Goal, JobResult, Limits, OnFailure, Operation, Outcome, Status, Step,
    VersionOrigin,
};
use crate::verdict::{Rules, Target, VersionView, last_good, system};
use crate::words;

/// A verdict this young is as much about the end of the run as a new one would be.
const STILL_CURRENT: Duration = Duration::from_millis(500);

/// An operation that has been run: its result, and what a release needs to confirm it or take it back.
pub struct Finished<'a> {
    pub result: JobResult,
    pub outcome: Outcome,
    /// With `OnFailure::Rollback`: the version to go back to, or why there is none.
    pub last_good: Option<anyhow::Result<u64>>,
    judged_at: Instant,
    operation: &'a Operation,
    cluster: Cluster,
    recorder: &'a Recorder,
    /// Set if it came to judging a version.
    monitor: Option<Monitor<'a>>,
}

pub fn run<'a>(operation: &'a Operation, cluster: &Cluster, recorder: &'a Recorder) -> Finished<'a> {
    let Operation { job, change, limits, .. } = operation;
    let cluster = cluster.for_job(job).retrying_until(limits.deadline);
    let nomad = &cluster.nomad;
    recorder.tell(Fact::InRegion(nomad.region().map(Into::into)));
    let mut last_good = None;
    let mut monitor = None;
    let outcome = recorder.run(|| {
        if matches!(change, Change::Register(_) | Change::Restart(_)) {
            recorder.check(Step::Register.is(Status::Pending("Nomad to register the job".into())));
        }
        let history = match operation.on_failure {
            OnFailure::Rollback { .. } => Some(history::read(&cluster, &job.id)?),
            _ => None,
        };
        let pinned = match make_change(operation, &cluster, recorder)? {
            Made::Version(pinned) => *pinned,
            Made::Ending(ending) => return Ok(ending),
        };
        last_good = history.map(|history| match change {
            Change::Adopt { .. } => last_good::for_undo(&pinned.target.job, &history)?.version(),
            _ => last_good::for_rollback(&pinned.target.job, &history),
        });
        if operation.goal == Goal::Accepted {
            return Ok(detach(operation, recorder));
        }
        let monitor = monitor.insert(Monitor::new(operation, cluster.clone(), pinned, recorder));
        let mut ending = rollout::follow(monitor)?;
        if ending.outcome.calls_for_rollback() {
            changes::tell_of_old_version(&monitor.view(), &cluster, recorder);
        }
        if ending.outcome == Outcome::Passed && monitor.target.job.kind() == Kind::Periodic {
            ending.reason.extend(next_launch(operation, nomad));
        }
        if ending.outcome == Outcome::Passed && matches!(change, Change::Revert { .. }) {
            ending.reason.extend(live_images(&monitor.target, nomad));
        }
        Ok(ending)
    });
    if let Some(monitor) = &mut monitor {
        monitor.watch.pause();
    }
    let result = recorder.job_result();
    Finished { result, outcome, last_good, judged_at: Instant::now(), operation, cluster, recorder, monitor }
}

impl Finished<'_> {
    pub fn target(&self) -> Option<&Target> {
        self.monitor.as_ref().map(|monitor| &monitor.target)
    }

    /// The version that Nomad's `auto_revert` has gone back to.
    pub fn auto_reverted_to(&self) -> Option<u64> {
        self.monitor.as_ref()?.view().auto_reverted_to()
    }

    /// Judges a job that has passed again, as of now. Returns whether it passed at once.
    pub fn confirm(&mut self) -> bool {
        if self.judged_at.elapsed() < STILL_CURRENT {
            return true;
        }
        let confirmed = match &mut self.monitor {
            Some(monitor) if monitor.target.job.kind().is_long_lived() => {
                rollout::confirm(monitor, self.outcome)
            }
            _ if self.operation.goal == Goal::Stopped => {
                stop::require_stopped(&self.operation.job.id, &self.cluster.nomad).map(|_| None)
            }
            _ => return true,
        };
        self.judged_at = Instant::now();
        let Some(ending) = confirmed.transpose() else { return true };
        self.end(ending);
        false
    }

    /// For canaries that were held until those of the whole release had passed.
    pub fn promote(&mut self) {
        if let (Outcome::AwaitingPromotion, Some(monitor)) = (self.outcome, &mut self.monitor) {
            let ending = rollout::promote_held(monitor);
            monitor.watch.pause();
            self.judged_at = Instant::now();
            self.end(ending);
        }
    }

    fn end(&mut self, ending: Result<Ending, Failure>) {
        self.outcome = self.recorder.end(ending);
        self.result = self.recorder.job_result();
    }
}

/// What a change leaves: a version to follow, or for a stop, which follows itself, its ending.
enum Made {
    Version(Box<JudgedVersion>),
    Ending(Ending),
}

fn make_change(operation: &Operation, cluster: &Cluster, recorder: &Recorder) -> Result<Made, Failure> {
    let Operation { job, change, limits, .. } = operation;
    let existing = |version| {
        let pinned = pin::existing(cluster, &job.id, version)?;
        required_checks::verify(&pinned.target.job, None, limits)?;
        Ok::<_, Failure>(pinned)
    };
    if matches!(change, Change::Restart(_) | Change::Revert { .. }) && limits.deadline.has_passed() {
        return Err(Failure::too_late("its turn came"));
    }
    let pinned = match change {
        Change::Register(registration) => register::register(registration, cluster, limits, recorder)?,
        Change::Dispatch(request) => dispatch::dispatch(&job.id, request, cluster, recorder)?,
        Change::Promote { version } => {
            let pinned = existing(*version)?;
            let job = &pinned.target.job;
            if !job.kind().is_long_lived() {
                let message =
                    format!("{} is a {} job, which has no canaries to promote", job.id, job.scheduler);
                return Err(Failure::usage(message));
            }
            take_over(pinned, limits, recorder)
        }
        Change::Adopt { version } => take_over(existing(Some(*version))?, limits, recorder),
        Change::Restart(read) => restart::restart(read, cluster, limits, recorder)?,
        Change::Revert { from, latest, to } => revert::revert(from, latest, *to, cluster, limits, recorder)?,
        Change::Stop(options) => {
            return stop::run(&job.id, *options, limits.deadline, cluster, recorder).map(Made::Ending);
        }
        Change::None { version } => existing(*version)?.announce(VersionOrigin::Watching, recorder),
    };
    Ok(Made::Version(Box::new(pinned)))
}

/// What is already promoted is only judged, which lets a pipeline's retry, and a first deploy, pass through.
fn take_over(pinned: JudgedVersion, limits: &Limits, recorder: &Recorder) -> JudgedVersion {
    let job = &pinned.target.job;
    let snapshot = pinned.watch.snapshot();
    let rules = Rules::from(limits);
    let has_canaries = snapshot.deployment_of(job).is_some_and(Deployment::has_unpromoted_canaries)
        || system::holds_canaries(&VersionView::new(&pinned.target, &rules, snapshot, pinned.watch.now()));
    pinned.announce(
        if has_canaries { VersionOrigin::WithCanaries } else { VersionOrigin::WithoutCanaries },
        recorder,
    )
}

fn detach(operation: &Operation, recorder: &Recorder) -> Ending {
    recorder.check(Step::Verdict.is(Status::Skipped("--detach was given".into())));
    recorder.tell(Fact::RestsOn(Basis::Registered));
    let what = if matches!(operation.change, Change::Dispatch(_)) { "started" } else { "registered" };
    Ending::new(Outcome::Detached, format!("{what}, and not judged"))
}

/// Only a plan tells, and only the server knows the time zones.
fn next_launch(operation: &Operation, nomad: &Nomad) -> Option<String> {
    let Change::Register(registration) = &operation.change else { return None };
    let plan = nomad.for_evidence().plan(&registration.job, registration.options.policy_override).ok()?;
    Some(format!(", next at {}", plan.next_periodic_launch.0?))
}

fn live_images(target: &Target, nomad: &Nomad) -> Option<String> {
    let current = nomad.for_evidence().current_version(&target.job.id).ok()??;
    let images = current.images();
    let is_known = current.job.version == target.job.version && !images.is_empty();
    is_known.then(|| format!(", on {}", words::some_of(images, 5)))
}
