//! Settling which job version a verdict is about.

use super::failure::Failure;
use super::recorder::Recorder;
use crate::diagnose;
use crate::model::{Arrival, Fact};
use crate::nomad::model::{Deployment, Job};
use crate::nomad::{Nomad, Registered};
use crate::verdict::{Snapshot, Target};
use crate::watch::{JobSource, Watch};

pub struct Pinned {
    pub target: Target,
    pub watch: Watch<JobSource>,
}

impl Pinned {
    pub fn announce(self, arrival: Arrival, recorder: &Recorder) -> Self {
        recorder.tell(Fact::Observed(diagnose::what_runs(self.watch.snapshot())));
        recorder.tell(Fact::Pinned((&self.target.job).into(), arrival));
        self
    }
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
    let arrival_index = reply.job_modify_index.max(evaluation_index);
    Ok(Pinned { target: Target { job, evaluation_index, arrival_index }, watch })
}

/// A version that someone else made: the last that was submitted, unless one is named.
pub fn existing(nomad: &Nomad, id: &str, version: Option<u64>) -> Result<Pinned, Failure> {
    let watch = Watch::start(nomad, JobSource::new(id))?;
    let current = watch.snapshot().job.clone().ok_or_else(|| no_such_job(nomad, id))?;
    let version = version.unwrap_or_else(|| last_submitted(&current, watch.snapshot()));
    if version > current.version {
        return Err(Failure::not_found(format!(
            "there is no v{version}; the latest is v{}",
            current.version
        )));
    }
    let job = if version == current.version {
        current
    } else {
        let named = nomad.versions(id)?.into_iter().find(|job| job.version == version);
        named.ok_or_else(|| Failure::superseded(format!("v{} has replaced v{version}", current.version)))?
    };
    let arrival_index = watch.snapshot().latest_index();
    Ok(Pinned { target: Target { evaluation_index: job.job_modify_index, job, arrival_index }, watch })
}

/// An auto-revert is Nomad's answer to a failed version, and nobody's submission.
fn last_submitted(current: &Job, snapshot: &Snapshot) -> u64 {
    let Some(version) = current.version.checked_sub(1) else { return current.version };
    let previous = Job { version, ..current.clone() };
    let was_reverted = snapshot.deployment_of(&previous).and_then(Deployment::reverted_to).is_some();
    if was_reverted { version } else { current.version }
}

pub fn no_such_job(nomad: &Nomad, id: &str) -> Failure {
    Failure::not_found(format!("there is no job \"{id}\" in namespace \"{}\"", nomad.namespace()))
        .hint("give the job's whole ID, and check --namespace")
}
