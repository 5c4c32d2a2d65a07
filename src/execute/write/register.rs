//! Giving Nomad a jobspec's job: a register, an evaluation, or nothing at all.

use crate::execute::context::Context;
use crate::execute::old_version;
use crate::nomad::model::Job;
use crate::nomad::{self, RegisterRequest, same};
use crate::plan::{self, Needed, Submission};
use crate::record::Entry;
use crate::result::{Code, Fact, Failure, Finding, Sent, Status, Step, VersionOrigin, WriteKind};
use crate::verdict::Target;
use crate::watch::{JudgedVersion, judged};
use crate::{diagnose, diff};

/// An autoscaler can get in between the plan and the write.
const MAX_ATTEMPTS: usize = 3;

pub fn submit(planned: &Submission, context: &Context) -> Result<JudgedVersion, Failure> {
    context.recorder.check(Step::Register.is(Status::Pending("Nomad to register the job".into())));
    let mut replanned = None;
    for _ in 0..MAX_ATTEMPTS {
        let submission = replanned.as_ref().unwrap_or(planned);
        context.require_time("the job was registered")?;
        let judged = match submission.needed {
            Needed::Register { retried } => register(submission, retried, context)?,
            Needed::Nothing | Needed::Evaluation => keep(submission, context)?,
        };
        if let Some(judged) = judged {
            return Ok(judged);
        }
        replanned = Some(plan::replan(
            submission,
            context.job.holds_auto_promote,
            &context.job.limits,
            &context.cluster,
        )?);
    }
    Err(Failure::superseded("someone else keeps changing the job"))
}

/// `None` if the job is no longer as the plan read it.
fn keep(submission: &Submission, context: &Context) -> Result<Option<JudgedVersion>, Failure> {
    let Some(read) = submission.current_job() else { return Ok(None) };
    let Some(mut judged) = judged::if_current(&context.cluster, read)? else { return Ok(None) };
    if submission.needed == Needed::Evaluation {
        let seen_until = judged.watch.snapshot().latest_index();
        judged.target.evaluation_index = context.write(WriteKind::Evaluate, |permit| {
            context.cluster.nomad.evaluate(permit, &read.id, seen_until)
        })?;
        judged.watch.refresh()?;
    }
    context.keeper.take_over(&judged.target.job, context);
    Ok(Some(match context.job.resumed_entry() {
        Some(entry) => resumed(judged, entry, context),
        None => unchanged(judged, &submission.plan.warnings, submission, context),
    }))
}

/// The version that an earlier try at this release made, if that is still the job. It writes nothing.
pub fn take_up(context: &Context) -> Option<JudgedVersion> {
    let (entry, read) = (context.job.resumed_entry()?, context.job.submission()?.current_job()?);
    let judged = judged::if_current(&context.cluster, read).ok()??;
    context.keeper.take_over(&judged.target.job, context);
    Some(resumed(judged, entry, context))
}

fn resumed(
    judged: JudgedVersion,
    entry: &Entry,
    Context { cluster, recorder, .. }: &Context,
) -> JudgedVersion {
    let job = judged.target.job.clone();
    let first = Job {
        version: entry.version.unwrap_or(job.version),
        job_modify_index: entry.modify_index.unwrap_or(job.job_modify_index),
        ..job.clone()
    };
    let mut judged = JudgedVersion { target: Target { job: first.clone(), ..judged.target }, ..judged }
        .announce(VersionOrigin::Resumed, recorder);
    if first.version != job.version {
        recorder.tell(Fact::Judging((&job).into(), VersionOrigin::SameRelease));
    }
    judged.target.job = job;
    recorder.check(
        Step::Register.is(Status::Passed(format!("v{} was registered by an earlier run", first.version))),
    );
    let whose = entry.origin.words().map(|words| format!(" ({words})")).unwrap_or_default();
    recorder.note(Finding::notice(
        Code::Resumed,
        format!("an earlier run{whose} registered v{}, and did not finish", first.version),
    ));
    if let Some(replaced) = entry.replaced {
        old_version::tell(&first, replaced, &cluster.nomad, recorder);
    }
    judged
}

/// `None` if the job is no longer as the plan read it.
fn register(
    submission: &Submission,
    retried: Option<u64>,
    context: &Context,
) -> Result<Option<JudgedVersion>, Failure> {
    let Context { job, cluster, recorder, .. } = context;
    let (nomad, options, previous_index) =
        (&cluster.nomad, submission.registration.options, submission.current_index());
    // Nomad cannot make the register of a multiregion job conditional.
    if !submission.job["Multiregion"].is_null()
        && nomad.job(submission.id())?.map_or(0, |now| now.job_modify_index) != previous_index
    {
        return Ok(None);
    }
    let request = RegisterRequest {
        job: &submission.job,
        submission: submission.source(),
        eval_priority: options.eval_priority,
        policy_override: options.policy_override,
        previous: submission.current_job(),
    };
    let sent = Sent { after_index: previous_index, changes: same::digest(&submission.plan.diff) };
    context.keeper.open(submission.current_job(), Some(sent.clone()), context);
    recorder.tell(Fact::Registering(sent));
    let reply = match context.write(WriteKind::Register, |permit| nomad.register(permit, &request)) {
        Err(error) if nomad::error::is_index_conflict(&error) => return Ok(None),
        reply => reply.map_err(|error| submission.refusal(error))?,
    };
    let warnings = reply.warnings.as_deref().unwrap_or_default();
    let judged = judged::registered(cluster, submission.id(), &reply, job.limits.checks)?;
    if judged.target.job.job_modify_index == previous_index {
        return Ok(Some(unchanged(judged, warnings, submission, context)));
    }
    context.keeper.made(&judged.target.job, context);
    let retry = retried.map(|version| {
        Finding::notice(Code::Retried, format!("v{version} had failed, so it is tried again"))
    });
    for finding in retry.into_iter().chain(submission.count_findings()).chain(plan::nomad_warnings(warnings))
    {
        recorder.found(finding);
    }
    recorder
        .check(Step::Register.is(Status::Passed(format!("v{} is registered", judged.target.job.version))));
    if let Some(previous) = submission.current_job() {
        recorder.tell(Fact::Replaced {
            previous_version: previous.version,
            changes: diff::describe_changes(&submission.diff),
        });
    }
    Ok(Some(judged.announce(VersionOrigin::Registered, recorder)))
}

fn unchanged(
    judged: JudgedVersion,
    warnings: &str,
    submission: &Submission,
    Context { recorder, .. }: &Context,
) -> JudgedVersion {
    let judged = judged.announce(VersionOrigin::Unchanged, recorder);
    let job = &judged.target.job;
    recorder.check(Step::Register.is(Status::Passed(format!("v{} is unchanged", job.version))));
    let stale_image = diagnose::nothing_pulled(&submission.job, job, &submission.registration.jobspec);
    for warning in plan::nomad_warnings(warnings).into_iter().chain(stale_image) {
        recorder.found(warning);
    }
    judged
}
