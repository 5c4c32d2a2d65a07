//! `deploy --plan` applies what was reviewed, or nothing.

use serde_json::{Value, json};

use super::images::Pinning;
use super::load::{self, LoadedJob};
use super::request::Switch;
use super::submission::{Registration, SavedPlan, Submission, keeps_count};
use crate::cluster::Cluster;
use crate::nomad::rerun;
use crate::result::Failure;
use crate::result::{Code, Fingerprint, JobResult, Outcome};
use crate::{digest, words};

const PLAN_AGAIN: &str = "plan again, with the same jobspecs, variables and --preserve flags as the deploy";

pub fn fingerprint(Submission { registration, pinning, current, .. }: &Submission) -> Fingerprint {
    let base = current.as_ref().map(|current| rerun::without_keys(current.specification()));
    let but_counts = |mut base: Value| {
        let written = || registration.job["TaskGroups"].as_array().into_iter().flatten();
        for group in base["TaskGroups"].as_array_mut().into_iter().flatten() {
            if written().any(|one| {
                one["Name"] == group["Name"] && keeps_count(one, registration.options.preserve_counts)
            }) {
                group["Count"] = Value::Null;
            }
        }
        base
    };
    Fingerprint {
        planned: of_inputs(registration, pinning).unwrap_or_else(|| of_job(registration, pinning)),
        base_but_counts: base.clone().map(but_counts).map(digest::of_json),
        base: base.map(digest::of_json),
    }
}

fn of_job(Registration { job, options, .. }: &Registration, pinning: &Pinning) -> String {
    let mut job = job.clone();
    // Whether a pin keeps its tag depends on the token, and the plan may have had another.
    for (image, digest) in &pinning.pins {
        image.pin(&mut job, digest, false);
    }
    digest::of_json(json!([
        rerun::without_keys(job),
        options.preserve_counts == Switch::On,
        options.preserve_resources
    ]))
}

/// For a jobspec that gives another job at each parse, as with `uuidv4()`.
fn of_inputs(Registration { job, jobspec, options, .. }: &Registration, pinning: &Pinning) -> Option<String> {
    let pins: Vec<_> = pinning.pins.iter().map(|(_, digest)| digest).collect();
    let flags = json!([
        job["ConsulNamespace"],
        job["VaultNamespace"],
        options.preserve_counts == Switch::On,
        options.preserve_resources
    ]);
    Some(digest::of_json(json!([jobspec.inputs_digest()?, pins, flags])))
}

/// Gives each job its part of the plan, and returns whether they all are what was planned. One that is
/// not has that as its result.
pub fn attach(plan: &[JobResult], jobs: &mut [LoadedJob], cluster: &Cluster) -> Result<bool, Failure> {
    let mut left_out: Vec<&JobResult> = plan.iter().filter(|one| !one.job.removed).collect();
    let mut all_agree = true;
    for job in jobs {
        let nomad = cluster.for_job(&job.key).nomad;
        let is_this_job = |JobResult { job: planned, .. }: &&JobResult| {
            planned.id.as_ref() == Some(&job.key.id)
                && planned.namespace.as_deref() == Some(nomad.namespace())
                && (planned.fingerprint.is_none() || planned.region.as_deref() == nomad.region())
        };
        let planned = left_out.iter().position(is_this_job).map(|position| left_out.remove(position));
        match part_of_plan(planned, job, nomad.namespace()) {
            Ok(planned) => job.registration.saved = Some(planned),
            Err(failure) => {
                load::refuse(&job.recorder, failure);
                all_agree = false;
            }
        }
    }
    if all_agree && !left_out.is_empty() {
        let names =
            left_out.iter().map(|one| one.job.id.as_deref().unwrap_or("a jobspec that could not be read"));
        return Err(not_as_planned(format!(
            "the plan also has {}, and this deploy does not",
            words::some_of(names, 5)
        )));
    }
    Ok(all_agree)
}

fn part_of_plan(planned: Option<&JobResult>, job: &LoadedJob, namespace: &str) -> Result<SavedPlan, Failure> {
    let id = &job.key.id;
    let Some(JobResult { job: planned, summary }) = planned else {
        return Err(not_as_planned(format!("the plan has no job {id} in namespace {namespace}")));
    };
    let Some(check_index) = planned.check_index else {
        return Err(not_as_planned(format!(
            "the plan ended as {} before it had planned {id}",
            summary.outcome_name()
        )));
    };
    let Some(fingerprint) = planned.fingerprint.clone() else {
        return Err(not_as_planned(format!(
            "the plan has no digest of {id}, so it cannot show what was reviewed"
        )));
    };
    let pinning = Pinning::planned(&job.registration.job, &planned.images);
    let is_planned = fingerprint.planned == of_job(&job.registration, &pinning)
        || of_inputs(&job.registration, &pinning).is_some_and(|digest| digest == fingerprint.planned);
    if !is_planned {
        return Err(not_as_planned(format!("{id} is not the job that was planned")));
    }
    Ok(SavedPlan { check_index, fingerprint, images: planned.images.clone() })
}

fn not_as_planned(message: String) -> Failure {
    Failure::new(Outcome::Invalid, Code::NotAsPlanned, message).hint(PLAN_AGAIN)
}

/// A retried step finds the job as it was planned, or after a rollback as the plan found it.
pub fn require_same_base(planned: &SavedPlan, submission: &Submission) -> Result<(), Failure> {
    if submission.current_index() == planned.check_index {
        return Ok(());
    }
    let Some(current) = submission.current_job() else {
        return Err(
            Failure::superseded("the job was purged or collected after it was planned").hint("plan again")
        );
    };
    let (then, now) = (&planned.fingerprint, fingerprint(submission));
    if then.base == now.base
        || then.base_but_counts == now.base_but_counts
        || submission.is_already_registered
    {
        return Ok(());
    }
    let what =
        if current.stop { "stopped the job".into() } else { format!("registered v{}", current.version) };
    Err(Failure::superseded(format!("someone has {what} since the plan"))
        .hint("plan again, to review what this deploy would undo"))
}
