//! Going back to an earlier version, or following Nomad as it does. Either is a job like any other, in a
//! plan whose order is reversed. Its result never changes the outcome of the job that it takes back.

use super::context::{Alarm, Context};
use super::job::JobRun;
use super::schedule;
use crate::deadline::Deadline;
use crate::nomad::model::Deployment;
use crate::plan::{Canary, Goal, Limits, OnFailure, PlannedJob, Revert, Write, order};
use crate::result::{Code, Fact, Finding, Outcome, Recorder, Reverter, Severity, Status, Step};
use crate::verdict::Target;
use crate::watch::{self, judged};

struct WayBack<'a> {
    /// Of the job that is taken back.
    context: &'a Context<'a>,
    target: &'a Target,
    by: Reverter,
    to: u64,
}

/// Follows every `auto_revert`, and if the release `goes_back`, reverts the other jobs that it changed.
pub fn run(runs: &[JobRun], needs: &[Vec<usize>], goes_back: bool) {
    let each = runs.iter().enumerate().rev();
    let (positions, mut ways): (Vec<usize>, Vec<WayBack>) =
        each.filter_map(|(position, run)| Some((position, way_back(run, goes_back)?))).unzip();
    schedule::run(&mut ways, &order::reversed(needs, &positions), true, |_, way| way.take());
}

fn way_back<'a>(run: &'a JobRun, goes_back: bool) -> Option<WayBack<'a>> {
    let (context, monitor) = (&run.context, run.monitor.as_ref()?);
    let target = &monitor.target;
    if let Some(to) = monitor.view().auto_reverted_to() {
        return Some(WayBack { context, target, by: Reverter::AutoRevert, to });
    }
    match context.job.rollback_to.as_ref().filter(|_| goes_back)? {
        Ok(to) if *to < target.first.version => {
            context.recorder.tell(Fact::RollbackDue { to_version: *to });
            return Some(WayBack { context, target, by: Reverter::NomadGate, to: *to });
        }
        Ok(_) => decline("this run did not change the job", context.recorder),
        Err(why) => decline(why, context.recorder),
    }
    None
}

impl WayBack<'_> {
    fn take(&self) -> Outcome {
        let Self { context, target, by, to } = *self;
        let limits =
            Limits { deadline: Deadline::after(context.job.limits.rollback_timeout), ..context.job.limits };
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
        let ending = write.and_then(|write| {
            let job = self.planned(write, limits, &recorder);
            JobRun::new(Context::new(&job, &cluster, context.writer, &Alarm::default())).reach_goal()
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
                    None => decline(failure.message().as_str(), context.recorder),
                }
                Outcome::Superseded
            }
            ending => self.conclude(recorder.end(ending)),
        }
    }

    fn planned(&self, write: Write, limits: Limits, recorder: &Recorder) -> PlannedJob {
        let undone = self.context.job;
        let promotes = self.by == Reverter::NomadGate
            || undone.on_failure == OnFailure::Rollback
            || matches!(undone.canary(), Canary::Promote | Canary::PromoteTogether);
        PlannedJob {
            key: undone.key.clone(),
            needs: Vec::new(),
            write,
            goal: Goal::HealthyOrCompleted(if promotes { Canary::Promote } else { Canary::Hold }),
            gates: Vec::new(),
            on_failure: OnFailure::Leave,
            rollback_to: None,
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

fn decline(why: &str, recorder: &Recorder) {
    recorder.tell(Fact::RollbackDeclined);
    recorder.check(Step::Rollback.is(Status::Skipped(why.into())));
    recorder.note(Finding::notice(Code::NotRolledBack, format!("not rolled back: {why}")));
}
