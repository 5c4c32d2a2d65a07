//! Going back to an earlier version, or following Nomad as it does. Either is an operation like any
//! other. Its result becomes the job's `rollback` check, and never changes the job's outcome.

use crate::cluster::Cluster;
use crate::result::Recorder;
use super::run::{self, Finished};
use crate::deadline::Deadline;
use crate::nomad::model::{Deployment, Job};
use crate::result::{
    Canary, Change, Code, Fact, Finding, Goal, JobResult, Limits, OnFailure, Operation, Outcome, Record,
    Reverter, Status, Step,
};
use crate::watch::{JobSource, Watch};

/// Says that `take_back` is to come, so that a run that is cut short first can name what it leaves live.
pub fn announce(operation: &Operation, finished: &Finished, recorder: &Recorder) {
    if let (OnFailure::Rollback { .. }, Some(Ok(to)), None) =
        (operation.on_failure, &finished.last_good, finished.auto_reverted_to())
    {
        recorder.tell(Fact::RollbackDue { to_version: *to });
    }
}

/// Takes back what `operation` did, if it asked for that.
pub fn take_back(operation: &Operation, finished: &Finished, cluster: &Cluster, recorder: &Recorder) {
    let (OnFailure::Rollback { timeout }, Some(target), Some(last_good), None) =
        (operation.on_failure, finished.target(), &finished.last_good, finished.auto_reverted_to())
    else {
        return;
    };
    let to = match last_good {
        Ok(to) => *to,
        Err(why) => return decline(&why.to_string(), recorder),
    };
    let limits = Limits { deadline: Deadline::after(timeout), ..operation.limits };
    let job = &target.job;
    let change = Change::Revert { from: Box::new(target.first.clone()), latest: Box::new(job.clone()), to };
    let revert = rollback_of(operation, change, Canary::Promote, limits);
    let reverted = run_rollback(&revert, Reverter::NomadGate, to, cluster, recorder);
    if reverted.summary.outcome() != Some(Outcome::Superseded) || reverted.job.version.is_some() {
        return conclude(&reverted, to, recorder);
    }
    // The revert was never made, because the job had a newer version. That can be Nomad's own revert.
    match auto_reverted_to(job, &cluster.for_job(&operation.job).retrying_until(limits.deadline)) {
        Some(to) => follow(&revert, job, to, cluster, recorder),
        None => decline(reverted.summary.reason.as_str(), recorder),
    }
}

pub fn follow_auto_revert(
    operation: &Operation,
    finished: &Finished,
    cluster: &Cluster,
    recorder: &Recorder,
) {
    if let (Some(target), Some(to)) = (finished.target(), finished.auto_reverted_to()) {
        follow(operation, &target.job, to, cluster, recorder);
    }
}

fn follow(operation: &Operation, failed: &Job, to: u64, cluster: &Cluster, recorder: &Recorder) {
    // Nomad fails the deployment and makes the next version in one step.
    let version = Some(failed.version + 1);
    let change = if operation.may_write() { Change::Promote { version } } else { Change::None { version } };
    let canary = match operation.canary() {
        Canary::Promote | Canary::PromoteTogether => Canary::Promote,
        Canary::Hold | Canary::Wait => Canary::Hold,
    };
    let watch = rollback_of(operation, change, canary, operation.limits);
    conclude(&run_rollback(&watch, Reverter::AutoRevert, to, cluster, recorder), to, recorder);
}

fn auto_reverted_to(job: &Job, cluster: &Cluster) -> Option<u64> {
    let watch = Watch::start(&cluster.nomad, JobSource::new(&job.id, &cluster.consul)).ok()?;
    watch.snapshot().deployment_of(job).and_then(Deployment::reverted_to)
}

fn rollback_of(operation: &Operation, change: Change, canary: Canary, limits: Limits) -> Operation {
    Operation {
        job: operation.job.clone(),
        change,
        goal: Goal::HealthyOrCompleted(canary),
        gates: Vec::new(),
        on_failure: OnFailure::Leave,
        limits,
    }
}

fn run_rollback(
    rollback: &Operation,
    by: Reverter,
    to_version: u64,
    cluster: &Cluster,
    recorder: &Recorder,
) -> JobResult {
    recorder.tell(Fact::RollbackStarted { by, to_version });
    let record = Record::of_job(&rollback.job.id, cluster.for_job(&rollback.job).nomad.namespace());
    run::run(rollback, cluster, &recorder.for_rollback(record)).result
}

fn decline(why: &str, recorder: &Recorder) {
    recorder.tell(Fact::RollbackDeclined);
    recorder.check(Step::Rollback.is(Status::Skipped(why.into())));
    recorder.note(Finding::notice(Code::NotRolledBack, format!("not rolled back: {why}")));
}

fn conclude(result: &JobResult, to: u64, recorder: &Recorder) {
    let outcome = result.summary.outcome().unwrap_or(Outcome::Unknown);
    recorder.tell(Fact::RollbackEnded(outcome));
    let what = match result.job.version {
        Some(version) => format!("v{to} (as v{version})"),
        None => format!("v{to}"),
    };
    if outcome.is_pass() {
        let held = if outcome == Outcome::Passed { "" } else { ", awaiting promotion" };
        let now = format!("reverted to {what}, {}{held}", result.summary.reason);
        recorder.tell(Fact::Observed(now.clone()));
        recorder.check(Step::Rollback.is(Status::Passed(now)));
        return;
    }
    let message = format!("the rollback to {what} did not work: {}", result.summary.message());
    let plain = Finding::error(Code::RollbackFailed, &message);
    recorder.note(match result.summary.cause() {
        Some(cause) => Finding { code: plain.code, message: plain.message, spread: None, ..cause.clone() },
        None => plain,
    });
    recorder.check(Step::Rollback.is(Status::Failed(outcome, message)));
}
