//! A drain passes when what had to leave has ended on the client, and each service is as healthy
//! elsewhere as it was before. Nomad's "complete" says neither.

mod manifest;

use std::collections::HashSet;
use std::time::Duration;

pub use self::manifest::{JobKey, Manifest, NodeSnapshot, Owed, group_name, is_involved, key, vitals};
use self::manifest::{is_sound, serves};
use super::scheduling::Lack;
use super::{Judgement, Now, Snapshot, Status, Step, Tally, Verdict, Vitals};
use crate::nomad::model::{Allocation, ClientStatus, Group, HealthPolicy, Node};
use crate::outcome::Outcome;
use crate::words;

pub fn judge(manifest: &Manifest, seen: &NodeSnapshot, placement_timeout: Duration, now: Now) -> Judgement {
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
    let mut tallies = Vec::new();
    for owed in &manifest.services {
        let (status, tally) = replacement(manifest, owed, seen, placement_timeout, now);
        checks.push(Step::Health.of(&owed.name(), status));
        tallies.push(tally);
    }
    checks.push(Step::Evacuation.is(evacuation(manifest, node, seen)));
    checks.push(Step::System.is(system_jobs(manifest, seen, now)));
    checks.push(Step::Drain.is(drain));
    let mut summary = format!("{} left the node", words::count(manifest.leaving.len(), "allocation"));
    if !tallies.is_empty() {
        summary = format!("{summary}; {} healthy elsewhere", Tally::total(&tallies));
    }
    Judgement::of(checks, tallies, Verdict::Reached(Outcome::Passed, summary))
}

fn evacuation(manifest: &Manifest, node: &Node, seen: &NodeSnapshot) -> Status {
    let leaving = || seen.residents.iter().filter(|resident| manifest.leaving.contains(&resident.id));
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
    match manifest.still_here(seen) {
        0 => Status::Passed(format!(
            "{} ended on the node",
            words::count(manifest.leaving.len(), "allocation")
        )),
        left => Status::Pending(format!("{} to end on the node", words::count(left, "allocation"))),
    }
}

fn system_jobs(manifest: &Manifest, seen: &NodeSnapshot, now: Now) -> Status {
    if manifest.staying.is_empty() {
        return Status::Skipped("no system job is meant to stay".into());
    }
    let mut running = Vec::new();
    for (job_key, name) in &manifest.staying {
        let Some((snapshot, job, group)) = seen.group(job_key, name) else { continue };
        let name = group_name(job_key, name);
        let is_here = |a: &&Allocation| a.node_id == manifest.node_id && a.group == group.name && a.is_live();
        match snapshot.allocations.iter().find(is_here) {
            Some(allocation) if vitals(job, group, snapshot, now).is_up(allocation) => running.push(name),
            Some(_) => return Status::Pending(format!("{name} to run again on the node")),
            None => {
                return Status::failed(format!("{name} was meant to stay, and no longer runs on the node"));
            }
        }
    }
    Status::Passed(format!("still running: {}", words::some_of(running, 10)))
}

/// The group's shortage of room, if it has one.
pub fn lack<'a>(snapshot: &'a Snapshot, group: &'a Group) -> Option<Lack<'a>> {
    let live = snapshot.allocations.iter().filter(|a| serves(a, &group.name) && a.is_live()).count();
    Lack::latest(snapshot.evaluations.iter(), &group.name).filter(|_| live < group.count)
}

