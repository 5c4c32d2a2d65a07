//! Whether a version of a service or system job has been rolled out, whatever its health is now.

use super::snapshot::Snapshot;
use super::stall;
use super::version_health::History;
use crate::nomad::model::{Allocation, Job, Kind};
use crate::nomad::versions;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfinished {
    Failed,
    Held,
    UnderWay,
}

impl Unfinished {
    /// To follow "the rollout of v7".
    pub fn words(self) -> &'static str {
        match self {
            Self::Failed => "has failed",
            Self::Held => "is held at its canaries",
            Self::UnderWay => "is still under way",
        }
    }
}

/// `first` is the oldest version of the same release.
pub fn rollout(job: &Job, first: &Job, snapshot: &Snapshot) -> Option<Unfinished> {
    if !job.kind().is_long_lived() {
        return None;
    }
    match snapshot.deployment_of(job) {
        Some(deployment) if deployment.has_succeeded() => return None,
        Some(deployment) if !deployment.is_active() => return Some(Unfinished::Failed),
        Some(deployment) if deployment.has_unpromoted_canaries() && !deployment.promotes_itself() => {
            return Some(Unfinished::Held);
        }
        Some(_) => return Some(Unfinished::UnderWay),
        None if job.stable => return None,
        None => {}
    }
    // Nomad has yet to make the deployment, has collected it, or makes none for this job.
    let is_ours = |index: u64| index >= job.job_modify_index;
    if snapshot
        .evaluations
        .iter()
        .any(|one| one.is_pending() && one.is_from_register() && is_ours(one.create_index))
    {
        return Some(Unfinished::UnderWay);
    }
    let live = || snapshot.allocations.iter().filter(|allocation| allocation.is_live());
    let is_system = job.kind() == Kind::System;
    if live().any(|allocation| allocation.job_version < first.version) {
        if is_system && !stall::has_system_deployments(snapshot) {
            // Before 1.11 a node that is not eligible keeps its old version.
            return snapshot.evaluations.iter().any(|one| one.is_pending()).then_some(Unfinished::UnderWay);
        }
        return Some(if is_system && job.needs_promotion() { Unfinished::Held } else { Unfinished::Failed });
    }
    let is_marked_unhealthy = |allocation: &Allocation| {
        allocation.job_version == job.version && allocation.deployment_status.healthy == Some(false)
    };
    let is_short = live().count() < job.groups.iter().map(|group| group.count).sum();
    let has_failed = job.always_has_deployment() && (is_short || live().any(is_marked_unhealthy));
    has_failed.then_some(Unfinished::Failed)
}

/// Why a restart would ship a release that nobody has approved, if it would. A restart of a release
/// that had been rolled out may be tried again, however it ended.
pub fn unapproved(history: &History) -> Option<Unfinished> {
    let releases = versions::releases(&history.versions);
    let release = releases.first()?;
    let first = &release.last()?.job;
    let state = |job: &Job| rollout(job, first, &history.snapshot);
    let current = state(&release.first()?.job)?;
    let last_rolled_out = release.windows(2).find(|pair| state(&pair[1].job).is_none());
    let was_restarted = last_rolled_out.is_some_and(|pair| pair[0].is_restart_of(pair[1]));
    (!was_restarted).then_some(current)
}
