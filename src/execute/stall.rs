//! Carrying on a system rollout that Nomad has left after one batch, as it does from 1.11 once a
//! deployment of the job has failed.

use std::time::Instant;

use serde_json::Value;

use super::context::Context;
use super::write::copy;
use crate::nomad::version;
use crate::result::{Code, Ending, Fact, Failure, Finding, NextStep, Outcome, VersionOrigin, WriteKind};
use crate::verdict::{Target, VersionView, system};
use crate::watch::{JobSource, Watch};

/// What we have done about a stall so far.
#[derive(Default)]
pub struct Stall {
    /// How far the rollout had come when we last asked for an evaluation, and when that was.
    last_evaluation: Option<(Reach, Instant)>,
    /// The job as it was before we set its canaries to 0.
    with_canaries: Option<Value>,
}

/// The rollout that has stalled.
pub struct Rollout<'a> {
    pub context: &'a Context<'a>,
    pub target: &'a mut Target,
    pub watch: &'a mut Watch<JobSource>,
    pub reach: Reach,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Reach {
    allocations: usize,
    unmarked_in_place: usize,
}

impl Reach {
    pub fn of(view: &VersionView) -> Self {
        Self { allocations: view.all_ours().count(), unmarked_in_place: system::unmarked_in_place(view) }
    }
}

impl Stall {
    /// Whether our last evaluation replaced nothing only because Nomad has yet to mark some allocations.
    pub fn awaits_marks(&self, view: &VersionView) -> bool {
        let deadline =
            view.job.groups.iter().map(|group| group.health_policy().healthy_deadline.duration()).max();
        self.last_evaluation.is_some_and(|(reach, when)| {
            reach == Reach::of(view) && reach.unmarked_in_place > 0 && Some(when.elapsed()) < deadline
        })
    }

    /// Moves the rollout on by a batch, or gives the ending if we cannot.
    pub fn carry_on(&mut self, why: String, rollout: Rollout) -> Result<Option<Ending>, Failure> {
        let is_stuck = self.last_evaluation.is_some_and(|(reach, _)| reach == rollout.reach);
        let hint = if !rollout.context.job.may_write() {
            format!(
                "after a failed deployment, Nomad replaces one batch of a system job and stops; `{}` carries it on",
                NextStep::Promote((&rollout.target.job).into())
            )
        } else if is_stuck && !rollout.target.job.has_canaries() {
            "another evaluation replaced nothing: see `nomad node status` for those nodes".into()
        } else if rollout.context.job.limits.deadline.has_passed() {
            return Ok(Some(Ending::timed_out(format!("the next batch; {why}"))));
        } else if is_stuck {
            return self.lift_canaries(rollout).map(|()| None);
        } else {
            rollout.context.recorder.tell(Fact::NextBatchRequested);
            return self.evaluate(rollout).map(|()| None);
        };
        rollout.context.recorder.note(Finding::error(Code::RolloutStalled, &why).hint(hint));
        Ok(Some(Ending::new(Outcome::Failed, why)))
    }

    /// Asks for the evaluation that gives the next batch of nodes our version.
    pub fn evaluate(
        &mut self,
        Rollout { context, target, watch, reach, .. }: Rollout,
    ) -> Result<(), Failure> {
        self.last_evaluation = Some((reach, Instant::now()));
        let seen_until = watch.snapshot().latest_index();
        target.evaluation_index = context.write(WriteKind::Evaluate, |permit| {
            context.cluster.nomad.evaluate(permit, &target.job.id, seen_until)
        })?;
        Ok(watch.refresh()?)
    }

    /// If the failed deployment was never promoted, Nomad still counts canaries against it, and refuses
    /// to promote it. Only a version that has no canaries gets past them.
    fn lift_canaries(&mut self, rollout: Rollout) -> Result<(), Failure> {
        rollout.context.recorder.tell(Fact::CanariesLifted);
        self.last_evaluation = None;
        let versions = rollout.context.cluster.nomad.versions(&rollout.target.job.id)?;
        let ours =
            versions.iter().find(|one| one.job.job_modify_index == rollout.target.job.job_modify_index);
        self.with_canaries = ours.map(version::Version::specification);
        register_copy(rollout, version::remove_canaries)
    }

    /// Puts back the canaries that we have set to 0, and turns `auto_promote` on if asked to. Returns whether
    /// there was anything to put back.
    pub fn restore(&mut self, auto_promote: bool, rollout: Rollout) -> Result<bool, Failure> {
        let submitted = self.with_canaries.take();
        if submitted.is_none() && !auto_promote {
            return Ok(false);
        }
        let edit = |job: &mut Value| {
            submitted.iter().for_each(|submitted| job.clone_from(submitted));
            if auto_promote {
                version::set_auto_promote(job, true);
            }
        };
        register_copy(rollout, edit).map(|()| true)
    }
}

fn register_copy(
    Rollout { context, target, watch, .. }: Rollout,
    edit: impl Fn(&mut Value),
) -> Result<(), Failure> {
    let (reply, _) = copy::of_current(&target.job, edit, context)?;
    watch.refresh()?;
    // If someone else has come after us, the next verdict says so.
    if let Some(job) =
        watch.snapshot().job.as_ref().filter(|job| job.job_modify_index <= reply.job_modify_index)
    {
        context.recorder.tell(Fact::Judging(job.into(), VersionOrigin::OwnCopy));
        target.evaluation_index = job.job_modify_index;
        target.job = job.clone();
    }
    Ok(())
}
