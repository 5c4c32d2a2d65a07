//! What a reader could take a verdict to mean, and it does not.

use super::{Code, Finding};
use crate::nomad::model::{Allocation, Group, Kind};
use crate::outcome::Outcome;
use crate::verdict::Scene;
use crate::words;

/// `is_ours` says that this run asked for the version, and so may expect it to have run.
pub fn caveats(scene: &Scene, outcome: Outcome, is_ours: bool) -> Vec<Finding> {
    let version = scene.job.version;
    let mut caveats = Vec::new();
    if matches!(outcome, Outcome::Passed | Outcome::Failed) && was_over_before_we_came(scene) {
        let message = match scene.deployment.and_then(|deployment| deployment.reverted_to()) {
            Some(_) => format!(
                "v{version} had failed and been reverted before this run; --job-version {} judges the revert",
                version + 1
            ),
            None if is_ours => format!(
                "v{version} did not run again: this is the result of its earlier run; `deploy --rerun` starts a new one"
            ),
            None => String::new(),
        };
        caveats.extend((!message.is_empty()).then(|| Finding::notice(Code::AlreadyRan, message)));
    }
    if outcome != Outcome::Passed || !scene.job.kind().is_long_lived() {
        return caveats;
    }
    let old = scene.snapshot.allocations.iter().filter(|a| a.is_live() && a.job_version != version);
    let nodes = words::some_of(old.map(|allocation| &allocation.node_name), 5);
    if scene.job.kind() == Kind::System && !nodes.is_empty() {
        let message = format!("an older version still runs on nodes that are not eligible: {nodes}");
        caveats.push(Finding::warning(Code::OldVersionRunning, message));
    }
    let unseen = scene.job.groups.iter().filter_map(|group| blind_spot(scene, group));
    caveats.extend(unseen.take(3).map(|message| Finding::notice(Code::NotEverythingJudged, message)));
    caveats
}

fn was_over_before_we_came(scene: &Scene) -> bool {
    let arrival = scene.target.arrival_index;
    if !scene.job.kind().is_batch() {
        return scene
            .deployment
            .is_some_and(|deployment| deployment.has_failed() && deployment.modify_index <= arrival);
    }
    let is_old = |a: &Allocation| a.has_ended() && a.create_index < arrival && !scene.changed_on_our_watch(a);
    scene.job.groups.iter().any(|group| !scene.ours(group).is_empty())
        && scene.snapshot.allocations.iter().all(is_old)
}

fn blind_spot<'a>(scene: &Scene<'a>, group: &'a Group) -> Option<String> {
    let (name, vitals) = (&group.name, scene.vitals(group));
    let healthy: Vec<&Allocation> = scene.healthy(group).collect();
    let rollout =
        scene.deployment.and_then(|deployment| Some((deployment.modify_index, deployment.groups.get(name)?)));
    let is_one_shot = |task: &str| {
        group.task(task).and_then(|task| task.lifecycle.as_ref()).is_some_and(|lifecycle| !lifecycle.sidecar)
    };
    let mut tasks = healthy.first().map(|_| healthy.iter().flat_map(|allocation| allocation.tasks()))?;
    if let Some((task, _)) = tasks.find(|(task, state)| state.is_running() && is_one_shot(task)) {
        return Some(format!("{name}/{task} is still running, and may yet fail; --soak would wait to see"));
    }
    if healthy.iter().all(|allocation| vitals.checks_are_green(allocation).is_none()) {
        return Some(format!(
            "the checks of {name} could not be read, so this rests on Nomad's word for them"
        ));
    }
    if group.checks(false).next().is_some()
        && rollout.is_none_or(|(index, _)| index <= scene.target.arrival_index)
    {
        return Some(format!(
            "the Consul checks of {name} were not judged: only a deployment under way reports them"
        ));
    }
    let deployed = rollout
        .map(|(_, rollout)| rollout.desired_total)
        .filter(|&nodes| scene.runs_on_every_node() && nodes > healthy.len())?;
    Some(format!("{name} was deployed to {deployed} nodes, and Nomad now lists it on {}", healthy.len()))
}
