//! The writes of a run. Each is conditional on what the planner read, and goes through `Writer`.

pub(super) mod copy;
mod dispatch;
mod register;
mod revert;

pub(super) use self::register::take_up;
use super::context::Context;
use crate::http;
use crate::nomad::model::{Deployment, Job};
use crate::nomad::{Permit, rerun, version};
use crate::plan::Write;
use crate::record::Lease;
use crate::result::{Fact, Failure, Recorder, Status, Step, VersionOrigin, WriteKind};
use crate::verdict::{Target, VersionView, system};
use crate::watch::{JudgedVersion, judged};

/// Has the one permit that Nomad's client asks of every write.
pub struct Writer<'a> {
    permit: &'a Permit,
    /// A project's. A run that has lost it writes nothing more.
    pub lease: Option<&'a Lease>,
}

impl<'a> Writer<'a> {
    pub fn new(permit: &'a Permit, lease: Option<&'a Lease>) -> Self {
        Self { permit, lease }
    }

    /// A record is the run's own bookkeeping, and is not in its result.
    pub fn permit_for_records(&self) -> Option<&Permit> {
        self.loss().is_none().then_some(self.permit)
    }

    /// Why the run is superseded, if it has lost its lease.
    pub fn loss(&self) -> Option<&str> {
        self.lease?.loss()
    }

    /// Puts the write on record, and then sends it. Unless Nomad plainly refuses it, it may have landed
    /// whatever the error.
    pub fn send<T>(
        &self,
        kind: WriteKind,
        recorder: &Recorder,
        send: impl FnOnce(&Permit) -> http::Result<T>,
    ) -> http::Result<T> {
        // A record that cannot be written never blocks a rollback.
        if let Some(Err(failure)) = self.lease.map(|lease| lease.confirm(self.permit))
            && (self.loss().is_some() || !recorder.is_of_rollback())
        {
            return Err(http::Error::new(http::ErrorKind::Unusable, failure.message().as_str()).undelivered());
        }
        recorder.tell(Fact::WriteSent(kind));
        // A prune has saved its whole list. To do so again for each node would cost the square of their number.
        if !matches!(kind, WriteKind::PurgeNode) {
            recorder.events().save();
        }
        let reply = send(self.permit);
        if reply.as_ref().is_err_and(http::Error::changed_nothing) {
            recorder.tell(Fact::WriteRefused);
        }
        reply
    }
}

/// Makes the job's write, and gives the version to judge, if there is one.
pub(super) fn carry_out(context: &Context) -> Result<Option<JudgedVersion>, Failure> {
    let Context { job, cluster, recorder, .. } = context;
    Ok(Some(match &job.write {
        Write::Leave | Write::Stop { .. } => return Ok(None),
        Write::None(target) => judged::planned(cluster, target)?.announce(VersionOrigin::Watching, recorder),
        Write::Promote(target) => take_over(target, context)?,
        Write::Submit(submission) => register::submit(submission, context)?,
        Write::Restart(read) => restart(read, context)?,
        Write::Revert(revert) => revert::revert(revert, context)?,
        Write::Dispatch { parent, request, payload } => {
            dispatch::dispatch(parent, request, payload, context)?
        }
    }))
}

/// What is already promoted is only judged, which lets a pipeline's retry, and a first deploy, pass through.
fn take_over(target: &Target, context: &Context) -> Result<JudgedVersion, Failure> {
    let judged = judged::planned(&context.cluster, target)?;
    let (snapshot, rules) = (judged.watch.snapshot(), context.job.limits.rules());
    let has_canaries = snapshot.deployment_of(&target.job).is_some_and(Deployment::has_unpromoted_canaries)
        || system::holds_canaries(&VersionView::new(target, &rules, snapshot, judged.watch.now()));
    let origin = if has_canaries { VersionOrigin::WithCanaries } else { VersionOrigin::WithoutCanaries };
    context.keeper.take_over(&target.job, context);
    Ok(judged.announce(origin, context.recorder))
}

/// A rollout of the job as Nomad has it, with a new rerun key and nothing else.
fn restart(read: &Job, context: &Context) -> Result<JudgedVersion, Failure> {
    let Context { job, cluster, recorder, .. } = context;
    recorder.check(Step::Register.is(Status::Pending("Nomad to register the job".into())));
    context.require_time("its turn came")?;
    // One key for every attempt, so that an attempt that landed can be told from someone else's.
    let key = rerun::new_key();
    let edit = |copy: &mut _| {
        rerun::set_on_job(copy, &key);
        if job.holds_auto_promote {
            version::set_auto_promote(copy, false);
        }
    };
    context.keeper.open(Some(read), None, context);
    let (reply, replaced) = copy::of_current(read, edit, context)?;
    let judged = judged::registered(cluster, &read.id, &reply, job.limits.checks)?;
    context.keeper.made(&judged.target.job, context);
    let what = format!("v{} is a copy of v{}", judged.target.job.version, replaced.version);
    recorder.check(Step::Register.is(Status::Passed(what)));
    recorder.tell(Fact::Replaced { previous_version: replaced.version, changes: Vec::new() });
    Ok(judged.announce(VersionOrigin::Restarted, recorder))
}
