//! Takes a job version from registered to its ending: canaries, gates, promotion, and stopping a
//! rollout that has failed.

use super::failure::Result;
use super::gates::{self, Gates};
use super::monitor::Monitor;
use crate::diagnose;
use crate::http::ErrorKind;
use crate::nomad::model::Deployment;
use crate::result::{
    Canary, Code, Ending, Fact, Finding, NextStep, OnFailure, Outcome, Progress, Stage, Status, Step, Write,
};

pub fn follow(monitor: &mut Monitor) -> Result<Ending> {
    gates::list_checks(monitor);
    monitor.recorder.check(Step::Rollback.is(Status::Skipped("nothing was rolled back".into())));
    warn_of_limits(monitor);
    let ending = reach_ending(monitor)?;
    Ok(conclude(monitor, ending))
}

/// Judges a version that has passed once more. `None` if it passes in the same way at once.
pub fn confirm(monitor: &mut Monitor, outcome: Outcome) -> Result<Option<Ending>> {
    monitor.watch.resume();
    monitor.distrust_marks_so_far();
    let ending = match monitor.current_verdict()? {
        Some(ending) if ending.outcome == outcome => {
            conclude(monitor, ending);
            return Ok(None);
        }
        Some(ending) if ending.outcome.is_pass() || ending.outcome == Outcome::Superseded => ending,
        _ => {
            monitor.recorder.tell(Fact::Relapsed);
            monitor.wait_for_verdict()?
        }
    };
    Ok(Some(conclude(monitor, ending)))
}

/// Goes on from canaries that have passed their gates, and were held for the rest of the release.
pub fn promote_held(monitor: &mut Monitor) -> Result<Ending> {
    monitor.watch.resume();
    monitor.distrust_marks_so_far();
    let mut ending = monitor.wait_for_verdict()?;
    if ending.outcome == Outcome::AwaitingPromotion {
        promote(monitor)?;
        ending = monitor.wait_past_promotion()?;
    }
    let ending = pass_last_gates(monitor, Gates::after_canaries(), ending)?;
    Ok(conclude(monitor, ending))
}

fn conclude(monitor: &mut Monitor, ending: Ending) -> Ending {
    monitor.diagnose(ending.outcome);
    if ending.outcome == Outcome::Failed && monitor.operation.on_failure != OnFailure::Leave {
        fail_deployment(monitor);
    }
    monitor.recorder.tell(Fact::Resumable(next_step(monitor, ending.outcome)));
    ending
}

fn reach_ending(monitor: &mut Monitor) -> Result<Ending> {
    let mut gates = Gates::default();
    let mut ending = monitor.wait_for_verdict()?;
    if ending.outcome == Outcome::AwaitingPromotion {
        monitor.recorder.tell(Fact::Progressed(Progress::Reached(ending.reason.clone())));
        ending = gates.run(monitor, Stage::Canary, ending)?;
    }
    if ending.outcome == Outcome::AwaitingPromotion {
        match monitor.operation.canary() {
            Canary::Hold | Canary::PromoteTogether => return Ok(ending),
            Canary::Promote => promote(monitor)?,
            Canary::Wait => monitor.recorder.tell(Fact::PromotionAwaited),
        }
        ending = monitor.wait_past_promotion()?;
    }
    pass_last_gates(monitor, gates, ending)
}

fn pass_last_gates(monitor: &mut Monitor, mut gates: Gates, ending: Ending) -> Result<Ending> {
    if ending.outcome == Outcome::Passed && monitor.target.job.kind().is_long_lived() {
        return gates.run(monitor, Stage::Rollout, ending);
    }
    Ok(ending)
}

fn warn_of_limits(monitor: &Monitor) {
    let Monitor { operation, target, recorder, .. } = monitor;
    let holds_canaries = !operation.gates.is_empty() || operation.canary() == Canary::Wait;
    if holds_canaries && target.job.promotes_itself() {
        let message = "auto_promote is on, so Nomad will promote the canaries before they are soaked, verified or approved";
        let hint = "set auto_promote = false, and use --canary promote";
        recorder.found(Finding::warning(Code::AutoPromote, message).hint(hint));
    }
    if target.job.multiregion.is_some() {
        let message = "this is a multiregion job, and only one region is judged";
        recorder.found(Finding::notice(Code::NotEverythingJudged, message));
    }
}

/// If the deployment has moved on meanwhile, the next verdict will say how.
fn promote(monitor: &mut Monitor) -> Result<()> {
    let Some(id) = monitor.deployment().map(|deployment| deployment.id.clone()) else {
        monitor.evaluate()?;
        monitor.recorder.tell(Fact::Promoted);
        return Ok(());
    };
    match monitor.recorder.write(Write::Promote, || monitor.cluster.nomad.promote(&id)) {
        Ok(()) => monitor.recorder.tell(Fact::Promoted),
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
    let failed = monitor.cluster.nomad.fail_deployment(&deployment.id);
    let refreshed = monitor.watch.refresh();
    let now = match failed {
        Err(error) if monitor.deployment().is_some_and(Deployment::is_active) => {
            format!("the rollout may go on, because the deployment could not be failed: {error}")
        }
        _ if refreshed.is_err() => "the rollout has been stopped".to_owned(),
        _ => diagnose::what_runs(monitor.watch.snapshot()),
    };
    monitor.recorder.tell(Fact::Observed(now));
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
