//! Runs one operation: makes its change, follows the version to its goal, and gives the result.

use super::cluster::Cluster;
use super::failure::Failure;
use super::monitor::Monitor;
use super::pin::{self, Pinned};
use super::recorder::Recorder;
use super::{dispatch, register, revert, rollout};
use crate::model::{Arrival, Change, Ending, Goal, JobResult, OnFailure, Operation, Outcome, Status, Step};
use crate::nomad::Nomad;
use crate::nomad::model::{Deployment, Job, Kind};
use crate::verdict::last_good::{self, History};
use crate::watch::{JobSource, Watch};

/// An operation that has been run: its result, and what a release needs to take it back.
pub struct Finished {
    pub result: JobResult,
    pub outcome: Outcome,
    /// The version that was judged, if it came to that.
    pub job: Option<Job>,
    /// With `OnFailure::Rollback`: the version to go back to, or why there is none.
    pub last_good: Option<anyhow::Result<u64>>,
    /// The version that Nomad's `auto_revert` has gone back to.
    pub auto_reverted_to: Option<u64>,
}

pub fn run(operation: &Operation, cluster: &Cluster, recorder: &Recorder) -> Finished {
    let cluster = cluster.for_job(&operation.job).retrying_until(operation.limits.deadline);
    let nomad = &cluster.nomad;
    let mut job = None;
    let mut last_good = None;
    let mut auto_reverted_to = None;
    let outcome = recorder.run(|| {
        if matches!(operation.change, Change::Register(_)) {
            recorder.check(Step::Register.is(Status::Pending("Nomad to register the job".into())));
        }
        let history = match operation.on_failure {
            OnFailure::Rollback { .. } => Some(read_history(nomad, &operation.job.id)?),
            _ => None,
        };
        let pinned = make_change(operation, nomad, recorder)?;
        job = Some(pinned.target.job.clone());
        last_good = history.map(|history| last_good::for_rollback(&pinned.target.job, &history));
        if operation.goal == Goal::Accepted {
            return Ok(detach(operation, recorder));
        }
        let mut monitor = Monitor::new(operation, &cluster, pinned, recorder);
        let mut ending = rollout::follow(&mut monitor)?;
        auto_reverted_to = monitor.deployment().and_then(Deployment::reverted_to);
        if ending.outcome == Outcome::Passed && monitor.target.job.kind() == Kind::Periodic {
            ending.reason.extend(next_launch(operation, nomad));
        }
        Ok(ending)
    });
    Finished { result: recorder.job_result(), outcome, job, last_good, auto_reverted_to }
}

fn read_history(nomad: &Nomad, id: &str) -> Result<History, Failure> {
    let snapshot = Watch::start(nomad, JobSource::new(id))?.into_snapshot();
    Ok(History { snapshot, versions: nomad.versions(id)? })
}

fn make_change(operation: &Operation, nomad: &Nomad, recorder: &Recorder) -> Result<Pinned, Failure> {
    let id = &operation.job.id;
    match &operation.change {
        Change::Register(registration) => {
            register::register(registration, nomad, operation.limits.deadline, recorder)
        }
        Change::Dispatch(request) => dispatch::dispatch(id, request, nomad, recorder),
        Change::Promote { version } => take_over(pin::existing(nomad, id, *version)?, recorder),
        Change::Revert { from, to } => revert::revert(from, *to, nomad, recorder),
        Change::None { version } => {
            Ok(pin::existing(nomad, id, *version)?.announce(Arrival::Watching, recorder))
        }
    }
}

/// What is already promoted is only judged, which lets a pipeline's retry, and a first deploy, pass through.
fn take_over(pinned: Pinned, recorder: &Recorder) -> Result<Pinned, Failure> {
    let job = &pinned.target.job;
    if !job.kind().is_long_lived() {
        let message = format!("{} is a {} job, which has no canaries to promote", job.id, job.scheduler);
        return Err(Failure::usage(message));
    }
    let has_canaries =
        pinned.watch.snapshot().deployment_of(job).is_some_and(Deployment::has_unpromoted_canaries);
    Ok(pinned.announce(if has_canaries { Arrival::WithCanaries } else { Arrival::WithoutCanaries }, recorder))
}

fn detach(operation: &Operation, recorder: &Recorder) -> Ending {
    recorder.check(Step::Verdict.is(Status::Skipped("--detach was given".into())));
    let what = if matches!(operation.change, Change::Dispatch(_)) { "started" } else { "registered" };
    Ending::new(Outcome::Detached, format!("{what}, and not judged"))
}

/// Only a plan tells, and only the server knows the time zones.
fn next_launch(operation: &Operation, nomad: &Nomad) -> Option<String> {
    let Change::Register(registration) = &operation.change else { return None };
    let plan = nomad.for_evidence().plan(&registration.job, registration.options.policy_override).ok()?;
    Some(format!(", next at {}", plan.next_periodic_launch.0?))
}
