//! What service and system jobs share: the deployment, its canaries, and a group's health.

use super::{Judgement, Verdict, VersionView, scheduling, slots};
use crate::model::{Check, GroupCount, Outcome, Status, Step};
use crate::nomad::model::{Deployment, Group, GroupRollout};
use crate::words;

pub fn superseded(view: &VersionView) -> Option<String> {
    let ours = view.job;
    let Some(current) = &view.snapshot.job else { return Some("the job was purged".into()) };
    if current.create_index != ours.create_index {
        return Some("the job was purged and registered anew".into());
    }
    match view.deployment {
        Some(deployment) if was_failed_by_someone_else(view, deployment) => {
            Some("someone else failed the deployment".into())
        }
        // Ours has had its verdict, whatever came next; an auto-revert is a newer version too.
        Some(deployment) if deployment.has_failed() => None,
        _ if current.stop => Some("the job was stopped".into()),
        _ if current.version != ours.version => Some(format!("v{} has replaced it", current.version)),
        Some(deployment) if deployment.was_cancelled() => Some(deployment.status_description.clone()),
        _ => None,
    }
}

/// `nomad deployment fail`, while we watched a rollout with nothing wrong in it.
fn was_failed_by_someone_else(view: &VersionView, deployment: &Deployment) -> bool {
    deployment.was_failed_by_hand()
        && deployment.modify_index > view.target.arrival_index
        && !has_failed_allocations(view)
}

fn has_failed_allocations(view: &VersionView) -> bool {
    let mut allocations = view.job.groups.iter().flat_map(|group| view.ours(group));
    view.deployment
        .is_some_and(|deployment| deployment.groups.values().any(|group| group.unhealthy_allocs > 0))
        || allocations.any(|allocation| allocation.has_failed() || allocation.restarts() > 0)
}

/// Judges a long-lived job, given how many allocations each group should have.
pub fn judge<'a>(
    view: &VersionView<'a>,
    desired: impl Fn(&Group) -> usize,
    unfinished: Option<String>,
) -> Judgement {
    let count = |group: &'a Group| GroupCount {
        group: group.name.clone(),
        desired: desired(group),
        healthy: view.healthy(group).count(),
    };
    let counts: Vec<GroupCount> = view.job.groups.iter().map(count).collect();
    let evaluation = scheduling::evaluation(view);
    if evaluation.is_pending() && !view.deployment.is_some_and(Deployment::has_failed) {
        return Judgement::of(vec![Step::Evaluation.is(evaluation)], counts, Verdict::Waiting(String::new()));
    }
    let no_room = failed_for_lack_of_room(view);
    let mut checks: Vec<Check> = vec![
        Step::Evaluation.is(evaluation),
        Step::Placement.is(no_room.clone().unwrap_or_else(|| scheduling::placement(view))),
        Step::Canary.is(no_room.as_ref().map_or_else(|| canary(view), |_| not_placed())),
    ];
    for (group, count) in view.job.groups.iter().zip(&counts) {
        let status = no_room.as_ref().map_or_else(|| health(view, group, count), |_| not_placed());
        checks.push(Step::Health.of(&group.name, status));
    }
    let otherwise = match (view.deployment, unfinished) {
        (Some(deployment), _) if deployment.has_failed() => {
            Verdict::reached(Outcome::Failed, failure(deployment))
        }
        (Some(deployment), _) if deployment.is_active() => under_way(view, deployment),
        (_, Some(what)) => Verdict::Waiting(what),
        (_, None) if view.job.groups.is_empty() => {
            Verdict::reached(Outcome::Unknown, "the job has no groups")
        }
        (_, None) if counts.iter().all(|count| count.desired == 0) => {
            Verdict::reached(Outcome::Passed, "the count is 0, and nothing runs")
        }
        (_, None) => Verdict::reached(Outcome::Passed, format!("{} healthy", GroupCount::total(&counts))),
    };
    let mut judgement = Judgement::of(checks, counts, otherwise);
    if let Verdict::Waiting(what) = &mut judgement.verdict
        && view.deployment.is_some_and(|deployment| deployment.is_paused())
    {
        what.push_str("; the deployment is paused");
    }
    judgement
}

fn not_placed() -> Status {
    Status::Skipped("the job could not be placed".into())
}

fn failure(deployment: &Deployment) -> String {
    format!("the deployment failed: {}", deployment.status_description)
}

