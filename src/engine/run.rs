//! Runs one operation: makes its change, follows the version to its goal, and gives the result.

use std::time::{Duration, Instant};

use super::cluster::Cluster;
use super::failure::Failure;
use super::monitor::Monitor;
use super::pin::{self, Pinned};
use super::recorder::Recorder;
use super::{changes, dispatch, register, required_checks, revert, rollout};
use crate::model::{
    Arrival, Basis, Change, Ending, Fact, Goal, JobResult, Limits, OnFailure, Operation, Outcome, Status,
    Step,
};
use crate::nomad::Nomad;
use crate::nomad::model::{Deployment, Kind};
use crate::verdict::last_good::{self, History};
use crate::verdict::{Rules, Target, VersionView, system};
use crate::watch::{JobSource, Watch};

/// A verdict this young is as much about the end of the run as a new one would be.
const STILL_CURRENT: Duration = Duration::from_millis(500);

/// An operation that has been run: its result, and what a release needs to confirm it or take it back.
pub struct Finished<'a> {
    pub result: JobResult,
    pub outcome: Outcome,
    /// With `OnFailure::Rollback`: the version to go back to, or why there is none.
    pub last_good: Option<anyhow::Result<u64>>,
    judged_at: Instant,
    /// Set if it came to judging a version.
    monitor: Option<Monitor<'a>>,
}

pub fn run<'a>(operation: &'a Operation, cluster: &Cluster, recorder: &'a Recorder) -> Finished<'a> {
    let cluster = cluster.for_job(&operation.job).retrying_until(operation.limits.deadline);
    let nomad = &cluster.nomad;
    recorder.tell(Fact::InRegion(nomad.region().map(Into::into)));
    let mut last_good = None;
    let mut monitor = None;
    let outcome = recorder.run(|| {
        if matches!(operation.change, Change::Register(_)) {
            recorder.check(Step::Register.is(Status::Pending("Nomad to register the job".into())));
        }
        let history = match operation.on_failure {
            OnFailure::Rollback { .. } => Some(read_history(&cluster, &operation.job.id)?),
            _ => None,
        };
        let pinned = make_change(operation, &cluster, recorder)?;
        last_good = history.map(|history| last_good::for_rollback(&pinned.target.job, &history));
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
        Ok(ending)
    });
    if let Some(monitor) = &mut monitor {
        monitor.watch.pause();
    }
    Finished { result: recorder.job_result(), outcome, last_good, judged_at: Instant::now(), monitor }
}

impl Finished<'_> {
    pub fn target(&self) -> Option<&Target> {
        self.monitor.as_ref().map(|monitor| &monitor.target)
    }

    /// The version that Nomad's `auto_revert` has gone back to.
    pub fn auto_reverted_to(&self) -> Option<u64> {
        self.monitor.as_ref()?.view().auto_reverted_to()
    }

    /// Judges a long-lived job that has passed again, as of now. Returns whether it passed at once.
    pub fn confirm(&mut self) -> bool {
        if self.judged_at.elapsed() < STILL_CURRENT {
            return true;
        }
        let Some(monitor) = self.monitor.as_mut().filter(|monitor| monitor.target.job.kind().is_long_lived())
        else {
            return true;
        };
        let confirmed = rollout::confirm(monitor, self.outcome);
        self.judged_at = Instant::now();
        let Some(ending) = confirmed.transpose() else { return true };
        self.outcome = monitor.recorder.end(ending.map_err(Failure::from));
        self.result = monitor.recorder.job_result();
        false
    }
}

fn read_history(cluster: &Cluster, id: &str) -> Result<History, Failure> {
    let nomad = &cluster.nomad;
    let mut source = JobSource::new(id, &cluster.consul);
    // A sample of the checks is enough to tell a version that is failing them.
    source.count_marks_after(0);
    let snapshot = Watch::start(nomad, source)?.into_snapshot();
    Ok(History { snapshot, versions: nomad.versions(id)?.into_iter().map(|version| version.job).collect() })
}

fn make_change(operation: &Operation, cluster: &Cluster, recorder: &Recorder) -> Result<Pinned, Failure> {
    let Operation { job, change, limits, .. } = operation;
    let existing = |version| {
        let pinned = pin::existing(cluster, &job.id, version)?;
        required_checks::verify(&pinned.target.job, None, limits)?;
        Ok::<_, Failure>(pinned)
    };
    match change {
        Change::Register(registration) => register::register(registration, cluster, limits, recorder),
        Change::Dispatch(request) => dispatch::dispatch(&job.id, request, cluster, recorder),
        Change::Promote { version } => take_over(existing(*version)?, limits, recorder),
        Change::Revert { from, latest, to } => revert::revert(from, latest, *to, cluster, limits, recorder),
        Change::None { version } => Ok(existing(*version)?.announce(Arrival::Watching, recorder)),
    }
}

/// What is already promoted is only judged, which lets a pipeline's retry, and a first deploy, pass through.
fn take_over(pinned: Pinned, limits: &Limits, recorder: &Recorder) -> Result<Pinned, Failure> {
    let job = &pinned.target.job;
    if !job.kind().is_long_lived() {
        let message = format!("{} is a {} job, which has no canaries to promote", job.id, job.scheduler);
        return Err(Failure::usage(message));
    }
    let snapshot = pinned.watch.snapshot();
    let rules = Rules::from(limits);
    let has_canaries = snapshot.deployment_of(job).is_some_and(Deployment::has_unpromoted_canaries)
        || system::holds_canaries(&VersionView::new(&pinned.target, &rules, snapshot, pinned.watch.now()));
    Ok(pinned.announce(if has_canaries { Arrival::WithCanaries } else { Arrival::WithoutCanaries }, recorder))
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
