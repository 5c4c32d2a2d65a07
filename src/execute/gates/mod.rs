//! What a healthy version has to pass before it is promoted, and before the run passes. A gate is polled
//! on each tick of the job's watch, so the job is judged all the while.

mod addresses;
mod shell;
mod soak;
mod verify;

pub use shell::stop_children;

use std::time::Duration;

use super::monitor::Monitor;
use crate::plan::GateSpec;
use crate::result::{Check, Ending, Failure, Outcome, Stage, Status, Step};
use crate::verdict::{Verdict, VersionView};

trait Gate {
    /// Never blocks. `is_confirmed` says that the view is from one ordered read.
    fn poll(&mut self, view: &VersionView, is_confirmed: bool) -> Status;
}

/// Every run has the same checks, so that CI can compare one with the next.
pub fn list_checks(monitor: &Monitor) {
    let recorder = monitor.context.recorder;
    for step in [Step::Soak, Step::Verify] {
        recorder.check(step.is(Status::Skipped(format!("--{} was not given for this job", step.name()))));
    }
    for (_, check) in with_checks(&monitor.context.job.gates) {
        recorder.check(check);
    }
}

/// A second gate of one kind is `verify: 2`.
fn with_checks(gates: &[GateSpec]) -> impl Iterator<Item = (&GateSpec, Check)> {
    let step = |gate: &GateSpec| match gate {
        GateSpec::Soak(_) => Step::Soak,
        GateSpec::Verify { .. } => Step::Verify,
    };
    gates.iter().enumerate().map(move |(position, gate)| {
        let number = gates[..=position].iter().filter(|other| step(other) == step(gate)).count();
        let status = Status::Skipped("the job did not get this far".into());
        (gate, Check { step: step(gate), group: (number > 1).then(|| number.to_string()), status })
    })
}

/// Takes a version that has reached `ending` through the gates of a stage, and gives its ending as of the
/// last. A soak is run at each stage, and a command at the first that the job reaches.
pub fn run(
    monitor: &mut Monitor,
    stage: Stage,
    is_first_stage: bool,
    mut ending: Ending,
) -> Result<Ending, Failure> {
    let reached = ending.outcome;
    for (spec, check) in with_checks(&monitor.context.job.gates) {
        if !ending.outcome.is_pass() {
            break;
        }
        // Someone else may have promoted the canaries meanwhile.
        let stage = if ending.outcome == reached { stage } else { Stage::Rollout };
        monitor.gate_time = match spec {
            GateSpec::Soak(time) | GateSpec::Verify { timeout: time, .. } => *time,
        };
        ending = match spec {
            GateSpec::Soak(duration) if !duration.is_zero() => {
                let ending = pass(soak::start(monitor, stage, *duration), check, monitor);
                soak::end(monitor);
                ending?
            }
            GateSpec::Verify { command, timeout, folder } if is_first_stage => {
                let ending =
                    pass(verify::start(monitor, stage, command, folder, *timeout, &check)?, check, monitor)?;
                if ending.outcome != Outcome::AwaitingPromotion {
                    ending
                } else {
                    monitor.distrust_marks_so_far();
                    monitor.watch.refresh()?;
                    monitor.wait_for_verdict()?
                }
            }
            _ => continue,
        };
    }
    monitor.gate_time = Duration::ZERO;
    Ok(ending)
}

/// Waits until the gate and the job's own verdict both pass, or either fails.
fn pass(mut gate: impl Gate, mut check: Check, monitor: &mut Monitor) -> Result<Ending, Failure> {
    let recorder = monitor.context.recorder;
    let mut tell = |status: &Status| {
        if check.status != *status {
            check.status = status.clone();
            recorder.check(check.clone());
        }
    };
    tell(&gate.poll(&monitor.view(), false));
    let ending = monitor.wait_until(|view, is_confirmed, verdict| {
        // What happens once someone else has taken over says nothing about our version.
        if verdict.outcome() == Some(Outcome::Superseded) {
            return verdict;
        }
        let status = gate.poll(view, is_confirmed);
        tell(&status);
        match status {
            Status::Failed(outcome, why) => Verdict::reached(outcome, why),
            Status::Pending(what) if verdict.outcome().is_some_and(Outcome::is_pass) => {
                Verdict::Waiting(what)
            }
            _ => verdict,
        }
    })?;
    if check.status.is_pending() && ending.outcome != Outcome::Skipped {
        recorder.check(Check { status: Status::Failed(ending.outcome, ending.reason.clone()), ..check });
    }
    Ok(ending)
}
