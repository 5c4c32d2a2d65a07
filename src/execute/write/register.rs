//! `Change::Register`: sends a jobspec's job, unless that would do harm.

use crate::cluster::Cluster;
use crate::result::Failure;
use super::pin::{self, Pinned};
use crate::result::Recorder;
use super::submission::{self, Submission};
use super::{changes, planned};
use crate::diagnose;
use crate::nomad::model::{Job, Kind};
use crate::nomad::{self, RegisterRequest, Registered, version};
use crate::result::{Code, Finding, Limits, Outcome, Registration, Status, Step, VersionOrigin, Write};
use crate::verdict::unfinished::{self, Unfinished};
use crate::verdict::{self, Rules, VersionView, system};

/// With a plan, a job that keeps changing under us is given up on.
const MAX_ATTEMPTS: usize = 3;

/// The first attempt takes the job to be as it was at the start of the run, and is conditional on that.
/// This saves a read, and shows whether someone else has been at the job.
pub fn register(
    registration: &Registration,
    cluster: &Cluster,
    limits: &Limits,
    recorder: &Recorder,
) -> Result<JudgedVersion, Failure> {
    let nomad = &cluster.nomad;
    let mut submission = match &registration.at_start {
        // The regions of a multiregion job each have an index of their own.
        Some(at_start) if registration.job["Multiregion"].is_null() => {
            Submission::over(at_start.clone(), registration, nomad)
        }
        _ => Submission::read(registration, nomad)?,
    };
    let mut is_conditional = registration.job["Multiregion"].is_null() || registration.planned.is_some();
    let mut has_twin = false;
    for _ in 0..MAX_ATTEMPTS {
        if limits.deadline.has_passed() {
            return Err(Failure::too_late("the job was registered"));
        }
        if let Some(pinned) = attempt(&mut submission, is_conditional, has_twin, cluster, limits, recorder)? {
            return Ok(pinned);
        }
        submission = Submission::read(registration, nomad)?;
        has_twin = is_already_there(&submission)?;
        match &registration.planned {
            Some(planned) => planned::require_same_base(planned, &submission)?,
            None if has_twin => is_conditional = false,
            None => {
                recorder.found(changed_by_others(submission.current_job()));
                is_conditional = false;
            }
        }
    }
    Err(Failure::superseded("someone else keeps changing the job"))
}

/// As when a second pipeline has just sent the same jobspec.
fn is_already_there(submission: &Submission) -> Result<bool, Failure> {
    let is_possible = !submission.registration.options.rerun && submission.current_job().is_some();
    Ok(is_possible && submission.plan()?.diff.is_empty())
}

fn changed_by_others(now: Option<&Job>) -> Finding {
    let message = match now {
        Some(job) => {
            format!("someone else made v{} after this run began, and this run deploys over it", job.version)
        }
        None => "the job was purged or collected after this run began, and this run makes it anew".into(),
    };
    Finding::warning(Code::ChangedByOthers, message).hint("`deploy --plan` ends as superseded instead")
}

/// `None` if the job is not as `submission` has it.
fn attempt(
    submission: &mut Submission,
    is_conditional: bool,
    has_twin: bool,
    cluster: &Cluster,
    limits: &Limits,
    recorder: &Recorder,
) -> Result<Option<JudgedVersion>, Failure> {
    let options = submission.registration.options;
    let previous_index = submission.current_index();
    let mut retried = None;
    if options.rerun {
        version::set_rerun_key(&mut submission.job, version::new_rerun_key());
    } else if let Some(pinned) = as_it_stands(submission, has_twin, cluster)? {
        let rules = Rules::from(limits);
        let view = VersionView::new(&pinned.target, &rules, pinned.watch.snapshot(), pinned.watch.now());
        let version = view.job.version;
        let is_retry = options.retry_failed && has_failed(&view);
        // Any register makes an evaluation, and with no deployment to hold a system job back, each one
        // puts it on another batch of nodes. It is judged as it stands, so that a retry cannot spread it.
        let would_spread = view.job.kind() == Kind::System && system::would_spread(&view);
        let reason_to_leave_it = if would_spread {
            Some("registering it would move it on to more nodes")
        } else if could_run_again(submission, &view) {
            Some("registering it could run it again")
        } else {
            has_twin.then_some("someone else has just registered it")
        };
        if (is_retry || reason_to_leave_it.is_some()) && (has_twin || submission.plan()?.diff.is_empty()) {
            if let Some(reason) = reason_to_leave_it.filter(|_| !is_retry) {
                let unchanged = format!("v{version} is unchanged, and {reason}");
                recorder.check(Step::Register.is(Status::Passed(unchanged)));
                let pinned = pinned.announce(VersionOrigin::Unchanged, recorder);
                warn_of_mutable_images(submission, &pinned.target.job, recorder);
                return Ok(Some(pinned));
            }
            version::set_rerun_key(&mut submission.job, version::new_rerun_key());
            retried = Some(version);
        }
    }
    let request = RegisterRequest {
        job: &submission.job,
        submission: submission.registration.jobspec.submission(options.submit_variables),
        check_index: options.check_index.or(is_conditional.then_some(previous_index)),
        eval_priority: options.eval_priority,
        policy_override: options.policy_override,
        preserve_counts: options.preserve_counts,
        previous_index,
    };
    let reply = match recorder.write(Write::Register, || cluster.nomad.register(&request)) {
        Err(error) if nomad::error::is_index_conflict(&error) && options.check_index.is_some() => {
            return Err(Failure::superseded(format!("the job has changed since it was planned: {error}")));
        }
        Err(error) if nomad::error::is_index_conflict(&error) => return Ok(None),
        reply => reply.map_err(|error| submission.refusal(error))?,
    };
    if let Some(version) = retried {
        recorder
            .found(Finding::notice(Code::Retried, format!("v{version} had failed, so it is tried again")));
    }
    pin_registered(submission, &reply, cluster, limits, recorder).map(Some)
}

