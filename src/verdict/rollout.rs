//! What service and system jobs share: the deployment, its canaries, and a group's health.

use super::{Check, Judgement, Scene, Status, Step, Tally, Verdict, scheduling, slots};
use crate::nomad::model::{Deployment, Group, GroupRollout};
use crate::outcome::Outcome;
use crate::words;

pub fn superseded(scene: &Scene) -> Option<String> {
    let ours = scene.job;
    let Some(current) = &scene.snapshot.job else { return Some("the job was purged".into()) };
    if current.create_index != ours.create_index {
        return Some("the job was purged and registered anew".into());
    }
    match scene.deployment {
        Some(deployment) if was_called_off(scene, deployment) => {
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
fn was_called_off(scene: &Scene, deployment: &Deployment) -> bool {
    deployment.was_failed_by_hand()
        && deployment.modify_index > scene.target.arrival_index
        && !has_casualties(scene)
}

fn has_casualties(scene: &Scene) -> bool {
    let mut allocations = scene.job.groups.iter().flat_map(|group| scene.ours(group));
    scene
        .deployment
        .is_some_and(|deployment| deployment.groups.values().any(|group| group.unhealthy_allocs > 0))
        || allocations.any(|allocation| allocation.has_failed() || allocation.restarts() > 0)
}

/// Judges a long-lived job, given how many allocations each group should have.
pub fn judge<'a>(
    scene: &Scene<'a>,
    desired: impl Fn(&Group) -> usize,
    unfinished: Option<String>,
) -> Judgement {
    let tally = |group: &'a Group| Tally {
        group: group.name.clone(),
        desired: desired(group),
        healthy: scene.healthy(group).count(),
    };
    let tallies: Vec<Tally> = scene.job.groups.iter().map(tally).collect();
    let evaluation = scheduling::evaluation(scene);
    if evaluation.is_pending() && !scene.deployment.is_some_and(Deployment::has_failed) {
        return Judgement::of(
            vec![Step::Evaluation.is(evaluation)],
            tallies,
            Verdict::Waiting(String::new()),
        );
    }
    let no_room = failed_for_lack_of_room(scene);
    let mut checks: Vec<Check> = vec![
        Step::Evaluation.is(evaluation),
        Step::Placement.is(no_room.clone().unwrap_or_else(|| scheduling::placement(scene))),
        Step::Canary.is(no_room.as_ref().map_or_else(|| canary(scene), |_| not_placed())),
    ];
    for (group, tally) in scene.job.groups.iter().zip(&tallies) {
        let status = no_room.as_ref().map_or_else(|| health(scene, group, tally), |_| not_placed());
        checks.push(Step::Health.of(&group.name, status));
    }
    let otherwise = match (scene.deployment, unfinished) {
        (Some(deployment), _) if deployment.has_failed() => {
            Verdict::Reached(Outcome::Failed, failure(deployment))
        }
        (Some(deployment), _) if deployment.is_active() => under_way(scene, deployment),
        (_, Some(what)) => Verdict::Waiting(what),
        (_, None) if scene.job.groups.is_empty() => {
            Verdict::Reached(Outcome::Unknown, "the job has no groups".into())
        }
        (_, None) if tallies.iter().all(|tally| tally.desired == 0) => {
            Verdict::Reached(Outcome::Passed, "the count is 0, and nothing runs".into())
        }
        (_, None) => Verdict::Reached(Outcome::Passed, format!("{} healthy", Tally::total(&tallies))),
    };
    let mut judgement = Judgement::of(checks, tallies, otherwise);
    if let Verdict::Waiting(what) = &mut judgement.verdict
        && scene.deployment.is_some_and(|deployment| deployment.status == "paused")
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

fn under_way(scene: &Scene, deployment: &Deployment) -> Verdict {
    if !deployment.has_unpromoted_canaries() || !matches!(deployment.status.as_str(), "running" | "paused") {
        return Verdict::Waiting("Nomad to finish the deployment".into());
    }
    if deployment.promotes_itself() {
        return Verdict::Waiting("Nomad to promote the canaries".into());
    }
    let (healthy, desired) = canary_count(scene);
    Verdict::Reached(Outcome::AwaitingPromotion, format!("{healthy} of {desired} canaries healthy"))
}

fn failed_for_lack_of_room(scene: &Scene) -> Option<Status> {
    let deployment =
        scene.deployment.filter(|d| d.has_failed() && !d.was_failed_by_hand() && !has_casualties(scene))?;
    let was_short = |name: &str| {
        let mut evaluations = scene.snapshot.evaluations.iter();
        evaluations.any(|e| e.modify_index >= scene.job.job_modify_index && e.shortages.contains_key(name))
    };
    let is_unfilled = |rollout: &GroupRollout| rollout.placed_allocs < rollout.desired_total;
    let (name, _) =
        deployment.groups.iter().find(|(name, rollout)| is_unfilled(rollout) && was_short(name))?;
    Some(Status::Failed(Outcome::Unplaced, format!("no room for {name}, and {}", failure(deployment))))
}

/// The groups whose canaries have yet to be promoted.
fn on_trial<'a>(scene: &Scene<'a>) -> impl Iterator<Item = (&'a Group, &'a GroupRollout)> + use<'a> {
    let job = scene.job;
    let rollouts = scene.deployment.into_iter().flat_map(Deployment::canary_groups);
    rollouts
        .filter(|(_, rollout)| !rollout.promoted)
        .filter_map(move |(name, rollout)| Some((job.group(name)?, rollout)))
}

