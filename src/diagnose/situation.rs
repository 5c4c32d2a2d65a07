//! Where a job stands, in words.

use std::collections::{BTreeMap, BTreeSet};

use crate::nomad::model::{Allocation, ClientStatus, Deployment, Job};
use crate::result::{Progress, TaskExit};
use crate::verdict::{self, Judgement, Snapshot, VersionView};
use crate::words;

/// `2 allocations of v6, 1 allocation of v7 running`.
pub fn running_versions(snapshot: &Snapshot) -> String {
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
    match running.len() {
        0 => "nothing is running".to_owned(),
        _ => format!("{} running", words::some_of(versions, 4)),
    }
}

/// What runs now, and whether Nomad may still change that.
pub fn what_runs(snapshot: &Snapshot) -> String {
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
            _ if has_rolled_out(job, snapshot) => format!("v{} has rolled out, and stays", job.version),
            _ => format!("v{} stays registered, and Nomad's work on it goes on", job.version),
        },
    };
    format!("{}; {next}", running_versions(snapshot))
}

fn has_rolled_out(job: &Job, snapshot: &Snapshot) -> bool {
    let mut live = snapshot.allocations.iter().filter(|one| one.is_live());
    let is_up =
        |one: &Allocation| one.job_version == job.version && one.client_status == ClientStatus::Running;
    let is_idle = snapshot.evaluations.iter().all(|one| one.is_complete());
    job.kind().is_long_lived()
        && snapshot
            .deployment_of(job)
            .map_or(is_idle && live.clone().count() > 0 && live.all(is_up), Deployment::has_succeeded)
}

/// `None` while there is nothing to count.
pub fn progress(view: &VersionView, judgement: &Judgement) -> Option<Progress> {
    if judgement.groups.iter().all(|count| count.desired == 0) {
        return None;
    }
    let all =
        || view.job.groups.iter().flat_map(|group| view.ours(group)).filter(|a| view.changed_during_run(a));
    let failed = all().filter(|allocation| allocation.has_failed()).count();
    let is_restarting = |a: &Allocation| {
        a.tasks().any(|(_, state)| state.restarts > 0 && !state.is_running() && !state.is_dead())
    };
    let restarting = all().filter(|allocation| allocation.is_live() && is_restarting(allocation)).count();
    Some(match verdict::canary_count(view) {
        (_, 0) => {
            let is_batch = view.job.kind().is_batch();
            Progress::Allocations { groups: judgement.groups.clone(), is_batch, restarting, failed }
        }
        (healthy, desired) => Progress::Canaries { healthy, desired, restarting, failed },
    })
}

/// Each distinct way that a batch job's last attempts exited, failures first.
pub fn task_exits(view: &VersionView) -> Vec<TaskExit> {
    if !view.job.kind().is_batch() {
        return Vec::new();
    }
    let mut exits = BTreeSet::new();
    for group in &view.job.groups {
        for last in view.last_attempts(group) {
            for (task, state) in last.tasks().filter(|(_, state)| state.is_dead() && !state.was_killed()) {
                exits.extend(state.exit_code().map(|code| (code == 0, &group.name, task, code)));
            }
        }
    }
    exits
        .into_iter()
        .map(|(_, group, task, code)| TaskExit { group: group.into(), task: task.into(), code })
        .collect()
}
