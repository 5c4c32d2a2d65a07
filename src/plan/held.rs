//! A job that needs another must not go out while that one is held at its canaries, with its old version serving.

use super::job::PlannedJob;
use super::request::{Canary, Goal};
use crate::result::Failure;

pub fn refuse_follower<'a>(
    job: &PlannedJob,
    mut required: impl Iterator<Item = &'a PlannedJob>,
) -> Result<(), Failure> {
    let goes_out = job.submission().is_some_and(|submission| submission.registers()) && !will_be_held(job);
    let is_held_unasked = |other: &&PlannedJob| {
        other.goal == Goal::HealthyOrCompleted(Canary::AsJobspec) && will_be_held(other)
    };
    match required.find(is_held_unasked).filter(|_| goes_out) {
        Some(held) => Err(Failure::usage(format!(
            "{} follows {}, which would be held at its canaries with its old version still running",
            job.key.id, held.key.id
        ))
        .hint(
            "--canary promote or --canary wait finishes that rollout first; --canary hold goes on regardless",
        )),
        None => Ok(()),
    }
}

fn will_be_held(job: &PlannedJob) -> bool {
    let Some(submission) = job.submission().filter(|_| job.canary() == Canary::Hold) else { return false };
    !submission.promotes_itself() && (submission.places_canaries() || submission.is_held)
}
