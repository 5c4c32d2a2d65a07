//! One read of a job, with none of its checks.

use super::parts;
use crate::http::Result;
use crate::nomad::Nomad;
use crate::verdict::Snapshot;

pub fn read_without_checks(nomad: &Nomad, id: &str) -> Result<Snapshot> {
    let parts = parts::read(nomad, id)?;
    Ok(Snapshot {
        evaluations: parts.evaluations.value,
        job: parts.job.value,
        deployments: parts.deployments.map(|list| list.value).unwrap_or_default(),
        allocations: parts.allocations.value,
        ..Snapshot::default()
    })
}
