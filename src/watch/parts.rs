//! The four reads that make up a job's state, safe to judge together.
//!
//! Causes are read before their effects. So if the evaluation is complete, its deployment is in the list;
//! if the job is dead or the deployment over, the allocations are final. That takes four round trips.
//! One is enough if the causes have not changed since before it began.

use serde::de::DeserializeOwned;

use crate::http::{Error, ErrorKind, Result};
use crate::nomad::model::{Allocation, Deployment, Evaluation, Job, List};
use crate::nomad::{Indexed, Nomad, Query};
use crate::parallel;

pub const READS_AT_ONCE: usize = 4;

pub struct Parts {
    pub evaluations: Indexed<Vec<Evaluation>>,
    pub job: Indexed<Option<Job>>,
    /// `None` for a kind of job that has none.
    pub deployments: Option<Indexed<Vec<Deployment>>>,
    pub allocations: Indexed<Vec<Allocation>>,
}

/// What was read at the same time as the evaluations.
#[derive(Default)]
struct Early {
    job: Option<Indexed<Option<Job>>>,
    deployments: Option<Indexed<Vec<Deployment>>>,
    allocations: Option<Indexed<Vec<Allocation>>>,
}

/// `reached` is an index that the cluster had passed before this call, or 0 to read one part at a time.
pub fn read(nomad: &Nomad, id: &str, reached: u64) -> Result<Parts> {
    let read_evaluations = || list(nomad, Query::evaluations(id));
    let read_job = || nomad.read(&Query::job(id));
    let read_deployments = || list(nomad, Query::deployments(id));
    let read_allocations = || list(nomad, Query::allocations(id));

    let mut early = Early::default();
    let evaluations = if reached == 0 {
        read_evaluations()?
    } else {
        let ((evaluations, job), (deployments, allocations)) = parallel::both(
            || parallel::both(read_evaluations, read_job),
            || parallel::both(read_deployments, read_allocations),
        );
        early = Early { job: Some(job?), deployments: Some(deployments?), allocations: Some(allocations?) };
        evaluations?
    };
    if evaluations.value.iter().any(|evaluation| evaluation.modify_index > reached) {
        early = Early::default();
    }
    let job = early.job.take().map_or_else(read_job, Ok)?;
    if job.value.is_none() || job.index > reached {
        early = Early::default();
    }
    let mut deployments = None;
    if job.value.as_ref().is_some_and(|job| job.kind().is_long_lived()) {
        let read = deployments.insert(early.deployments.take().map_or_else(read_deployments, Ok)?);
        if read.value.iter().any(|deployment| deployment.modify_index > reached) {
            early = Early::default();
        }
    }
    let allocations = early.allocations.map_or_else(read_allocations, Ok)?;
    Ok(Parts { evaluations, job, deployments, allocations })
}

impl Parts {
    pub fn bytes(&self) -> u64 {
        let deployments = self.deployments.as_ref().map_or(0, |list| list.bytes);
        self.evaluations.bytes + self.job.bytes + deployments + self.allocations.bytes
    }
}

fn list<T: DeserializeOwned>(nomad: &Nomad, query: Query<List<T>>) -> Result<Indexed<Vec<T>>> {
    let Indexed { value, index, bytes } = nomad.read(&query)?;
    let list =
        value.ok_or_else(|| Error::new(ErrorKind::Unusable, "Nomad has no list where it always has one"))?;
    Ok(Indexed { value: list.0, index, bytes })
}