/// Nomad says "requires manual promotion" before any canary is healthy, so they are counted.
fn healthy_canaries<'a>(scene: &Scene<'a>, group: &'a Group, rollout: &GroupRollout) -> usize {
    let healthy = scene.healthy(group).filter(|allocation| allocation.deployment_status.canary).count();
    healthy.min(rollout.healthy_allocs).min(rollout.desired_canaries)
}

/// Healthy and desired, of the canaries that have yet to be promoted.
pub fn canary_count(scene: &Scene) -> (usize, usize) {
    on_trial(scene).fold((0, 0), |(healthy, desired), (group, rollout)| {
        (healthy + healthy_canaries(scene, group, rollout), desired.saturating_add(rollout.desired_canaries))
    })
}

fn canary(scene: &Scene) -> Status {
    let Some(deployment) = scene.deployment else {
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
    let mut behind =
        on_trial(scene).filter(|(g, rollout)| healthy_canaries(scene, g, rollout) < rollout.desired_canaries);
    let (healthy, desired) = canary_count(scene);
    match behind.find_map(|(group, _)| slots::trouble(scene, group)) {
        Some(trouble) => trouble,
        None if healthy < desired || desired == 0 => {
            Status::Pending(format!("canaries ({healthy} of {desired} healthy)"))
        }
        None => Status::Passed(format!("{healthy} of {desired} canaries healthy")),
    }
}

fn health<'a>(scene: &Scene<'a>, group: &'a Group, tally: &Tally) -> Status {
    let Tally { desired, healthy, .. } = *tally;
    if on_trial(scene).any(|(held, _)| held.name == group.name) {
        return Status::Skipped("the canaries have not been promoted".into());
    }
    if let Some(deployment) = scene.deployment.filter(|deployment| deployment.has_failed()) {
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
            scene.snapshot.allocations.iter().filter(|a| a.group == group.name && !a.has_ended()).count();
        return match left {
            0 => Status::Passed("the count is 0, and nothing runs".into()),
            _ => Status::Pending(format!("{} of {} to stop", words::count(left, "allocation"), group.name)),
        };
    }
    match desired {
        0 => Status::Skipped("no eligible node runs this group".into()),
        _ if healthy >= desired => Status::Passed(format!("{healthy} of {desired} healthy")),
        _ => slots::trouble(scene, group).unwrap_or_else(|| {
            Status::Pending(format!("{} to be healthy ({healthy} of {desired})", group.name))
        }),
    }
}
