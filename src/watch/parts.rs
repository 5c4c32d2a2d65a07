//! The four reads that make up a job's state, safe to judge together.
//!
//! Causes are read before their effects. So if the evaluation is complete, its deployment is in the list;
//! if the job is dead or the deployment over, the allocations are final.

use serde::de::DeserializeOwned;

use crate::http::{Error, ErrorKind, Result};
use crate::nomad::model::{Allocation, Deployment, Evaluation, Job, List};
use crate::nomad::{Indexed, Nomad, Query};
use crate::secrets;

pub struct Parts {
    pub evaluations: Indexed<Vec<Evaluation>>,
    pub job: Indexed<Option<Job>>,
    /// `None` for a kind of job that has none.
    pub deployments: Option<Indexed<Vec<Deployment>>>,
    pub allocations: Indexed<Vec<Allocation>>,
}

pub fn read(nomad: &Nomad, id: &str) -> Result<Parts> {
    let evaluations = list(nomad, Query::evaluations(id))?;
    let job = nomad.read(&Query::job(id))?;
    job.value.iter().for_each(note_secrets);
    let has_deployments = job.value.as_ref().is_some_and(|job| job.kind().is_long_lived());
    let deployments = has_deployments.then(|| list(nomad, Query::deployments(id))).transpose()?;
    let allocations = list(nomad, Query::allocations(id))?;
    Ok(Parts { evaluations, job, deployments, allocations })
}

impl Parts {
    pub fn bytes(&self) -> u64 {
        let deployments = self.deployments.as_ref().map_or(0, |list| list.bytes);
        self.evaluations.bytes + self.job.bytes + deployments + self.allocations.bytes
    }
}

/// A job is read before any of its logs.
fn note_secrets(job: &Job) {
    let tasks = job.groups.iter().flat_map(|group| &group.tasks).flat_map(|task| [&task.env, &task.meta]);
    for (name, value) in job.groups.iter().map(|group| &group.meta).chain([&job.meta]).chain(tasks).flatten()
    {
        secrets::logs::note(name, value);
    }
    let templates = job.groups.iter().flat_map(|group| &group.tasks).flat_map(|task| &task.templates);
    for (name, value) in
        templates.flat_map(|one| one.text.lines()).filter_map(|line| line.split_once(['=', ':']))
    {
        secrets::logs::note(name, value.trim().trim_matches(['"', '\'', ',']));
    }
}

fn list<T: DeserializeOwned>(nomad: &Nomad, query: Query<List<T>>) -> Result<Indexed<Vec<T>>> {
    let Indexed { value, index, bytes } = nomad.read(&query)?;
    let list =
        value.ok_or_else(|| Error::new(ErrorKind::Unusable, "Nomad has no list where it always has one"))?;
    Ok(Indexed { value: list.0, index, bytes })
}
