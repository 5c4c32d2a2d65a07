//! Showing a plan and carrying out none of it: `plan`, and `--dry-run`.

use super::job::{PlannedJob, Write};
use super::request::Request;
use super::submission::{self, Registration, Submission};
use super::{preflight, saved};
use crate::cluster::Cluster;
use crate::diagnose::PlanWarnings;
use crate::nomad::Nomad;
use crate::nomad::model::{Job, Kind};
use crate::result::{
    Code, Ending, Fact, Failure, Finding, Fingerprint, NextStep, Outcome, Recorder, Status, Step,
};
use crate::verdict::unfinished::{self, Unfinished};
use crate::{diagnose, diff, parallel, watch};

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub shows_diff: bool,
    pub shows_values: bool,
    pub fails_on_changes: bool,
}

/// What else the plan is of.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    OneJob,
    SeveralJobs,
    /// Its record tells which batch jobs have run.
    Project,
}

pub fn run(jobs: &[PlannedJob], request: &Request, options: Options, cluster: &Cluster) {
    let scope = match (&request.project, jobs) {
        (Some(_), _) => Scope::Project,
        (None, [_]) => Scope::OneJob,
        (None, _) => Scope::SeveralJobs,
    };
    parallel::map_all(jobs, |job| {
        job.recorder.run(|| match &job.write {
            _ if job.recorder.job().removed => removal(job, options),
            Write::Submit(submission) => {
                review(submission, options, scope, &cluster.for_job(&job.key), &job.recorder)
            }
            Write::Leave => Ok(Ending::new(Outcome::Passed, &job.description)),
            _ => Ok(Ending::new(Outcome::Passed, format!("dry run: would {}", job.description))),
        })
    });
}

fn removal(job: &PlannedJob, options: Options) -> Result<Ending, Failure> {
    job.recorder.tell(Fact::Planned {
        changed: true,
        check_index: 0,
        fingerprint: Fingerprint::default(),
        current_version: None,
        diff: Vec::new(),
    });
    let what = "it is no longer in the repository";
    if options.fails_on_changes {
        job.recorder.check(Step::Drift.is(Status::failed(what)));
        return Err(Failure::new(Outcome::Failed, Code::Drift, format!("{} is to stop: {what}", job.key.id)));
    }
    Ok(Ending::new(Outcome::Passed, format!("to stop: {what}")))
}

/// What registering the job would change, and whether it would fit.
fn review(
    submission: &Submission,
    options: Options,
    scope: Scope,
    cluster: &Cluster,
    recorder: &Recorder,
) -> Result<Ending, Failure> {
    let Submission { registration, plan, .. } = submission;
    if let Some(error) = &submission.no_plan {
        recorder.check(Step::Plan.is(Status::Pending("Nomad to plan the job".into())));
        return Err(submission
            .refusal(error.clone())
            .hint("Nomad plans only with an ACL token, or with none"));
    }
    for warning in submission::nomad_warnings(&plan.warnings).into_iter().chain(submission.count_findings()) {
        recorder.found(warning);
    }
    let changed = !submission.is_already_registered;
    recorder.tell(Fact::Planned {
        changed,
        fingerprint: saved::fingerprint(submission),
        check_index: plan.job_modify_index,
        current_version: submission.current_job().map(|current| current.version),
        diff: if options.shows_diff && changed {
            let spelling = registration.jobspec.spelling();
            let may_show = |text: &str| options.shows_values || spelling.has(text);
            diff::describe_diff(submission.id(), &submission.diff, &submission.job, &may_show)
        } else {
            Vec::new()
        },
    });
    let job = submission.typed();
    let actions = actions(submission, scope);
    let what = recorder.job().plan_finding();
    let summary = actions.iter().fold(what.to_owned(), |what, actions| format!("{what}; {actions}"));
    recorder.tell(Fact::WouldDo(actions.map(Into::into)));
    let mut drift = changed.then(|| format!("Nomad does not have what the jobspec says: {summary}"));
    if let Some(current) = submission.current_job().filter(|job| !changed && job.kind().is_long_lived()) {
        drift = warn_of_unfinished_rollout(current, &cluster.nomad, recorder)?;
    }
    recorder.check(Step::Plan.is(Status::Passed(summary.clone())));

    if changed {
        foresee(submission, &cluster.nomad, recorder);
    } else if let Some(warning) = diagnose::nothing_pulled(&submission.job, &job, &registration.jobspec) {
        recorder.found(warning);
    }

    let misfits = submission.misfits(&cluster.nomad);
    if let Err(mut failure) = preflight::run(submission, None, false, cluster, recorder) {
        failure.findings.extend(misfits);
        return Err(failure);
    }
    if !misfits.is_empty() {
        for finding in misfits {
            recorder.note(finding);
        }
        recorder.check(Step::Placement.is(Status::Failed(Outcome::Unplaced, "it would not fit".into())));
        return Ok(Ending::new(Outcome::Unplaced, "it would not fit"));
    }
    recorder.check(Step::Placement.is(if job.kind().has_children() {
        Status::Skipped("registering it runs nothing".into())
    } else {
        Status::Passed("it fits".into())
    }));
    recorder.tell(Fact::Resumable(
        (scope == Scope::OneJob).then_some(NextStep::Deploy { check_index: plan.job_modify_index }),
    ));
    match drift {
        Some(drift) if options.fails_on_changes => {
            recorder.check(Step::Drift.is(Status::failed(&drift)));
            return Err(Failure::new(Outcome::Failed, Code::Drift, drift));
        }
        None if options.fails_on_changes => recorder.check(Step::Drift.is(Status::Passed("none".into()))),
        _ => {}
    }
    Ok(Ending::new(Outcome::Passed, summary))
}