fn replacement(
    manifest: &Manifest,
    owed: &Owed,
    seen: &NodeSnapshot,
    timeout: Duration,
    now: Now,
) -> (Status, Tally) {
    let name = owed.name();
    let Some((snapshot, job, group)) = seen.group(&owed.job, &owed.group) else {
        return (
            Status::Skipped("the job was stopped".into()),
            Tally { group: name, desired: 0, healthy: 0 },
        );
    };
    let vitals = vitals(job, group, snapshot, now);
    let members = snapshot.allocations.iter().filter(|allocation| serves(allocation, &owed.group));
    let (here, elsewhere): (Vec<&Allocation>, Vec<&Allocation>) =
        members.partition(|a| a.node_id == manifest.node_id);
    let is_healthy =
        |a: &Allocation| if owed.sound.contains(&a.id) { is_sound(&vitals, a) } else { vitals.is_healthy(a) };
    let (desired, healthy) =
        (owed.healthy.min(group.count), elsewhere.iter().filter(|a| is_healthy(a)).count());

    // Replacements placed after a blocked evaluation are not linked to what they replace, so slots are counted.
    let recovered: HashSet<&str> =
        elsewhere.iter().filter(|a| is_healthy(a)).map(|a| a.name.as_str()).collect();
    let bad = elsewhere.iter().filter(|a| a.create_index > owed.index && is_doomed(&vitals, a, now));
    let bad: HashSet<&str> = bad.map(|a| a.name.as_str()).filter(|slot| !recovered.contains(slot)).collect();
    let mut departed = here.iter().filter(|a| manifest.leaving.contains(&a.id) && !a.is_wanted());
    let is_stranded =
        |old: &&Allocation| old.next_allocation.is_empty() && recovered.contains(old.name.as_str());

    let status = if group.ephemeral_disk.migrate && departed.any(is_stranded) {
        Status::failed(format!("{name} was replaced without its ephemeral disk, which is still on the node"))
    } else if healthy >= desired {
        Status::Passed(format!("{healthy} of {desired} healthy elsewhere"))
    } else if bad.len() > group.count - desired {
        Status::failed(format!("a replacement for {name} is not healthy"))
    } else if let Some(lack) = lack(snapshot, group)
        .filter(|_| here.iter().chain(&elsewhere).filter(|a| a.is_live()).count() < desired)
    {
        let lack = Lack { group: &name, ..lack };
        if here.iter().any(|allocation| allocation.is_live()) && is_about_to_force(seen, now) {
            Status::Failed(
                Outcome::Unplaced,
                format!("no room for {name}, and the deadline would kill the rest of it"),
            )
        } else {
            lack.status(lack.waited(elsewhere.iter().copied(), now), timeout)
        }
    } else {
        Status::Pending(format!("{name} to be healthy elsewhere ({healthy} of {desired})"))
    };
    (status, Tally { group: name, desired, healthy })
}

fn is_about_to_force(seen: &NodeSnapshot, now: Now) -> bool {
    let deadline = seen.node.as_ref().and_then(|node| node.drain_strategy.as_ref()?.force_deadline.0);
    deadline.is_some_and(|deadline| deadline.since(now.moment) <= Duration::from_secs(2))
}

/// Nomad's drainer takes any health verdict as good, and moves the next allocation at once. So a
/// failing check counts as soon as there is no time left to pass `min_healthy_time`, which is
/// before the drainer hears of it.
fn is_doomed(vitals: &Vitals, allocation: &Allocation, now: Now) -> bool {
    let HealthPolicy { healthy_deadline, min_healthy_time, .. } = &vitals.policy;
    let first = |kind: &str| {
        let events = allocation.tasks().flat_map(|(_, state)| &state.events);
        events.filter(|event| event.kind == kind).map(|event| event.time).min()
    };
    // The health timer starts once the ephemeral disk has arrived, just before the first task is set up.
    let preparation =
        first("Task Setup").zip(first("Received")).map(|(setup, received)| setup.since(received));
    let age = now.moment.since(allocation.create_time).saturating_sub(preparation.unwrap_or_default());
    let is_failing =
        vitals.checks_are_green(allocation) == Some(false) && vitals.failing_check(allocation).is_some();
    let is_too_late = age > healthy_deadline.duration().saturating_sub(min_healthy_time.duration());
    // Nomad 1.6 gives no verdict outside a deployment.
    let is_overdue =
        allocation.tasks().any(|(_, state)| state.restarts > 0) && age > healthy_deadline.duration();
    allocation.has_failed()
        || (allocation.is_live()
            && (vitals.nomads_word(allocation) == Some(false)
                || (is_failing && is_too_late)
                || (is_overdue && !vitals.is_up(allocation))))
}
