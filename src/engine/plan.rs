//! What registering a job would change, and whether it would fit. Writes nothing.

use super::cluster::Cluster;
use super::failure::Failure;
use super::findings::FindingCollector;
use super::load::LoadedJob;
use super::register::{self, Submission};
use crate::model::{Code, Ending, Fact, Finding, NextStep, Outcome, Record, Status, Step};
use crate::nomad::model::{Job, Kind, Plan};
use crate::verdict::fit;
use crate::{diagnose, diff};

pub fn run(jobs: &[LoadedJob], shows_diff: bool, cluster: &Cluster) -> Vec<Record> {
    for job in jobs {
        job.recorder.run(|| plan(job, shows_diff, &cluster.for_job(&job.name)));
    }
    jobs.iter().map(|job| job.recorder.record()).collect()
}

fn plan(
    LoadedJob { name, registration, recorder }: &LoadedJob,
    shows_diff: bool,
    cluster: &Cluster,
) -> Result<Ending, Failure> {
    recorder.check(Step::Plan.is(Status::Pending("Nomad to plan the job".into())));
    recorder.tell(Fact::InRegion(cluster.nomad.region().map(Into::into)));
    let submission = Submission::new(registration, cluster)?;
    let plan = submission.plan()?;
    for warning in register::nomad_warnings(&plan.warnings).into_iter().chain(submission.scale_downs()) {
        recorder.found(warning);
    }
    // The tag is part of the stored job, and a jobspec has none. Nomad's diff leaves that out.
    let is_only_untagged =
        plan.diff.is_empty() && submission.current.as_ref().is_some_and(|job| job.version_tag.is_some());
    if is_only_untagged {
        let rerun = if submission.typed().kind().is_batch() { ", and the job runs again" } else { "" };
        let message = format!(
            "the current version has a tag, so a deploy makes a new one though nothing differs{rerun}"
        );
        recorder.found(Finding::warning(Code::VersionTagged, message));
    }
    recorder.tell(Fact::Planned {
        changed: !plan.diff.is_empty() || is_only_untagged,
        check_index: plan.job_modify_index,
        current_version: submission.current.as_ref().map(|current| current.version),
        diff: if shows_diff {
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
    recorder.check(Step::Plan.is(Status::Passed(summary.clone())));

    if runs_when_registered(&job) {
        let mut symptoms = Vec::new();
        for group in fit::misfits(&plan, &job) {
            symptoms.extend(diagnose::shortage_symptoms(group, plan.shortages.get(group), &job));
        }
        if !symptoms.is_empty() {
            let mut findings = FindingCollector::new(&cluster.nomad, Some(&registration.jobspec), 0);
            recorder.tell(Fact::Diagnosed(findings.close(&symptoms, Outcome::Unplaced)));
            recorder.check(Step::Placement.is(Status::Failed(Outcome::Unplaced, "it would not fit".into())));
            return Ok(Ending::new(Outcome::Unplaced, "it would not fit"));
        }
        recorder.check(Step::Placement.is(Status::Passed("it fits".into())));
    } else {
        recorder.check(Step::Placement.is(Status::Skipped("registering it runs nothing".into())));
    }
    recorder.tell(Fact::Resumable(Some(NextStep::Deploy { check_index: plan.job_modify_index })));
    Ok(Ending::new(Outcome::Passed, summary))
}

fn runs_when_registered(job: &Job) -> bool {
    !matches!(job.kind(), Kind::Periodic | Kind::Parameterized)
}

fn summarise(plan: &Plan, job: &Job, exists: bool) -> String {
    let what = match (plan.diff.is_empty(), exists) {
        (true, _) => "no changes",
        (false, false) => "a new job",
        (false, true) => "has changes",
    };
    let mut parts = vec![what.to_owned()];
    // Nomad miscounts what a system job's plan would do.
    if runs_when_registered(job) && !job.kind().runs_on_every_node() {
        parts.extend(diff::describe_actions(plan));
    }
    parts.join("; ")
}
