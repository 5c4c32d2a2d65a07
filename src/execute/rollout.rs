//! Takes a job version from registered to its ending: canaries, gates, promotion, and stopping a
//! rollout that has failed.

use super::context::Context;
use super::gates;
use super::monitor::Monitor;
use crate::diagnose;
use crate::http::ErrorKind;
use crate::nomad::model::Deployment;
use crate::plan::{Canary, OnFailure, Write};
use crate::result::{
    Code, Ending, Fact, Failure, Finding, NextStep, Outcome, Progress, Stage, Status, Step, WriteKind,
};
use crate::verdict::Checks;

pub fn follow(monitor: &mut Monitor) -> Result<Ending, Failure> {
    gates::list_checks(monitor);
    monitor.context.recorder.check(Step::Rollback.is(Status::Skipped("nothing was rolled back".into())));
    warn_of_limits(monitor);
    let ending = reach_ending(monitor)?;
    Ok(conclude(monitor, ending))
}

/// Judges a version that has passed once more. `None` if it passes in the same way at once.
pub fn confirm(
    monitor: &mut Monitor,
    outcome: Outcome,
    on_relapse: impl FnOnce(&mut Monitor) -> Result<Ending, Failure>,
) -> Result<Option<Ending>, Failure> {
    monitor.watch.resume();
    // A mark from this run carries a rollout to the run's end. Checks that could be read have to be read again.
    if !monitor.rests_on_marks() {
        monitor.distrust_marks_so_far();
    }
    let ending = match monitor.current_verdict()? {
        Some(ending) if ending.outcome == outcome => {
            conclude(monitor, ending);
            return Ok(None);
        }
        Some(ending) if ending.outcome.is_pass() || ending.outcome == Outcome::Superseded => ending,
        _ => {
            monitor.context.recorder.tell(Fact::Relapsed);
            on_relapse(monitor)?
        }
    };
    Ok(Some(conclude(monitor, ending)))
}

/// Goes on from canaries that have passed their gates, and were held for the rest of the release.
pub fn promote_held(monitor: &mut Monitor) -> Result<Ending, Failure> {
    monitor.watch.resume();
    monitor.distrust_marks_so_far();
    let ending = monitor.wait_for_verdict()?;
    let ending = past_canaries(monitor, Canary::Promote, ending)?;
    Ok(conclude(monitor, ending))
}

fn conclude(monitor: &mut Monitor, ending: Ending) -> Ending {
    monitor.context.tell_release(ending.outcome);
    monitor.diagnose(ending.outcome);
    if ending.outcome == Outcome::Failed && monitor.context.job.on_failure != OnFailure::Leave {
        fail_deployment(monitor);
    }
    monitor.context.recorder.tell(Fact::Resumable(next_step(monitor, ending.outcome)));
    ending
}

fn reach_ending(monitor: &mut Monitor) -> Result<Ending, Failure> {
    if matches!(monitor.context.job.write, Write::Revert(_)) {
        let ending = go_all_the_way_back(monitor)?;
        return gates::run(monitor, Stage::Rollout, true, ending);
    }
    let ending = monitor.wait_for_verdict()?;
    if ending.outcome != Outcome::AwaitingPromotion {
        return gates::run(monitor, Stage::Rollout, true, ending);
    }
    monitor.context.recorder.tell(Fact::Progressed(Progress::Reached(ending.reason.clone())));
    let ending = gates::run(monitor, Stage::Canary, true, ending)?;
    past_canaries(monitor, monitor.context.job.canary(), ending)
}

/// No gate and no unreadable check keeps a rollback from its promotion or its next batch. They judge what has rolled out.
fn go_all_the_way_back(monitor: &mut Monitor) -> Result<Ending, Failure> {
    monitor.set_checks(Checks::Optional);
    let mut ending = monitor.wait_for_verdict()?;
    if ending.outcome == Outcome::AwaitingPromotion {
        promote(monitor)?;
        ending = monitor.wait_past_promotion()?;
    }
    let is_unproven = ending.outcome.is_pass() && monitor.rests_on_marks();
    let mode = monitor.context.job.limits.checks.mode;
    monitor.set_checks(mode);
    if is_unproven || (ending.outcome.is_pass() && mode == Checks::Required) {
        monitor.watch.refresh()?;
        ending = monitor.wait_for_verdict()?;
    }
    Ok(ending)
}

