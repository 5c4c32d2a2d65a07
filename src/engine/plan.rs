//! What registering a job would change, and whether it would fit. Writes nothing.

use super::cluster::Cluster;
use super::failure::Failure;
use super::load::LoadedJob;
use super::recorder::Recorder;
use super::submission::{self, Submission};
use super::{planned, preflight};
use crate::diagnose::PlanWarnings;
use crate::http::SHARED_CONNECTIONS;
use crate::nomad::Nomad;
use crate::nomad::model::{Job, Kind, Plan};
use crate::result::{Code, Ending, Fact, Finding, NextStep, Outcome, Record, Registration, Status, Step};
use crate::verdict::unfinished::{self, Unfinished};
use crate::{diagnose, diff, parallel, watch};

#[derive(Clone, Copy)]
pub struct Options {
    pub shows_diff: bool,
    pub fails_on_changes: bool,
}

pub fn run(jobs: &[LoadedJob], options: Options, cluster: &Cluster) -> Vec<Record> {
    // A preflight may wait for a registry, and no job's wait should come on top of another's.
    let has_preflight = jobs.iter().any(|job| job.registration.options.preflight);
    parallel::map(jobs, if has_preflight { jobs.len() } else { SHARED_CONNECTIONS }, |job| {
        job.recorder.run(|| plan(job, options, &cluster.for_job(&job.name)));
        job.recorder.record()
    })
}

fn plan(
    LoadedJob { name, registration, recorder }: &LoadedJob,
    options: Options,
    cluster: &Cluster,
) -> Result<Ending, Failure> {
    recorder.check(Step::Plan.is(Status::Pending("Nomad to plan the job".into())));
    recorder.tell(Fact::InRegion(cluster.nomad.region().map(Into::into)));
    let submission = Submission::read(registration, &cluster.nomad)?;
    let plan = submission.plan()?;
    for warning in submission::nomad_warnings(&plan.warnings).into_iter().chain(submission.scale_downs()) {
        recorder.found(warning);
    }
    // The tag is part of the stored job, and a jobspec has none. Nomad's diff leaves that out.
    let is_only_untagged =
        plan.diff.is_empty() && submission.current_job().is_some_and(|job| job.version_tag.is_some());
    if is_only_untagged {
        let rerun = if submission.typed().kind().is_batch() { ", and the job runs again" } else { "" };
        let message = format!(
            "the current version has a tag, so a deploy makes a new one though nothing differs{rerun}"
        );
        recorder.found(Finding::warning(Code::VersionTagged, message));
    }
    let changed = !plan.diff.is_empty() || is_only_untagged;
    recorder.tell(Fact::Planned {
        changed,
        fingerprint: planned::fingerprint(&submission),
        check_index: plan.job_modify_index,
        current_version: submission.current_job().map(|current| current.version),
        diff: if options.shows_diff {
            diff::describe_diff(&name.id, &plan.diff, &registration.job)
        } else {
            Vec::new()
        },
    });
    let job = submission.typed();
    let summary = if is_only_untagged {
        "a new version, with no changes".to_owned()
    } else {
        summarise(&plan, &job, submission.current.is_some())
    };
    let mut drift = changed.then(|| format!("Nomad does not have what the jobspec says: {summary}"));
    if let Some(current) = submission.current_job().filter(|job| !changed && job.kind().is_long_lived()) {
        drift = warn_of_unfinished_rollout(current, &cluster.nomad, recorder)?;
    }
    recorder.check(Step::Plan.is(Status::Passed(summary.clone())));

    if changed {
        foresee(&submission, &plan, &cluster.nomad, recorder);
    } else if let Some(warning) = diagnose::nothing_pulled(&submission.job, &job, &registration.jobspec) {
        recorder.found(warning);
    }

    let misfits = submission.misfits(&plan);
    if registration.options.preflight
        && let Err(mut failure) = preflight::run(registration, None, Vec::new(), cluster, recorder)
    {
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
    recorder.tell(Fact::Resumable(Some(NextStep::Deploy { check_index: plan.job_modify_index })));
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
        Some(state @ Unfinished::Failed) => (state, "`deploy --retry-failed` tries it again".to_owned()),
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

fn foresee(submission: &Submission, plan: &Plan, nomad: &Nomad, recorder: &Recorder) {
    let Registration { jobspec, options, .. } = submission.registration;
    let foresight = PlanWarnings { whole: &submission.job, job: &submission.typed(), plan, jobspec };
    // Nomad may refuse the larger job for reasons of its own, which say nothing against the real one.
    let larger = foresight
        .with_canaries_placed()
        .and_then(|job| nomad.for_evidence().plan(&job, options.policy_override).ok());
    for warning in foresight.warnings(larger.as_ref()) {
        recorder.found(warning);
    }
}

fn summarise(plan: &Plan, job: &Job, exists: bool) -> String {
    let what = match (plan.diff.is_empty(), exists) {
        (true, _) => "no changes",
        (false, false) => "a new job",
        (false, true) => "has changes",
    };
    let mut parts = vec![what.to_owned()];
    match job.kind() {
        Kind::Batch | Kind::Sysbatch => parts.push(whether_it_runs(plan, job, exists).to_owned()),
        // Nomad miscounts what a system job's plan would do.
        Kind::System | Kind::Periodic | Kind::Parameterized => {}
        Kind::Service | Kind::Other => parts.extend(diff::describe_actions(plan)),
    }
    parts.join("; ")
}

/// Nomad's counts for a batch job include its old runs.
fn whether_it_runs(plan: &Plan, job: &Job, exists: bool) -> &'static str {
    let places =
        plan.annotations.updates.values().any(|updates| updates.place + updates.destructive_update > 0);
    match (exists, plan.diff.is_empty()) {
        (false, _) => "will run, even if it ran before and Nomad has collected it",
        (true, true) => "will not run again",
        (true, false) if job.kind() == Kind::Sysbatch && !places => "will not run again",
        (true, false) => "will run",
    }
}
