//! A drain passes when what had to leave has ended on the client, and each service is as healthy
//! elsewhere as it was before. Nomad's "complete" says neither.

use std::collections::HashSet;
use std::time::Duration;

use super::inventory::{
    AffectedGroup, Inventory, NodeSnapshot, group_name, health_rules, is_serving, key, serves,
};
use crate::nomad::model::{Allocation, ClientStatus, Group, HealthPolicy, Node};
use crate::result::{GroupCount, Outcome, Status, Step};
use crate::verdict::scheduling::GroupShortage;
use crate::verdict::{HealthRules, Judgement, Now, Reading, Rules, Snapshot, Verdict, batch};
use crate::words;

const TIME_TO_CANCEL: Duration = Duration::from_secs(3);
const TIME_TO_REPORT_MARK: Duration = Duration::from_secs(30);

pub fn judge(inventory: &Inventory, seen: &NodeSnapshot, limits: &Rules, now: Now) -> Judgement {
    let Some(node) = &seen.node else {
        return Judgement::reached(Outcome::Superseded, "the node was purged".into());
    };
    let drain = match (node.is_draining(), node.has_completed_a_drain() && !node.is_eligible()) {
        (true, _) => Status::Pending("Nomad to move the node's allocations".into()),
        (false, true) => Status::Passed("Nomad has finished the drain".into()),
        (false, false) => {
            return Judgement::reached(Outcome::Superseded, "someone else cancelled the drain".into());
        }
    };
    let mut checks = Vec::new();
    let mut counts = Vec::new();
    for affected in &inventory.services {
        let (status, count) = replacement(inventory, affected, seen, limits, now);
        checks.push(Step::Health.of(&affected.name(), status));
        counts.push(count);
    }
    checks.push(Step::Evacuation.is(evacuation(inventory, node, seen)));
    checks.extend(killed_batch_work(inventory, seen).map(|status| Step::Completion.is(status)));
    checks.push(Step::System.is(system_jobs(inventory, seen, now)));
    checks.push(Step::Drain.is(drain));
    let mut summary = format!("{} left the node", words::count(inventory.leaving.len(), "allocation"));
    if !counts.is_empty() {
        summary = format!("{summary}; {} healthy elsewhere", GroupCount::total(&counts));
    }
    Judgement::of(checks, counts, Verdict::reached(Outcome::Passed, summary))
}

fn evacuation(inventory: &Inventory, node: &Node, seen: &NodeSnapshot) -> Status {
    let leaving = || seen.allocations.iter().filter(|allocation| inventory.leaving.contains(&allocation.id));
    let is_unproven = |a: &&Allocation| {
        matches!(a.client_status, ClientStatus::Lost | ClientStatus::Unknown)
            || (node.is_down() && !a.has_ended())
    };
    if let Some(lost) = leaving().find(is_unproven) {
        let name = group_name(&key(lost), &lost.group);
        return Status::failed(format!(
            "the node is {}, so nothing shows that {name} has ended on it",
            node.status
        ));
    }
    match inventory.still_here(seen) {
        0 => Status::Passed(format!(
            "{} ended on the node",
            words::count(inventory.leaving.len(), "allocation")
        )),
        left => Status::Pending(format!("{} to end on the node", words::count(left, "allocation"))),
    }
}

fn killed_batch_work(inventory: &Inventory, seen: &NodeSnapshot) -> Option<Status> {
    let was_killed = |(one, group): &(&Allocation, &Group)| {
        one.client_status == ClientStatus::Complete && !batch::completed_by_itself(group, one)
    };
    let (killed, _) = inventory.batch_work(seen).filter(|_| !inventory.may_kill).find(was_killed)?;
    Some(Status::failed(format!(
        "{} was killed before it had finished",
        group_name(&key(killed), &killed.group)
    )))
}

fn system_jobs(inventory: &Inventory, seen: &NodeSnapshot, now: Now) -> Status {
    if inventory.staying.is_empty() {
        return Status::Skipped("no system job is meant to stay".into());
    }
    let mut running = Vec::new();
    for (job_key, name) in &inventory.staying {
        let Some((snapshot, job, group)) = seen.group(job_key, name) else { continue };
        let name = group_name(job_key, name);
        let is_here =
            |a: &&Allocation| a.node_id == inventory.node_id && a.group == group.name && a.is_live();
        match snapshot.allocations.iter().find(is_here) {
            Some(allocation) if health_rules(job, group, snapshot, now).is_up(allocation) => {
                running.push(name)
            }
            Some(_) => return Status::Pending(format!("{name} to run again on the node")),
            None => {
                return Status::failed(format!("{name} was meant to stay, and no longer runs on the node"));
            }
        }
    }
    Status::Passed(format!("still running: {}", words::some_of(running, 10)))
}

/// The group's shortage of room, if it has one.
pub fn shortage<'a>(snapshot: &'a Snapshot, group: &'a Group) -> Option<GroupShortage<'a>> {
    let live = snapshot.allocations.iter().filter(|a| serves(a, &group.name) && a.is_live()).count();
    if live >= group.count {
        return None;
    }
    GroupShortage::latest(snapshot.evaluations.iter(), &group.name)
}