/// `ending` is that of the canaries' gates, during which someone else may have promoted them.
fn past_canaries(monitor: &mut Monitor, canary: Canary, mut ending: Ending) -> Result<Ending, Failure> {
    if ending.outcome == Outcome::AwaitingPromotion {
        match canary {
            _ if monitor.context.release.has_failed() => return Ok(ending),
            Canary::AsJobspec | Canary::Hold | Canary::PromoteTogether => return Ok(ending),
            Canary::Promote => {
                monitor.context.begin_change();
                promote(monitor)?;
            }
            Canary::Wait => monitor.context.recorder.tell(Fact::PromotionAwaited),
        }
        ending = monitor.wait_past_promotion()?;
    }
    gates::run(monitor, Stage::Rollout, false, ending)
}

fn warn_of_limits(monitor: &Monitor) {
    let (Context { job, recorder, .. }, target) = (&monitor.context, &monitor.target);
    let holds_canaries = !job.gates.is_empty() || job.canary() == Canary::Wait;
    let is_under_way = monitor.deployment().is_some_and(Deployment::has_unpromoted_canaries);
    if holds_canaries && is_under_way && target.job.promotes_itself() {
        let message = "auto_promote is on, so Nomad will promote the canaries before they are soaked, verified or approved";
        let hint = "give the gates to the deploy that registers the job, which then holds its canaries";
        recorder.found(Finding::warning(Code::AutoPromote, message).hint(hint));
    }
    if target.job.multiregion.is_some() {
        let message = "this is a multiregion job, and only one region is judged";
        recorder.found(Finding::notice(Code::NotEverythingJudged, message));
    }
}

/// If the deployment has moved on meanwhile, the next verdict will say how.
fn promote(monitor: &mut Monitor) -> Result<(), Failure> {
    let Some(id) = monitor.deployment().map(|deployment| deployment.id.clone()) else {
        monitor.evaluate()?;
        monitor.context.recorder.tell(Fact::Promoted);
        return Ok(());
    };
    match monitor
        .context
        .write(WriteKind::Promote, |permit| monitor.context.cluster.nomad.promote(permit, &id))
    {
        Ok(()) => monitor.context.recorder.tell(Fact::Promoted),
        Err(error) if matches!(error.kind, ErrorKind::Rejected | ErrorKind::NotFound) => {
            monitor.watch.refresh()?;
            if monitor.deployment().is_some_and(|now| now.is_active() && now.has_unpromoted_canaries()) {
                return Err(error.into());
            }
        }
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

/// The verdict stands whether or not this works.
fn fail_deployment(monitor: &mut Monitor) {
    let Some(deployment) = monitor.deployment().filter(|deployment| deployment.is_active()) else { return };
    let nomad = &monitor.context.cluster.nomad;
    let failed = monitor
        .context
        .write(WriteKind::FailDeployment, |permit| nomad.fail_deployment(permit, &deployment.id));
    let refreshed = monitor.watch.refresh();
    let now = match failed {
        Err(error) if monitor.deployment().is_some_and(Deployment::is_active) => {
            format!("the rollout may go on, because the deployment could not be failed: {error}")
        }
        _ if refreshed.is_err() => "the rollout has been stopped".to_owned(),
        _ => diagnose::what_runs(monitor.watch.snapshot()),
    };
    monitor.context.recorder.tell(Fact::Observed(now));
}

fn next_step(monitor: &Monitor, outcome: Outcome) -> Option<NextStep> {
    let job = (&monitor.target.job).into();
    let has_failed = monitor.deployment().is_some_and(Deployment::has_failed);
    match outcome {
        Outcome::AwaitingPromotion => Some(NextStep::Promote(job)),
        Outcome::TimedOut | Outcome::Unplaced if !has_failed => Some(NextStep::Wait(job)),
        _ => None,
    }
}
