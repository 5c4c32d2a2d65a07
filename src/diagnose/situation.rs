//! Where a job stands, in words.

use std::collections::BTreeMap;

use crate::nomad::model::{Allocation, ClientStatus};
use crate::verdict::{Scene, Snapshot};
use crate::words;

/// What runs now, and whether Nomad may still change that.
pub fn what_runs(snapshot: &Snapshot) -> String {
    let mut running = BTreeMap::<u64, usize>::new();
    let is_running = |allocation: &&Allocation| {
        allocation.is_live()
            && allocation.client_status == ClientStatus::Running
            && allocation.tasks().any(|(_, state)| state.is_running())
    };
    for allocation in snapshot.allocations.iter().filter(is_running) {
        *running.entry(allocation.job_version).or_default() += 1;
    }
    let versions =
        running.iter().map(|(version, &n)| format!("{} of v{version}", words::count(n, "allocation")));
    let runs = match running.len() {
        0 => "nothing is running".to_owned(),
        _ => format!("{} running", words::some_of(versions, 4)),
    };
    let next = match &snapshot.job {
        None => "the job no longer exists".to_owned(),
        Some(job) if job.stop => "the job is stopped".to_owned(),
        Some(job) if job.kind().is_batch() && job.is_dead() => "the job has ended".to_owned(),
        Some(job) => match snapshot.deployment_of(job) {
            Some(deployment) if deployment.has_failed() && job.kind().runs_on_every_node() => {
                format!(
                    "the deployment has failed, but Nomad may still put v{} on the other nodes",
                    job.version
                )
            }
            Some(deployment) if deployment.has_failed() => {
                format!("the rollout of v{} has stopped", job.version)
            }
            Some(deployment) if deployment.is_active() => {
                format!("the rollout of v{} goes on in Nomad", job.version)
            }
            _ => format!("v{} stays registered, and Nomad's work on it goes on", job.version),
        },
    };
    format!("{runs}; {next}")
}

/// Restarts and failures so far, to follow a progress line.
pub fn activity(scene: &Scene) -> String {
    let all = || {
        scene.job.groups.iter().flat_map(|group| scene.ours(group)).filter(|a| scene.changed_on_our_watch(a))
    };
    let failed = all().filter(|allocation| allocation.has_failed()).count();
    let is_restarting = |a: &Allocation| {
        a.tasks().any(|(_, state)| state.restarts > 0 && !state.is_running() && !state.is_dead())
    };
    let restarting = all().filter(|allocation| allocation.is_live() && is_restarting(allocation)).count();
    let parts = [(restarting, "restarting"), (failed, "failed")];
    parts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!(", {n} {what}")).collect()
}

/// Each distinct way that a batch job's last attempts exited: group, task and code, failures first.
pub fn task_exits(scene: &Scene) -> Vec<(String, String, i64)> {
    let mut exits = Vec::new();
    for group in scene.job.groups.iter().filter(|_| scene.job.kind().is_batch()) {
        for last in scene.slots(group).iter().filter_map(|slot| slot.last()) {
            for (task, state) in last.tasks().filter(|(_, state)| state.is_dead() && !state.was_killed()) {
                exits.extend(state.exit_code().map(|code| (group.name.clone(), task.to_owned(), code)));
            }
        }
    }
    exits.sort_by(|a, b| (a.2 == 0, a).cmp(&(b.2 == 0, b)));
    exits.dedup();
    exits
}
