//! The `canary` check of a deployment.

use super::view::VersionView;
use super::{maintenance, slots};
use crate::nomad::model::{Deployment, Group, GroupRollout};
use crate::result::Status;

pub fn status(view: &VersionView) -> Status {
    let Some(deployment) = view.deployment else {
        return Status::Skipped("there is no deployment, so no canaries".into());
    };
    if deployment.canary_groups().next().is_none() {
        return Status::Skipped("the deployment has no canaries".into());
    }
    if !deployment.has_unpromoted_canaries() {
        return Status::Passed("the canaries were promoted".into());
    }
    if deployment.has_failed() {
        return Status::failed(deployment.failure());
    }
    for (group, rollout) in unpromoted_groups(view) {
        if healthy_canaries(view, group, rollout) < rollout.desired_canaries
            && let Some(trouble) = slots::trouble(view, group)
        {
            return trouble;
        }
    }
    let (healthy, desired) = canary_count(view);
    if healthy < desired || desired == 0 {
        return Status::Pending(format!("canaries ({healthy} of {desired} healthy)"));
    }
    let mut groups = unpromoted_groups(view).into_iter();
    let resting = groups.find_map(|(group, _)| maintenance::failure(view, &view.healthy(group)));
    resting.unwrap_or_else(|| Status::Passed(format!("{healthy} of {desired} canaries healthy")))
}

/// The groups whose canaries have yet to be promoted.
pub fn unpromoted_groups<'a>(view: &VersionView<'a>) -> Vec<(&'a Group, &'a GroupRollout)> {
    let rollouts = view.deployment.into_iter().flat_map(Deployment::canary_groups);
    let unpromoted = rollouts.filter(|(_, rollout)| !rollout.promoted);
    unpromoted.filter_map(|(name, rollout)| Some((view.job.group(name)?, rollout))).collect()
}

/// Healthy and desired, of the canaries that have yet to be promoted.
pub fn canary_count(view: &VersionView) -> (usize, usize) {
    let mut healthy = 0;
    let mut desired = 0_usize;
    for (group, rollout) in unpromoted_groups(view) {
        healthy += healthy_canaries(view, group, rollout);
        desired = desired.saturating_add(rollout.desired_canaries);
    }
    (healthy, desired)
}

/// Nomad says "requires manual promotion" before any canary is healthy, so they are counted.
fn healthy_canaries<'a>(view: &VersionView<'a>, group: &'a Group, rollout: &GroupRollout) -> usize {
    let healthy = view.healthy(group).iter().filter(|allocation| allocation.deployment_status.canary).count();
    healthy.min(rollout.healthy_allocs).min(rollout.desired_canaries)
}
