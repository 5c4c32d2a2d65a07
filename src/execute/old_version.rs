//! What helps to tell whether a failure is the change's doing: what the change was, and how the
//! version before it is doing. Neither bears on a verdict, so a read that fails only leaves it out.

use std::collections::HashSet;
use std::time::Duration;

use crate::cluster::Cluster;
use crate::nomad::Nomad;
use crate::nomad::model::{
    Allocation, ClientStatus, Group, Job, TaskEvent, TaskState, allocation_of_service,
};
use crate::result::{Fact, OldVersion, Recorder};
use crate::verdict::VersionView;
use crate::{consul, diff, words};

/// A task that is down now, and crashed this shortly before the change, was still in its restarts.
const RECENT: Duration = Duration::from_secs(60);
const MAX_CHECK_READS: usize = 3;

/// For a version that this run has made.
pub fn tell(job: &Job, previous_version: u64, nomad: &Nomad, recorder: &Recorder) {
    let diff = nomad.for_evidence().changes(&job.id, job.version).ok().flatten();
    let changes = diff.as_ref().map(diff::describe_changes).unwrap_or_default();
    recorder.tell(Fact::Replaced { previous_version, changes });
}

/// For a version that has not passed.
pub fn tell_of_old_version(view: &VersionView, cluster: &Cluster, recorder: &Recorder) {
    if !view.job.kind().is_long_lived() {
        return;
    }
    let mut old = old_allocations(view);
    let is_running = |one: &Allocation| one.is_live() && one.client_status == ClientStatus::Running;
    let running = old.iter().filter(|one| is_running(one)).count();
    // What serves now matters more than the failed canary of an earlier try.
    old.sort_by_key(|one| (!one.is_live(), std::cmp::Reverse(one.job_version)));
    let mut check_reads = 0;
    let mut failure = None;
    for &allocation in &old {
        let mut why = crash(allocation, &view.target.first);
        if let Some(group) = view.job.group(&allocation.group)
            && (group.has_native_checks() || group.has_consul_checks())
            && why.is_none()
            && is_running(allocation)
            && check_reads < MAX_CHECK_READS
        {
            check_reads += 1;
            why = failing_check(allocation, view.job, group, cluster);
        }
        if let Some(why) = why {
            failure = Some(describe_failure(allocation, &why, &old, &view.target.first).into());
            break;
        }
    }
    recorder.tell(Fact::OldVersionSeen(OldVersion { running, failure }));
}

fn describe_failure(example: &Allocation, why: &str, old: &[&Allocation], change: &Job) -> String {
    let peers: Vec<&Allocation> =
        old.iter().copied().filter(|one| one.job_version == example.job_version).collect();
    let spread = match peers.iter().filter(|one| crash(one, change).as_deref() == Some(why)).count() {
        0 | 1 => example.node_name.clone(),
        count => format!("{count} of {}", words::count(peers.len(), "allocation")),
    };
    // Any update by the scheduler stamps an allocation with the current version, even one that has ended.
    let version = example.job_version.min(change.version.saturating_sub(1));
    let tense = if example.is_wanted() { "is" } else { "was" };
    format!("the old version, v{version}, {tense} failing too: {why} on {spread}")
}

/// Of the allocations from before our version, those that are live and the last in each place.
fn old_allocations<'a>(view: &VersionView<'a>) -> Vec<&'a Allocation> {
    let first = &view.target.first;
    // One that was updated in place is ours now.
    let ours: HashSet<&str> = view.all_ours().map(|allocation| allocation.id.as_str()).collect();
    let mut newest_first: Vec<&Allocation> = view.snapshot.allocations.iter().collect();
    newest_first.sort_by_key(|allocation| std::cmp::Reverse(allocation.create_index));
    let mut places = HashSet::new();
    let mut old = Vec::new();
    for allocation in newest_first {
        let is_old = allocation.create_index >= first.create_index
            && (allocation.job_version < first.version || allocation.create_index < first.job_modify_index);
        if !is_old {
            continue;
        }
        let place = if view.runs_on_every_node() { &allocation.node_id } else { &allocation.name };
        let is_last = places.insert((&allocation.group, place));
        let was_stopped_earlier = !allocation.is_wanted() && allocation.modify_index < first.job_modify_index;
        if (is_last || allocation.is_live()) && !was_stopped_earlier && !ours.contains(allocation.id.as_str())
        {
            old.push(allocation);
        }
    }
    old
}

fn crash(allocation: &Allocation, change: &Job) -> Option<String> {
    for (task, state) in allocation.tasks_while_wanted() {
        let what = match last_crash(&state, change) {
            Some(code) => format!("exited with code {code}"),
            None if state.failed => "failed".to_owned(),
            None => continue,
        };
        return Some(format!("{}/{task} {what}", allocation.group));
    }
    None
}

/// An exit that follows an order to stop or restart is no crash, and nor is one that it has got over.
fn last_crash(state: &TaskState, change: &Job) -> Option<i64> {
    let position = state.last_own_exit()?;
    let exit = &state.events[position];
    let has_started_again = state.events[position..].iter().any(TaskEvent::is_start);
    let age = change.submit_time.since(exit.time);
    let counts = state.failed || age.is_zero() || (!has_started_again && age < RECENT);
    (counts && (exit.exit_code != 0 || state.failed)).then_some(exit.exit_code)
}

fn failing_check(allocation: &Allocation, job: &Job, group: &Group, cluster: &Cluster) -> Option<String> {
    let mut check = None;
    if group.has_native_checks() {
        check = failing_in_nomad(allocation, &cluster.nomad);
    }
    if check.is_none() && group.has_consul_checks() {
        check = failing_in_consul(allocation, &consul::scopes(job, group), &cluster.consul);
    }
    Some(format!("check \"{}\" of {} fails", check?, allocation.group))
}

fn failing_in_nomad(allocation: &Allocation, nomad: &Nomad) -> Option<String> {
    let results = nomad.for_evidence().check_results(&allocation.id).ok()?;
    results.iter().find(|result| result.is_failing()).map(|result| result.check.clone())
}

/// Its services are searched for, because the change may have renamed them.
fn failing_in_consul(
    allocation: &Allocation,
    scopes: &[consul::Scope],
    access: &consul::Access,
) -> Option<String> {
    let consul = access.consul().ok()?;
    for service in consul.unless_down().ok()?.services_of(scopes, &[&allocation.id]).ok()? {
        let instances = consul.health(&service).ok()?.instances;
        let own =
            instances.iter().filter(|one| allocation_of_service(&one.service.id) == Some(&allocation.id));
        let mut checks = own.flat_map(|instance| instance.service_checks());
        if let Some(check) = checks.find(|check| !check.is_passing() && !check.is_warning()) {
            return Some(check.name.clone());
        }
    }
    None
}