/// Nomad plans against the version that is registered, which need not be the one that runs.
fn warn_of_unfinished_rollout(
    current: &Job,
    nomad: &Nomad,
    recorder: &Recorder,
) -> Result<Option<String>, Failure> {
    let snapshot = watch::read_without_checks(nomad, &current.id)?;
    let (state, hint) = match unfinished::rollout(current, current, &snapshot) {
        Some(state @ Unfinished::Failed) => (state, "`deploy` tries it again".to_owned()),
        Some(state @ Unfinished::Held) => (state, format!("`{}` goes on", NextStep::Promote(current.into()))),
        Some(Unfinished::UnderWay) | None => return Ok(None),
    };
    let message = format!(
        "no changes from v{}, but its rollout {}: {}",
        current.version,
        state.words(),
        diagnose::running_versions(&snapshot)
    );
    recorder.found(Finding::warning(Code::RolloutUnfinished, &message).hint(hint));
    Ok(Some(message))
}

fn foresee(submission: &Submission, nomad: &Nomad, recorder: &Recorder) {
    let Registration { jobspec, options, .. } = &submission.registration;
    let warnings = PlanWarnings {
        whole: &submission.job,
        job: &submission.typed(),
        plan: &submission.plan,
        jobspec: Some(jobspec),
    };
    // Nomad may refuse the larger job for reasons of its own, which say nothing against the real one.
    let larger = warnings
        .with_canaries_placed()
        .and_then(|job| nomad.for_evidence().plan(&job, options.policy_override).ok());
    for warning in warnings.warnings(larger.as_ref()) {
        recorder.found(warning);
    }
}

fn actions(submission: &Submission, scope: Scope) -> Option<String> {
    match submission.typed().kind() {
        Kind::Batch | Kind::Sysbatch => Some(whether_it_runs(submission, scope).to_owned()),
        // Nomad miscounts what a system job's plan would do.
        Kind::System | Kind::Periodic | Kind::Parameterized => None,
        Kind::Service | Kind::Other => {
            Some(diff::describe_actions(&submission.plan).join("; ")).filter(|all| !all.is_empty())
        }
    }
}

/// Nomad's counts for a batch job include its old runs.
fn whether_it_runs(submission: &Submission, scope: Scope) -> &'static str {
    let (plan, job) = (&submission.plan, submission.typed());
    let places =
        plan.annotations.updates.values().any(|updates| updates.place + updates.destructive_update > 0);
    match (submission.current.is_some(), submission.is_already_registered) {
        (false, _) if scope == Scope::Project => "will run",
        (false, _) => "will run, even if it ran before and Nomad has collected it",
        (true, true) if submission.registers() => "will run again, since it failed",
        (true, true) => "will not run again",
        (true, false) if job.kind() == Kind::Sysbatch && !places => "will not run again",
        (true, false) => "will run",
    }
}
