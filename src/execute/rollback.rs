//! Going back to an earlier version, or following Nomad as it does. Either is a job like any other, in a
//! plan whose order is reversed. Its result never changes the outcome of the job that it takes back.

use std::time::Duration;

use super::context::{Context, Release};
use super::job::JobRun;
use super::monitor::Monitor;
use super::{schedule, stop};
use crate::nomad::model::Deployment;
use crate::plan::{Canary, Goal, Keeping, Limits, OnFailure, PlannedJob, Revert, WayBack, Write, order};
use crate::record::Command;
use crate::result::{Code, Fact, Finding, NextStep, Outcome, Recorder, Reverter, Severity, Status, Step};
use crate::verdict::{Target, data};
use crate::watch::{self, judged};

/// With no `--rollback-timeout`, how long a rollback may go without getting further.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

struct Rollback<'a> {
    /// Of the job that is taken back.
    context: &'a Context<'a>,
    target: &'a Target,
    by: Reverter,
    to: u64,
}

/// Follows every `auto_revert`, and reverts the jobs that have failed or, if the release `goes_back`, all that it changed.
pub fn run(runs: &mut [JobRun], needs: &[Vec<usize>], goes_back: bool) {
    let each = runs.iter().enumerate().rev().filter(|(_, run)| !run.is_past_rollback);
    let (positions, mut ways): (Vec<usize>, Vec<Rollback>) =
        each.filter_map(|(position, run)| Some((position, way_back(run, goes_back)?))).unzip();
    schedule::run(&mut ways, &order::reversed(needs, &positions), true, |_, way| way.take());
    runs.iter_mut().for_each(|run| run.is_past_rollback = true);
}

/// A job that fails by itself goes back at once, and does not stay down until the others have their verdicts.
pub fn alone(run: &mut JobRun) {
    if run.outcome.calls_for_rollback() && !run.context.job.on_failure.rolls_back_release() {
        self::run(std::slice::from_mut(run), &[Vec::new()], false);
    }
}

fn way_back<'a>(run: &'a JobRun, goes_back: bool) -> Option<Rollback<'a>> {
    let (context @ Context { job, recorder, .. }, monitor) = (&run.context, run.monitor.as_ref()?);
    let target = &monitor.target;
    if let Some(to) = monitor.view().auto_reverted_to() {
        return Some(Rollback { context, target, by: Reverter::AutoRevert, to });
    }
    let is_due = job.on_failure.rolls_back() && (goes_back || run.outcome.calls_for_rollback());
    if !is_due || (target.job.kind().is_batch() && stop::withdraw(&target.job, context)) {
        return None;
    }
    match job.way_back.to.as_ref()? {
        Ok(to) if *to >= target.first.version => decline("this run did not change the job", None, recorder),
        Ok(to) => match exception(monitor, *to) {
            Some(why) => decline(&why, Some(NextStep::Rollback((&target.job).into(), Some(*to))), recorder),
            None => {
                recorder.tell(Fact::RollbackDue { to_version: *to });
                return Some(Rollback { context, target, by: Reverter::NomadGate, to: *to });
            }
        },
        Err(why) => decline(why, None, recorder),
    }
    None
}

/// Why going back unasked could do more harm than staying.
fn exception(monitor: &Monitor, to: u64) -> Option<String> {
    let (Context { job, cluster, .. }, view) = (&monitor.context, monitor.view());
    let touched_earlier =
        || data::touched_since(to, &cluster.nomad.for_evidence().versions(&job.key.id).ok()?, &view);
    match job.way_back.auto_revert_is_off {
        _ if job.on_failure.is_asked_for() => None,
        true => Some("the jobspec says auto_revert = false".into()),
        false => data::touched(&view)
            .or_else(touched_earlier)
            .map(|what| format!("{what}, and may have changed its data")),
    }
}

