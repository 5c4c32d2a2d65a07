//! What a healthy version has to pass before it is promoted, and before the run passes. A gate is polled
//! on each tick of the job's watch, so the job is judged all the while.

mod addresses;
mod metric;
mod probe;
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

/// With its check as it was last told.
type Running = (Box<dyn Gate>, Check);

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

/// A second command is `verify: 2`.
fn with_checks(gates: &[GateSpec]) -> impl Iterator<Item = (&GateSpec, Check)> {
    let mut commands = 0;
    gates.iter().map(move |gate| {
        let (step, group) = match gate {
            GateSpec::Soak(_) => (Step::Soak, None),
            GateSpec::Verify { .. } => {
                commands += 1;
                (Step::Verify, (commands > 1).then(|| commands.to_string()))
            }
            GateSpec::Probe(probe) => (Step::Probe, Some(probe.name())),
            GateSpec::Metric(metric) => (Step::Metric, Some(metric.name.clone())),
        };
        (gate, Check { step, group, status: Status::Skipped("the job did not get this far".into()) })
    })
}

/// Takes a version that has reached `ending` through the gates of a stage, and gives its ending as of the
/// last. Soaks and probes are run at each stage, and commands and metrics at the first that the job reaches.
/// The soak and the commands go in turn, while the probes and metrics watch.
pub fn run(
    monitor: &mut Monitor,
    stage: Stage,
    is_first_stage: bool,
    mut ending: Ending,
) -> Result<Ending, Failure> {
    let (job, reached) = (monitor.context.job, ending.outcome);
    monitor.context.release.probes.at_rest(&job.key);
    let mut watching: Vec<Running> = Vec::new();
    let mut longest = Duration::ZERO;
    for (spec, check) in with_checks(&job.gates).filter(|_| reached.is_pass()) {
        let (gate, time): (Box<dyn Gate>, _) = match spec {
            GateSpec::Probe(probe) => (Box::new(probe::start(monitor, stage, probe)), probe.settle * 2),
            GateSpec::Metric(metric) if is_first_stage => {
                (Box::new(metric::start(monitor, metric)), metric.timeout)
            }
            _ => continue,
        };
        watching.push((gate, check));
        longest = longest.max(time);
    }
    for (spec, check) in with_checks(&job.gates) {
        if !ending.outcome.is_pass() {
            break;
        }
        // Someone else may have promoted the canaries meanwhile.
        let stage = if ending.outcome == reached { stage } else { Stage::Rollout };
        ending = match spec {
            GateSpec::Soak(duration) if !duration.is_zero() => {
                let gate = Box::new(soak::start(monitor, stage, *duration));
                let ending = pass(&mut [(gate, check)], &mut watching, *duration, monitor);
                soak::end(monitor);
                ending?
            }
            GateSpec::Verify { command, timeout, folder } if is_first_stage => {
                let gate = Box::new(verify::start(monitor, stage, command, folder, *timeout, &check)?);
                let ending = pass(&mut [(gate, check)], &mut watching, *timeout, monitor)?;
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
    if ending.outcome.is_pass() && !watching.is_empty() {
        ending = pass(&mut watching, &mut [], longest, monitor)?;
    }
    Ok(ending)
}

/// Waits until the `awaited` gates and the job's own verdict all pass, or any of them or of those `beside`
/// them fails. `time` is how long the gates may take by themselves.
fn pass(
    awaited: &mut [Running],
    beside: &mut [Running],
    time: Duration,
    monitor: &mut Monitor,
) -> Result<Ending, Failure> {
    let recorder = monitor.context.recorder;
    let mut poll = |view: &VersionView, is_confirmed: bool| {
        for (gate, check) in awaited.iter_mut().chain(beside.iter_mut()) {
            let status = gate.poll(view, is_confirmed);
            if check.status != status {
                check.status = status;
                recorder.check(check.clone());
            }
        }
        let failed = awaited.iter().chain(beside.iter()).find(|(_, check)| check.status.has_failed());
        failed
            .or(awaited.iter().find(|(_, check)| check.status.is_pending()))
            .map(|(_, check)| check.status.clone())
    };
    poll(&monitor.view(), false);
    monitor.gate_time = time;
    let ending = monitor.wait_until(|view, is_confirmed, verdict| {
        // What happens once someone else has taken over says nothing about our version.
        if verdict.outcome() == Some(Outcome::Superseded) {
            return verdict;
        }
        match poll(view, is_confirmed) {
            Some(Status::Failed(outcome, why)) => Verdict::reached(outcome, why),
            Some(Status::Pending(what)) if verdict.outcome().is_some_and(Outcome::is_pass) => {
                Verdict::Waiting(what)
            }
            _ => verdict,
        }
    });
    monitor.gate_time = Duration::ZERO;
    let ending = ending?;
    let has_cause = awaited.iter().chain(beside.iter()).any(|(_, check)| check.status.has_failed());
    for (_, check) in awaited.iter().filter(|(_, check)| check.status.is_pending()) {
        if ending.outcome != Outcome::Skipped && !has_cause {
            recorder.check(Check {
                status: Status::Failed(ending.outcome, ending.reason.clone()),
                ..check.clone()
            });
        }
    }
    Ok(ending)
}