/// The current version and its state, where that bears on what is sent.
fn as_it_stands(
    submission: &Submission,
    has_twin: bool,
    cluster: &Cluster,
) -> Result<Option<JudgedVersion>, Failure> {
    let options = submission.registration.options;
    let Some(current) = submission.current_job() else { return Ok(None) };
    let is_refused = options.check_index.is_some_and(|index| index != current.job_modify_index);
    let is_planned_batch = submission.registration.planned.is_some() && current.kind() == Kind::Batch;
    let is_needed = has_twin || options.retry_failed || is_planned_batch || current.kind() == Kind::System;
    if current.stop || is_refused || !is_needed {
        return Ok(None);
    }
    pin::if_current(cluster, current)
}

/// Nomad stores the registering token in the job. With another one, as each login gives, the same job is
/// a new version, and a batch job runs again. `--retry-failed` and `--plan` both promise that it will not.
fn could_run_again(submission: &Submission, view: &VersionView) -> bool {
    let token = submission.current.as_ref().and_then(|current| current.whole["NomadTokenID"].as_str());
    view.job.kind() == Kind::Batch
        && token.is_some_and(|token| !token.is_empty())
        && view.snapshot.allocations.iter().any(|allocation| allocation.job_version == view.job.version)
        && !has_failed(view)
}

fn has_failed(view: &VersionView) -> bool {
    let outcome = verdict::judge(view).verdict.outcome();
    // A system rollout that has only stalled is carried on as it is.
    let has_failed_rollout = view.deployment.is_some() || view.job.kind() != Kind::System;
    outcome == Some(Outcome::Failed)
        || (has_failed_rollout
            && !outcome.is_some_and(Outcome::is_pass)
            && unfinished::rollout(view.job, view.job, view.snapshot) == Some(Unfinished::Failed))
}

fn pin_registered(
    submission: &Submission,
    reply: &Registered,
    cluster: &Cluster,
    limits: &Limits,
    recorder: &Recorder,
) -> Result<JudgedVersion, Failure> {
    let nomad = &cluster.nomad;
    let warnings = submission::nomad_warnings(reply.warnings.as_deref().unwrap_or_default());
    for warning in submission.scale_downs().into_iter().chain(warnings) {
        recorder.found(warning);
    }
    let id = submission.job["ID"].as_str().unwrap_or_default();
    let pinned = pin::registered(cluster, id, reply, limits)?;
    let job = &pinned.target.job;
    let (arrival, what) = if job.job_modify_index == submission.current_index() {
        (VersionOrigin::Unchanged, "unchanged")
    } else {
        (VersionOrigin::Registered, "registered")
    };
    recorder.check(Step::Register.is(Status::Passed(format!("v{} is {what}", job.version))));
    let pinned = pinned.announce(arrival, recorder);
    if let (VersionOrigin::Registered, Some(previous)) = (arrival, submission.current_job()) {
        changes::tell(&pinned.target.job, previous.version, nomad, recorder);
    }
    if arrival == VersionOrigin::Unchanged {
        warn_of_mutable_images(submission, &pinned.target.job, recorder);
    }
    Ok(pinned)
}

fn warn_of_mutable_images(submission: &Submission, job: &Job, recorder: &Recorder) {
    if let Some(warning) = diagnose::nothing_pulled(&submission.job, job, &submission.registration.jobspec) {
        recorder.found(warning);
    }
}