impl Rollback<'_> {
    fn take(&self) -> Outcome {
        let Self { context, target, by, to } = *self;
        let limits = context.job.limits.with_timeout(context.job.limits.rollback_timeout, PATIENCE);
        let cluster = context.cluster.retrying_until(limits.deadline);
        let recorder = context.recorder.for_rollback();
        context.recorder.tell(Fact::RollbackStarted { by, to_version: to });
        recorder.tell(Fact::Started);
        let write = match by {
            Reverter::NomadGate => Ok(Write::Revert(Box::new(Revert {
                from: target.first.clone(),
                latest: target.job.clone(),
                to,
            }))),
            // Nomad fails the deployment and makes the next version in one step.
            Reverter::AutoRevert => judged::existing(&cluster, &target.job.id, Some(target.job.version + 1))
                .map(|next| Box::new(next.target))
                .map(if context.job.may_write() { Write::Promote } else { Write::None }),
        };
        let release = Release::default();
        let ending = write.and_then(|write| {
            let job = self.planned(write, limits, &recorder);
            let mut run = JobRun::new(Context::new(&job, &cluster, context.writer, &release));
            let ending = run.reach_goal();
            run.outcome = ending.as_ref().map_or_else(|failure| failure.outcome, |ending| ending.outcome);
            run.finish(false);
            ending
        });
        let was_made = context.recorder.job().rollback.is_some_and(|rollback| rollback.as_version.is_some());
        match ending {
            // The job had a newer version, which can be Nomad's own revert.
            Err(failure)
                if failure.outcome == Outcome::Superseded && by == Reverter::NomadGate && !was_made =>
            {
                let now = watch::read_without_checks(&cluster.nomad, &target.job.id).ok();
                match now
                    .as_ref()
                    .and_then(|now| now.deployment_of(&target.job))
                    .and_then(Deployment::reverted_to)
                {
                    Some(to) => return Self { by: Reverter::AutoRevert, to, ..*self }.take(),
                    None => decline(failure.message().as_str(), None, context.recorder),
                }
                Outcome::Superseded
            }
            ending => self.conclude(recorder.end(ending)),
        }
    }

    fn planned(&self, write: Write, limits: Limits, recorder: &Recorder) -> PlannedJob {
        let undone = self.context.job;
        let promotes = self.by == Reverter::NomadGate
            || undone.on_failure.rolls_back()
            || matches!(undone.canary(), Canary::Promote | Canary::PromoteTogether);
        PlannedJob {
            key: undone.key.clone(),
            needs: Vec::new(),
            write,
            goal: Goal::HealthyOrCompleted(if promotes { Canary::Promote } else { Canary::Hold }),
            gates: Vec::new(),
            on_failure: OnFailure::Leave,
            way_back: WayBack::default(),
            holds_auto_promote: false,
            record: undone
                .record
                .as_ref()
                .map(|_| Keeping { takes_over: true, ..Keeping::new(Command::Rollback) }),
            is_unfinished: false,
            limits,
            description: format!("go back to v{}", self.to),
            recorder: recorder.clone(),
        }
    }

    fn conclude(&self, outcome: Outcome) -> Outcome {
        let recorder = self.context.recorder;
        let Some(rollback) = recorder.job().rollback else { return outcome };
        let summary = &rollback.summary;
        let known = recorder.summary().findings;
        for warning in
            summary.findings.iter().filter(|one| one.severity == Severity::Warning && !known.contains(one))
        {
            recorder.note(warning.clone());
        }
        let what = match rollback.as_version {
            Some(version) => format!("v{} (as v{version})", self.to),
            None => format!("v{}", self.to),
        };
        if outcome.is_pass() {
            let held = if outcome == Outcome::Passed { "" } else { ", awaiting promotion" };
            let now = format!("reverted to {what}, {}{held}", summary.reason);
            recorder.tell(Fact::Observed(now.clone()));
            recorder.check(Step::Rollback.is(Status::Passed(now)));
            return outcome;
        }
        let message = format!("the rollback to {what} did not work: {}", summary.message());
        let plain = Finding::error(Code::RollbackFailed, &message);
        recorder.note(match summary.cause() {
            Some(cause) => {
                Finding { code: plain.code, message: plain.message, spread: None, ..cause.clone() }
            }
            None => plain,
        });
        recorder.check(Step::Rollback.is(Status::Failed(outcome, message)));
        outcome
    }
}

/// `by_hand` is the command that would go back all the same.
fn decline(why: &str, by_hand: Option<NextStep>, recorder: &Recorder) {
    recorder.tell(Fact::RollbackDeclined);
    recorder.check(Step::Rollback.is(Status::Skipped(why.into())));
    let severity = if by_hand.is_some() { Severity::Warning } else { Severity::Notice };
    recorder.note(Finding::new(severity, Code::NotRolledBack, format!("not rolled back: {why}")));
    if by_hand.is_some() {
        recorder.tell(Fact::Resumable(by_hand));
    }
}
