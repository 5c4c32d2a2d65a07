//! What a healthy version has to pass before it is promoted, and before the run passes.

use std::time::Duration;

use super::failure::Result;
use super::monitor::Monitor;
use super::verify;
use crate::result::{Ending, Fact, Gate, Outcome, Stage, Status, Step};
use crate::words;

/// Every run has the same checks, so that CI can compare one with the next.
pub fn list_checks(monitor: &Monitor) {
    for step in [Step::Soak, Step::Verify] {
        let why = if !monitor.operation.gates.iter().any(|gate| step_of(gate) == step) {
            format!("--{} was not given", step.name())
        } else if monitor.target.job.kind().is_long_lived() {
            "the job did not get this far".into()
        } else {
            "only service and system jobs keep running".into()
        };
        monitor.recorder.check(step.is(Status::Skipped(why)));
    }
}

fn step_of(gate: &Gate) -> Step {
    match gate {
        Gate::Soak(_) => Step::Soak,
        Gate::Command { .. } => Step::Verify,
    }
}

/// The soak is run at each stage, and the command only at the first that the job reaches.
#[derive(Default)]
pub struct Gates {
    has_run_command: bool,
}

impl Gates {
    pub fn after_canaries() -> Self {
        Self { has_run_command: true }
    }

    /// Gives the ending as of the last gate. Someone else may promote meanwhile, which ends the canary stage.
    pub fn run(&mut self, monitor: &mut Monitor, stage: Stage, mut ending: Ending) -> Result<Ending> {
        let reached = ending.outcome;
        for gate in &monitor.operation.gates {
            match gate {
                Gate::Soak(duration) if !duration.is_zero() => ending = soak(monitor, stage, *duration)?,
                Gate::Command { command, timeout } if !self.has_run_command => {
                    self.has_run_command = true;
                    ending = run_command(monitor, stage, command, *timeout)?;
                }
                _ => {}
            }
            if ending.outcome != reached {
                break;
            }
        }
        Ok(ending)
    }
}

fn soak(monitor: &mut Monitor, stage: Stage, duration: Duration) -> Result<Ending> {
    let span = words::span(duration);
    monitor.recorder.tell(Fact::SoakStarted(stage, duration));
    monitor.recorder.check(Step::Soak.is(Status::Pending(format!("the soak of {span} to end"))));
    let ending = monitor.soak(duration)?;
    let status = if ending.outcome.is_pass() {
        Status::Passed(format!("the {} stayed healthy for {span}", stage.noun()))
    } else {
        Status::Failed(ending.outcome, ending.reason.clone())
    };
    monitor.recorder.check(Step::Soak.is(status));
    Ok(ending)
}

fn run_command(monitor: &mut Monitor, stage: Stage, command: &str, timeout: Duration) -> Result<Ending> {
    let Some(failed) = verify::run(monitor, command, timeout, stage)? else {
        if stage == Stage::Canary {
            monitor.distrust_marks_so_far();
        }
        // Nothing was watched while the command ran.
        monitor.watch.refresh()?;
        return monitor.wait_for_verdict();
    };
    // A smoke test that ran against someone else's version says nothing about ours.
    match monitor.current_verdict()? {
        Some(ending) if ending.outcome == Outcome::Superseded => Ok(ending),
        _ => Ok(failed),
    }
}