fn under_way(view: &VersionView, deployment: &Deployment) -> Verdict {
    if !deployment.has_unpromoted_canaries() || !(deployment.is_running() || deployment.is_paused()) {
        return Verdict::Waiting("Nomad to finish the deployment".into());
    }
    if deployment.promotes_itself() {
        return Verdict::Waiting("Nomad to promote the canaries".into());
    }
    let (healthy, desired) = canary_count(view);
    Verdict::reached(Outcome::AwaitingPromotion, format!("{healthy} of {desired} canaries healthy"))
}

fn failed_for_lack_of_room(view: &VersionView) -> Option<Status> {
    let deployment = view
        .deployment
        .filter(|d| d.has_failed() && !d.was_failed_by_hand() && !has_failed_allocations(view))?;
    let was_short = |name: &str| {
        let mut evaluations = view.snapshot.evaluations.iter();
        evaluations.any(|e| e.modify_index >= view.job.job_modify_index && e.shortages.contains_key(name))
    };
    let is_unfilled = |rollout: &GroupRollout| rollout.placed_allocs < rollout.desired_total;
    let (name, _) =
        deployment.groups.iter().find(|(name, rollout)| is_unfilled(rollout) && was_short(name))?;
    Some(Status::Failed(Outcome::Unplaced, format!("no room for {name}, and {}", failure(deployment))))
}

/// The groups whose canaries have yet to be promoted.
fn unpromoted_groups<'a>(
    view: &VersionView<'a>,
) -> impl Iterator<Item = (&'a Group, &'a GroupRollout)> + use<'a> {
    let job = view.job;
    let rollouts = view.deployment.into_iter().flat_map(Deployment::canary_groups);
    rollouts
        .filter(|(_, rollout)| !rollout.promoted)
        .filter_map(move |(name, rollout)| Some((job.group(name)?, rollout)))
}

/// Nomad says "requires manual promotion" before any canary is healthy, so they are counted.
fn healthy_canaries<'a>(view: &VersionView<'a>, group: &'a Group, rollout: &GroupRollout) -> usize {
    let healthy = view.healthy(group).filter(|allocation| allocation.deployment_status.canary).count();
    healthy.min(rollout.healthy_allocs).min(rollout.desired_canaries)
}

/// Healthy and desired, of the canaries that have yet to be promoted.
pub fn canary_count(view: &VersionView) -> (usize, usize) {
    unpromoted_groups(view).fold((0, 0), |(healthy, desired), (group, rollout)| {
        (healthy + healthy_canaries(view, group, rollout), desired.saturating_add(rollout.desired_canaries))
    })
}

fn canary(view: &VersionView) -> Status {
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
        return Status::failed(failure(deployment));
    }
    let mut behind = unpromoted_groups(view)
        .filter(|(g, rollout)| healthy_canaries(view, g, rollout) < rollout.desired_canaries);
    let (healthy, desired) = canary_count(view);
    match behind.find_map(|(group, _)| slots::trouble(view, group)) {
        Some(trouble) => trouble,
        None if healthy < desired || desired == 0 => {
            Status::Pending(format!("canaries ({healthy} of {desired} healthy)"))
        }
        None => Status::Passed(format!("{healthy} of {desired} canaries healthy")),
    }
}

fn health<'a>(view: &VersionView<'a>, group: &'a Group, count: &GroupCount) -> Status {
    let GroupCount { desired, healthy, .. } = *count;
    if unpromoted_groups(view).any(|(held, _)| held.name == group.name) {
        return Status::Skipped("the canaries have not been promoted".into());
    }
    if let Some(deployment) = view.deployment.filter(|deployment| deployment.has_failed()) {
        match deployment.groups.get(&group.name) {
            Some(rollout) if healthy < desired || rollout.healthy_allocs < rollout.desired_total => {
                return Status::failed(failure(deployment));
            }
            _ if healthy < desired => return Status::Skipped("the deployment failed".into()),
            _ => {}
        }
    }
    if group.count == 0 {
        let left =
            view.snapshot.allocations.iter().filter(|a| a.group == group.name && !a.has_ended()).count();
        return match left {
            0 => Status::Passed("the count is 0, and nothing runs".into()),
            _ => Status::Pending(format!("{} of {} to stop", words::count(left, "allocation"), group.name)),
        };
    }
    match desired {
        0 => Status::Skipped("no eligible node runs this group".into()),
        _ if healthy >= desired => Status::Passed(format!("{healthy} of {desired} healthy")),
        _ => slots::trouble(view, group).unwrap_or_else(|| {
            Status::Pending(format!("{} to be healthy ({healthy} of {desired})", group.name))
        }),
    }
}
