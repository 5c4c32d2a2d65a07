//! `deploy --plan` applies what was reviewed, or nothing.

use serde_json::{Value, json};

use super::load::{self, LoadedJob};
use super::submission::{Registration, SavedPlan, Submission};
use crate::cluster::Cluster;
use crate::nomad::version::without_rerun_key;
use crate::nomad::{images, same};
use crate::result::Failure;
use crate::result::{Code, Fingerprint, JobFacts, JobResult, Outcome};
use crate::words;

const PLAN_AGAIN: &str = "plan again, with the same jobspecs, variables and --preserve flags as the deploy";

pub fn fingerprint(submission: &Submission) -> Fingerprint {
    let base = submission.current.as_ref().map(|current| digest(without_rerun_key(current.specification())));
    Fingerprint { planned: of_registration(&submission.registration), base }
}

fn of_registration(Registration { job, options, .. }: &Registration) -> String {
    // Whether a pin keeps its tag depends on the token, and the plan may have had another.
    let job = if options.pin_images { images::without_idle_tags(job.clone()) } else { job.clone() };
    digest(json!([without_rerun_key(job), options.preserve_counts, options.preserve_resources]))
}

fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    same::hex_digest(&value.to_string())
}

/// Gives each job its part of the plan, and returns whether they all are what was planned. One that is
/// not has that as its result.
pub fn attach(plan: &[JobResult], jobs: &mut [LoadedJob], cluster: &Cluster) -> Result<bool, Failure> {
    let mut left_out: Vec<&JobResult> = plan.iter().collect();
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
    if fingerprint.planned != of_registration(&job.registration) {
        let failure = not_as_planned(format!("{id} is not the job that was planned"));
        return Err(match image_hint(planned, job) {
            Some(hint) => failure.hint(hint),
            None => failure,
        });
    }
    Ok(SavedPlan { check_index, fingerprint })
}

fn image_hint(planned: &JobFacts, job: &LoadedJob) -> Option<String> {
    let pinned = job.recorder.job().images;
    if planned.images.is_empty() != pinned.is_empty() {
        return Some("give --pin-images to both the plan and the deploy, or to neither".into());
    }
    pinned.iter().find_map(|now| {
        let then = planned.images.iter().find(|then| then.image == now.image)?;
        (then.digest != now.digest).then(|| {
            format!(
                "{} has had a new push since the plan, from {} to {}: plan again",
                now.image, then.digest, now.digest
            )
        })
    })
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
    if planned.fingerprint.base == fingerprint(submission).base || submission.is_already_registered {
        return Ok(());
    }
    let what =
        if current.stop { "stopped the job".into() } else { format!("registered v{}", current.version) };
    Err(Failure::superseded(format!("someone has {what} since the plan"))
        .hint("plan again, to review what this deploy would undo"))
}
