//! Settling which job version a verdict is about.

use crate::commands::failure::Failure;
use crate::nomad::model::Job;
use crate::nomad::{Nomad, Registered};
use crate::report::{Events, JobFacts, Record, Subject};
use crate::text::Line;
use crate::verdict::Target;
use crate::watch::{JobSource, Watch};

pub struct Pinned {
    pub target: Target,
    pub watch: Watch<JobSource>,
}

/// The version that a register or a revert made or left.
pub fn registered(nomad: &Nomad, id: &str, reply: &Registered) -> Result<Pinned, Failure> {
    if reply.overtaken {
        return Err(Failure::superseded(
            "Nomad's reply was lost, and someone else has changed the job since",
        ));
    }
    nomad.let_scheduler_run(reply);
    let watch = Watch::start(nomad, JobSource::new(id))?;
    let is_ours = |job: &Job| job.job_modify_index <= reply.job_modify_index;
    let job = match watch.snapshot().job.clone() {
        Some(current) if is_ours(&current) => current,
        None => return Err(Failure::superseded("the job was purged")),
        Some(current) => {
            let ours = nomad.versions(id)?.into_iter().find(is_ours);
            ours.ok_or_else(|| Failure::superseded(format!("v{} has replaced it", current.version)))?
        }
    };
    let evaluation_index = reply.eval_create_index.max(job.job_modify_index);
    Ok(Pinned {
        target: Target { job, evaluation_index, arrival_index: reply.job_modify_index.max(evaluation_index) },
        watch,
    })
}

/// A version that someone else made: the last that was submitted, unless one is named.
pub fn existing(nomad: &Nomad, id: &str, version: Option<u64>) -> Result<Pinned, Failure> {
    let watch = Watch::start(nomad, JobSource::new(id))?;
    let current = watch.snapshot().job.clone().ok_or_else(|| no_such_job(nomad, id))?;
    // An auto-revert is Nomad's answer to a failed version, and nobody's submission.
    let previous = current.version.checked_sub(1).map(|version| Job { version, ..current.clone() });
    let reverted =
        previous.filter(|job| watch.snapshot().deployment_of(job).is_some_and(|d| d.reverted_to().is_some()));
    let job = match version.or(reverted.map(|job| job.version)).filter(|&version| version != current.version)
    {
        None => current,
        Some(version) if version > current.version => {
            return Err(Failure::not_found(format!(
                "there is no v{version}; the latest is v{}",
                current.version
            )));
        }
        Some(version) => {
            let named = nomad.versions(id)?.into_iter().find(|job| job.version == version);
            named
                .ok_or_else(|| Failure::superseded(format!("v{} has replaced v{version}", current.version)))?
        }
    };
    let arrival_index = watch.snapshot().latest_index();
    Ok(Pinned { target: Target { evaluation_index: job.job_modify_index, job, arrival_index }, watch })
}

pub fn no_such_job(nomad: &Nomad, id: &str) -> Failure {
    Failure::not_found(format!("there is no job \"{id}\" in namespace \"{}\"", nomad.namespace()))
        .hint("give the job's whole ID, and check --namespace")
}

/// The record of a job that is known by its ID.
pub fn open_record(nomad: &Nomad, id: &str, events: &Events) -> Record {
    let job =
        JobFacts { id: Some(id.into()), namespace: Some(nomad.namespace().into()), ..JobFacts::default() };
    Record::new(events, Subject { job: Some(job), ..Subject::named(id) })
}

/// Puts the version in the record, with the command that would pick it up again.
pub fn announce(record: &mut Record, pinned: &Pinned, what: &str) {
    let job = &pinned.target.job;
    record.update(|subject| {
        subject.now = Some(crate::diagnose::what_runs(pinned.watch.snapshot()).into());
        subject.title = format!("{} v{}", job.id, job.version).into();
        subject.resume = Some(command("wait", job));
    });
    record.update_job(|facts| {
        (facts.id, facts.namespace) = (Some(Line::from(&job.id)), Some(Line::from(&job.namespace)));
        (facts.kind, facts.version) = (Some(Line::from(&job.scheduler)), Some(job.version));
    });
    record.say(format!("{what} ({}, namespace {})", job.scheduler, job.namespace));
}

pub fn command(verb: &str, job: &Job) -> Line {
    let quoted = |word: &str| match word.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    let scope = if job.namespace == "default" {
        String::new()
    } else {
        format!(" --namespace {}", quoted(&job.namespace))
    };
    format!("nomad-gate {verb} {} --job-version {}{scope}", quoted(&job.id), job.version).into()
}
