//! `Change::Revert`: registers an earlier version again, unless someone else has changed the job.

use super::failure::Failure;
use super::pin::{self, Pinned};
use super::recorder::Recorder;
use crate::http::ErrorKind;
use crate::model::Arrival;
use crate::nomad::Nomad;
use crate::nomad::model::Job;

pub fn revert(from: &Job, to: u64, nomad: &Nomad, recorder: &Recorder) -> Result<Pinned, Failure> {
    // Nomad's own condition is on the version's number, which starts again after a purge.
    require_latest(from, nomad)?;
    let reply = nomad.revert(from, to);
    match &reply {
        Ok(reply) if reply.overtaken => require_latest(from, nomad)?,
        Err(error) if error.kind == ErrorKind::Rejected => require_latest(from, nomad)?,
        _ => {}
    }
    Ok(pin::registered(nomad, &from.id, &reply?)?.announce(Arrival::Reverted, recorder))
}

fn require_latest(job: &Job, nomad: &Nomad) -> Result<(), Failure> {
    match nomad.job(&job.id)? {
        None => Err(Failure::superseded("the job was purged")),
        Some(latest) if latest.job_modify_index == job.job_modify_index => Ok(()),
        Some(latest) => {
            Err(Failure::superseded(format!("someone else has registered v{} since", latest.version)))
        }
    }
}
