//! What exactly a run was waiting for when its time ran out.

use std::collections::BTreeSet;

use super::holdup::Holdup;
use crate::nomad::model::{Allocation, ClientStatus, Group};
use crate::verdict::drain::{self, Inventory, NodeSnapshot};
use crate::verdict::{Now, Reading, VersionView};
use crate::words;

const MOST: usize = 3;

/// `what` is the check that was pending.
pub fn awaited(what: &str, view: &VersionView) -> String {
    let mut reasons = BTreeSet::new();
    for allocation in &view.snapshot.allocations {
        reasons.extend(disconnection(allocation));
    }
    for group in &view.job.groups {
        let healthy: BTreeSet<&str> =
            view.healthy(group).into_iter().map(|allocation| allocation.id.as_str()).collect();
        for allocation in view.ours(group) {
            let is_done = view.job.kind().is_long_lived() && healthy.contains(allocation.id.as_str());
            if !is_done && !allocation.has_ended() && disconnection(allocation).is_none() {
                reasons.insert(activity(view, group, allocation));
            }
        }
        for last in view.slots(group).iter().filter_map(|slot| slot.last()) {
            if last.has_ended() && !last.followup_eval_id.is_empty() {
                reasons.insert(format!("{} is waiting out its reschedule delay", view.slot_name(last)));
            }
        }
    }
    if reasons.is_empty() {
        let is_stopping = |allocation: &&Allocation| !allocation.is_wanted() && !allocation.has_ended();
        for old in view.snapshot.allocations.iter().filter(is_stopping) {
            reasons.insert(format!(
                "{} v{} is still shutting down on {}",
                old.group, old.job_version, old.node_name
            ));
        }
    }
    explained(what, reasons)
}

pub fn awaited_in_drain(what: &str, inventory: &Inventory, seen: &NodeSnapshot, now: Now) -> String {
    let mut reasons = BTreeSet::new();
    for allocation in &seen.allocations {
        if inventory.leaving.contains(&allocation.id) && !allocation.has_ended() {
            let name = drain::group_name(&drain::key(allocation), &allocation.group);
            let state = if allocation.is_wanted() { "still runs" } else { "is still shutting down" };
            reasons.insert(disconnection(allocation).unwrap_or(format!("{name} {state} on the node")));
        }
    }
    for affected in &inventory.services {
        let Some((snapshot, job, group)) = seen.group(&affected.job, &affected.group) else { continue };
        let rules = drain::health_rules(job, group, snapshot, now);
        let name = affected.name();
        let is_replacement =
            |a: &&Allocation| a.group == group.name && a.create_index > affected.index && a.is_live();
        for allocation in snapshot.allocations.iter().filter(is_replacement) {
            let node = &allocation.node_name;
            if let Some(holdup) = Holdup::of(group, allocation) {
                reasons.insert(format!("{name}/{} is {} on {node}", holdup.task, holdup.doing()));
            } else if rules.is_up(allocation) && drain::awaits_mark(&rules, allocation) {
                reasons.insert(format!("Nomad has yet to mark {name} healthy on {node}, by its checks"));
            }
        }
    }
    explained(what, reasons)
}

fn explained(what: &str, reasons: BTreeSet<String>) -> String {
    if reasons.is_empty() { what.to_owned() } else { format!("{what}: {}", words::some_of(reasons, MOST)) }
}

fn disconnection(allocation: &Allocation) -> Option<String> {
    let is_disconnected = allocation.client_status == ClientStatus::Unknown;
    is_disconnected.then(|| format!("the node {} is disconnected", allocation.node_name))
}

/// What an allocation that has yet to end, or to be healthy, is doing.
fn activity(view: &VersionView, group: &Group, allocation: &Allocation) -> String {
    let name = &group.name;
    let node = &allocation.node_name;
    if !allocation.is_wanted() {
        return format!("{name} is still shutting down on {node}");
    }
    if let Some(holdup) = Holdup::of(group, allocation) {
        return format!("{name}/{} is {} on {node}", holdup.task, holdup.doing());
    }
    if allocation.tasks().next().is_none() {
        return format!("{node} has yet to start {name}");
    }
    if let Some((task, _)) = allocation.tasks().find(|(_, state)| state.is_between_runs()) {
        return format!("{name}/{task} is waiting to restart on {node}");
    }
    if view.job.kind().is_batch() {
        let is_sidecar = |task: &str| {
            group.task(task).and_then(|task| task.lifecycle.as_ref()).is_some_and(|it| it.sidecar)
        };
        let running = allocation.tasks().filter(|(_, state)| state.is_running()).map(|(task, _)| task);
        // A sidecar is stopped when the rest have ended, so it is to blame only if it is the last.
        return match running.min_by_key(|task| is_sidecar(task)) {
            Some(task) => format!("{name}/{task} is still running on {node}"),
            None => format!("{node} has yet to report the end of {name}"),
        };
    }
    let rules = view.health_rules(group);
    let policy = &rules.policy;
    if policy.uses_checks()
        && let Some(result) = rules.failing_check(allocation)
    {
        return format!("{name} fails its check {} on {node}", result.check);
    }
    if matches!(rules.checks(allocation), Reading::Unreadable(read_error) if !rules.excuses(read_error)) {
        return format!("the checks of {name} cannot be read on {node}");
    }
    if let Some(task) = rules.awaited_poststart(allocation) {
        return format!("{name}/{task} is still running as a poststart task on {node}");
    }
    if policy.is_manual() {
        return format!("{name} has health_check = \"manual\", and no one has marked it healthy");
    }
    let min_healthy_time = words::span(policy.min_healthy_time.duration());
    if rules.has_checks() {
        return format!("{name} has yet to pass its checks for its min_healthy_time of {min_healthy_time}");
    }
    format!("{name} has yet to run for its min_healthy_time of {min_healthy_time}")
}