fn replacement(
    inventory: &Inventory,
    affected: &AffectedGroup,
    seen: &NodeSnapshot,
    limits: &Rules,
    now: Now,
) -> (Status, GroupCount) {
    let name = affected.name();
    let Some((snapshot, job, group)) = seen.group(&affected.job, &affected.group) else {
        return (
            Status::Skipped("the job was stopped".into()),
            GroupCount { group: name, desired: 0, healthy: 0 },
        );
    };
    let rules = health_rules(job, group, snapshot, now).with_evidence(limits.checks, affected.arrival_index);
    let members = snapshot.allocations.iter().filter(|allocation| serves(allocation, &affected.group));
    let (here, elsewhere): (Vec<&Allocation>, Vec<&Allocation>) =
        members.partition(|a| a.node_id == inventory.node_id);
    let is_healthy = |a: &Allocation| {
        if affected.healthy_before.contains(&a.id) {
            is_serving(&rules, a) && (rules.checks_allow(a) || rules.is_out_of_sight(a))
        } else {
            rules.is_healthy(a) && !awaits_mark(&rules, a)
        }
    };
    let desired = affected.healthy.min(group.count);
    let healthy = elsewhere.iter().filter(|a| is_healthy(a)).count();

    // Replacements placed after a blocked evaluation are not linked to what they replace, so slots are counted.
    let recovered: HashSet<&str> =
        elsewhere.iter().filter(|a| is_healthy(a)).map(|a| a.name.as_str()).collect();
    let has_more_to_move = here.iter().any(|a| a.is_live());
    let is_bad = |a: &Allocation| {
        cannot_become_healthy(&rules, a, now) || is_mark_late(&rules, a, has_more_to_move, now)
    };
    let bad = elsewhere.iter().filter(|a| a.create_index > affected.index && is_bad(a));
    let bad: HashSet<&str> = bad.map(|a| a.name.as_str()).filter(|slot| !recovered.contains(slot)).collect();
    let mut departed = here.iter().filter(|a| inventory.leaving.contains(&a.id) && !a.is_wanted());
    let is_stranded =
        |old: &&Allocation| old.next_allocation.is_empty() && recovered.contains(old.name.as_str());

    let status = if group.ephemeral_disk.migrate && departed.any(is_stranded) {
        Status::failed(format!("{name} was replaced without its ephemeral disk, which is still on the node"))
    } else if healthy >= desired {
        Status::Passed(format!("{healthy} of {desired} healthy elsewhere"))
    } else if bad.len() > group.count - desired {
        Status::failed(format!("a replacement for {name} is not healthy"))
    } else if !elsewhere.iter().any(|a| rules.is_up(a) && rules.checks_object(a))
        && let Some(unknown) = elsewhere
            .iter()
            .filter(|a| !is_healthy(a) && !awaits_mark(&rules, a))
            .find_map(|a| rules.give_up_on_reading(a))
    {
        unknown
    } else if here.iter().chain(&elsewhere).filter(|a| a.is_live()).count() < desired
        && let Some(shortage) = shortage(snapshot, group)
    {
        let shortage = GroupShortage { group: &name, ..shortage };
        if here.iter().any(|allocation| allocation.is_live()) && is_about_to_force(seen, now) {
            Status::Failed(
                Outcome::Unplaced,
                format!("no room for {name}, and the deadline would kill the rest of it"),
            )
        } else {
            shortage.status(shortage.waited(elsewhere.iter().copied(), now), limits.placement_timeout)
        }
    } else {
        Status::Pending(format!("{name} to be healthy elsewhere ({healthy} of {desired})"))
    };
    (status, GroupCount { group: name, desired, healthy })
}

fn is_about_to_force(seen: &NodeSnapshot, now: Now) -> bool {
    let deadline = seen.node.as_ref().and_then(|node| node.drain_strategy.as_ref()?.force_deadline.0);
    deadline.is_some_and(|deadline| deadline.since(now.moment) <= Duration::from_secs(2))
}

/// Nomad's drainer takes any health verdict as good, and moves the next allocation at once. So a
/// failing check counts as soon as there is no time left to pass `min_healthy_time`, which is
/// before the drainer hears of it.
fn cannot_become_healthy(rules: &HealthRules, allocation: &Allocation, now: Now) -> bool {
    let HealthPolicy { healthy_deadline, min_healthy_time, .. } = &rules.policy;
    let age = health_timer(allocation, now);
    let is_failing = matches!(rules.checks(allocation), Reading::Failing);
    let is_too_late = age > healthy_deadline.duration().saturating_sub(min_healthy_time.duration());
    // Nomad 1.6 gives no verdict outside a deployment.
    let is_overdue =
        allocation.tasks().any(|(_, state)| state.restarts > 0) && age > healthy_deadline.duration();
    allocation.has_failed()
        || (allocation.is_live()
            && (rules.deployment_health(allocation) == Some(false)
                || (is_failing && is_too_late)
                || (is_overdue && !rules.is_up(allocation))))
}

/// It starts once the ephemeral disk has arrived, just before the first task is set up.
fn health_timer(allocation: &Allocation, now: Now) -> Duration {
    now.moment.since(allocation.create_time).saturating_sub(allocation.preparation_time())
}

/// Where its checks are out of sight, only Nomad's mark can say that a replacement is healthy.
pub fn awaits_mark(rules: &HealthRules, allocation: &Allocation) -> bool {
    (rules.is_out_of_sight(allocation) || matches!(rules.consul_checks(allocation), Reading::Pending))
        && allocation.deployment_status.healthy.is_none()
}

/// An unhealthy mark would let the drainer move the next allocation, so while there is one, the wait
/// ends just before that mark is due.
pub fn is_mark_late(rules: &HealthRules, allocation: &Allocation, has_more_to_move: bool, now: Now) -> bool {
    let deadline = rules.policy.healthy_deadline.duration();
    let limit = if has_more_to_move {
        deadline - TIME_TO_CANCEL.min(deadline / 4)
    } else {
        deadline.saturating_add(TIME_TO_REPORT_MARK)
    };
    allocation.is_live() && awaits_mark(rules, allocation) && health_timer(allocation, now) > limit
}
