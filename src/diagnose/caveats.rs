//! What a reader could take a verdict to mean, and it does not.

use crate::model::{Code, Finding, Outcome};
use crate::nomad::model::{Allocation, Group, Kind};
use crate::verdict::VersionView;
use crate::words;

/// `is_ours` says that this run asked for the version, and so may expect it to have run.
pub fn caveats(view: &VersionView, outcome: Outcome, is_ours: bool) -> Vec<Finding> {
    let version = view.job.version;
    let mut caveats = Vec::new();
    if matches!(outcome, Outcome::Passed | Outcome::Failed) && was_over_before_we_came(view) {
        let message = match view.deployment.and_then(|deployment| deployment.reverted_to()) {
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
    if outcome != Outcome::Passed || !view.job.kind().is_long_lived() {
        return caveats;
    }
    let old = view.snapshot.allocations.iter().filter(|a| a.is_live() && a.job_version != version);
    let nodes = words::some_of(old.map(|allocation| &allocation.node_name), 5);
    if view.job.kind() == Kind::System && !nodes.is_empty() {
        let message = format!("an older version still runs on nodes that are not eligible: {nodes}");
        caveats.push(Finding::warning(Code::OldVersionRunning, message));
    }
    let unseen = view.job.groups.iter().filter_map(|group| unjudged_part(view, group));
    caveats.extend(unseen.take(3).map(|message| Finding::notice(Code::NotEverythingJudged, message)));
    caveats
}

fn was_over_before_we_came(view: &VersionView) -> bool {
    let arrival = view.target.arrival_index;
    if !view.job.kind().is_batch() {
        return view
            .deployment
            .is_some_and(|deployment| deployment.has_failed() && deployment.modify_index <= arrival);
    }
    let is_old = |a: &Allocation| a.has_ended() && a.create_index < arrival && !view.changed_during_run(a);
    view.job.groups.iter().any(|group| !view.ours(group).is_empty())
        && view.snapshot.allocations.iter().all(is_old)
}

fn unjudged_part<'a>(view: &VersionView<'a>, group: &'a Group) -> Option<String> {
    let name = &group.name;
    let rules = view.health_rules(group);
    let healthy: Vec<&Allocation> = view.healthy(group).collect();
    let rollout =
        view.deployment.and_then(|deployment| Some((deployment.modify_index, deployment.groups.get(name)?)));
    let is_one_shot = |task: &str| {
        group.task(task).and_then(|task| task.lifecycle.as_ref()).is_some_and(|lifecycle| !lifecycle.sidecar)
    };
    let mut tasks = healthy.first().map(|_| healthy.iter().flat_map(|allocation| allocation.tasks()))?;
    if let Some((task, _)) = tasks.find(|(task, state)| state.is_running() && is_one_shot(task)) {
        return Some(format!("{name}/{task} is still running, and may yet fail; --soak would wait to see"));
    }
    if healthy.iter().all(|allocation| rules.checks_are_green(allocation).is_none()) {
        return Some(format!(
            "the checks of {name} could not be read, so this rests on Nomad's word for them"
        ));
    }
    if group.consul_checks().next().is_some()
        && rollout.is_none_or(|(index, _)| index <= view.target.arrival_index)
    {
        return Some(format!(
            "the Consul checks of {name} were not judged: only a deployment under way reports them"
        ));
    }
    let deployed = rollout
        .map(|(_, rollout)| rollout.desired_total)
        .filter(|&nodes| view.runs_on_every_node() && nodes > healthy.len())?;
    Some(format!("{name} was deployed to {deployed} nodes, and Nomad now lists it on {}", healthy.len()))
}
