//! Whether someone else has taken the job from us.

use super::view::VersionView;
use super::{batch, slots};
use crate::nomad::model::Deployment;

pub fn reason(view: &VersionView) -> Option<String> {
    let Some(current) = &view.snapshot.job else {
        // Nomad collects a batch job once it is dead, which is no one's interference.
        return (!batch::was_seen_to_end(view)).then(|| "the job was purged".into());
    };
    if current.create_index != view.job.create_index {
        return Some("the job was purged and registered anew".into());
    }
    if view.deployment.is_some_and(|deployment| was_failed_by_someone_else(view, deployment)) {
        return Some("someone else failed the deployment".into());
    }
    // Ours has had its verdict, whatever came next; an auto-revert is a newer version too.
    if view.deployment.is_some_and(Deployment::has_failed) || view.auto_reverted_to().is_some() {
        return None;
    }
    if current.stop {
        return Some("the job was stopped".into());
    }
    if current.version != view.job.version {
        return Some(format!("v{} has replaced it", current.version));
    }
    let cancelled = view.deployment.filter(|deployment| deployment.was_cancelled())?;
    Some(cancelled.status_description.clone())
}

/// `nomad deployment fail`, while we watched a rollout with nothing wrong in it.
fn was_failed_by_someone_else(view: &VersionView, deployment: &Deployment) -> bool {
    deployment.was_failed_by_hand()
        && deployment.modify_index > view.target.arrival_index
        && !slots::has_failed_allocations(view)
}
