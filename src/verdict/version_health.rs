//! What is known of how a version fared. `Stable` alone misleads both ways: a version that crashed
//! after its deployment keeps the flag, and one that had no deployment never gets it.

use std::collections::HashMap;
use std::time::Duration;

use super::health::HealthRules;
use super::reading::Reading;
use super::snapshot::{Now, Snapshot};
use super::stall;
use super::view::{Rules, Target, VersionView};
use crate::nomad::Version;
use crate::nomad::model::{Allocation, Group, Job, Kind, Moment, TaskState};

/// A task that ran for this long after its last crash had got over it.
const LONGEST_RECOVERY: Duration = Duration::from_secs(60);

/// A job as it was before this run touched it.
#[derive(Default)]
pub struct History {
    pub snapshot: Snapshot,
    /// Newest first.
    pub versions: Vec<Version>,
    /// The versions that the release record says have failed, or were taken back.
    pub failed: Vec<u64>,
}

impl History {
    pub fn version(&self, number: u64) -> Option<&Version> {
        self.versions.iter().find(|version| version.job.version == number)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VersionHealth {
    Good,
    /// Its tasks or its checks failed, on this node.
    Failing(String),
    /// The run that released it said so, by a gate perhaps.
    Failed,
    /// Its rollout failed or was cut short, for this reason.
    Unfinished(String),
    /// Nomad keeps no record for a job of its kind, and nothing speaks against it.
    Unrecorded,
}

impl VersionHealth {
    /// To follow the version's name.
    pub fn words(&self) -> String {
        match self {
            Self::Good => "was healthy".into(),
            Self::Failing(node) => format!("was failing on {node}"),
            Self::Failed => "failed when it was released, or was taken back".into(),
            Self::Unfinished(why) => format!("never rolled out: {why}"),
            Self::Unrecorded => "is not known to have been healthy".into(),
        }
    }
}

/// `not_before` is a time that is known to have come.
pub fn of(job: &Job, history: &History, not_before: Moment) -> VersionHealth {
    if history.failed.contains(&job.version) {
        return VersionHealth::Failed;
    }
    observed(job, history, not_before)
}

/// Whether something is wrong with the version, by what Nomad shows.
pub fn is_unwell(job: &Job, history: &History) -> bool {
    matches!(observed(job, history, Moment(0)), VersionHealth::Failing(_) | VersionHealth::Unfinished(_))
}

fn observed(job: &Job, history: &History, not_before: Moment) -> VersionHealth {
    if job.kind().has_children() || job.is_parked() {
        return VersionHealth::Good;
    }
    let History { snapshot, versions, .. } = history;
    let now = Now { moment: snapshot.latest_moment().max(not_before), watched: Duration::ZERO };
    let target = Target::new(job.clone(), 0);
    let rules = Rules::default();
    let view = VersionView::new(&target, &rules, snapshot, now);
    let next = versions.iter().map(|version| &version.job).rfind(|next| next.version > job.version);
    if let Some(failed) = next.and_then(|next| failed_before(job, next, snapshot)) {
        return VersionHealth::Failing(failed.node_name.clone());
    }
    let mut served = 0;
    let mut is_whole = true;
    for group in &job.groups {
        let rules = view.health_rules(group);
        if let Some(failing) = view.last_attempts(group).find(|last| is_failing(last, &rules)) {
            return VersionHealth::Failing(failing.node_name.clone());
        }
        let up = view.ours(group).iter().filter(|allocation| has_served(allocation, group, &rules)).count();
        served += up;
        is_whole &= view.runs_on_every_node() || up >= group.count;
    }
    match view.deployment {
        Some(deployment) if deployment.has_succeeded() => VersionHealth::Good,
        Some(deployment) if deployment.has_failed() => VersionHealth::Unfinished(deployment.failure()),
        Some(_) => VersionHealth::Unfinished("its deployment did not finish".into()),
        None if !job.stable && left_nodes_behind(job, next, snapshot) => {
            VersionHealth::Unfinished("it did not reach every node".into())
        }
        None if job.stable || (is_whole && served > 0) => VersionHealth::Good,
        None if job.always_has_deployment() => {
            VersionHealth::Unfinished("no deployment of it succeeded".into())
        }
        None => VersionHealth::Unrecorded,
    }
}

/// Whether an older version of a system job ran on some node for as long as this one was current.
fn left_nodes_behind(job: &Job, next: Option<&Job>, snapshot: &Snapshot) -> bool {
    let outlived_it = |older: &Allocation| {
        // Before 1.11 a node that is not eligible keeps its old version, however the rollout went.
        if older.is_live() {
            return stall::has_system_deployments(snapshot);
        }
        let stop = older.stopped_at().zip(next);
        stop.is_some_and(|(stop, next)| stop > next.submit_time && next.submit_time > job.submit_time)
    };
    let mut older = snapshot.allocations.iter().filter(|allocation| allocation.job_version < job.version);
    job.kind() == Kind::System && older.any(outlived_it)
}

fn is_failing(last: &Allocation, rules: &HealthRules) -> bool {
    if last.failed_while_wanted() || rules.deployment_health(last) == Some(false) {
        return true;
    }
    if last.is_live() {
        return (last.restarts() > 0 && !rules.is_healthy(last)) || rules.checks_object(last);
    }
    let min_healthy_time = rules.policy.min_healthy_time.duration();
    last.tasks_while_wanted().any(|(_, state)| ended_while_crashing(&state, min_healthy_time))
}

/// A task that is stopped between two of its restarts ends as `complete`.
fn ended_while_crashing(state: &TaskState, min_healthy_time: Duration) -> bool {
    let Some(position) = state.last_own_exit() else { return false };
    let (before, since) = state.events.split_at(position);
    let (Some(start), Some(exit), Some(end)) = (before.last(), since.first(), since.last()) else {
        return false;
    };
    let needed = exit.time.since(start.time).min(LONGEST_RECOVERY).max(min_healthy_time);
    let has_recovered = since.iter().any(|event| event.is_start() && end.time.since(event.time) >= needed);
    exit.exit_code != 0 && !has_recovered
}

/// The scheduler stamps a failed allocation with the version that replaces it, so this goes by when
/// each was made.
fn failed_before<'a>(job: &Job, next: &Job, snapshot: &'a Snapshot) -> Option<&'a Allocation> {
    let its_time = job.job_modify_index..replaced_at(job, next, snapshot)?;
    // An older version's placement can land just after this one's register.
    let is_its = |one: &&Allocation| its_time.contains(&one.create_index) && one.job_version >= job.version;
    let mut made: Vec<&Allocation> = snapshot.allocations.iter().filter(is_its).collect();
    made.sort_by_key(|allocation| allocation.create_index);
    let mut last_attempts = HashMap::new();
    for allocation in made {
        let node = if job.kind().runs_on_every_node() { allocation.node_id.as_str() } else { "" };
        last_attempts.insert((node, &allocation.name), allocation);
    }
    let failed = last_attempts
        .into_values()
        .filter(|last| last.failed_while_wanted() && last.last_event_time() < next.submit_time);
    failed.min_by_key(|last| last.create_index)
}

/// Nomad keeps the stable version beyond the last six, and then `next` is not the one that replaced it. Only
/// that one's deployment can still tell when it came.
fn replaced_at(job: &Job, next: &Job, snapshot: &Snapshot) -> Option<u64> {
    if next.version == job.version + 1 {
        return Some(next.job_modify_index);
    }
    let successor = Job { version: job.version + 1, ..job.clone() };
    snapshot.deployment_of(&successor).map(|deployment| deployment.create_index)
}

fn has_served(allocation: &Allocation, group: &Group, rules: &HealthRules) -> bool {
    if allocation.is_wanted() {
        return rules.is_up(allocation)
            && matches!(rules.native_checks(allocation), Reading::Passing | Reading::Unreadable(_));
    }
    // Its checks are gone with it, so it takes Nomad's mark, or having had none to fail.
    let is_unchecked = !group.has_native_checks() && !group.has_consul_checks();
    let lasted =
        allocation.modify_time.since(allocation.create_time) >= rules.policy.min_healthy_time.duration();
    let ran = lasted && allocation.tasks().any(|(_, state)| state.exit_code().is_some());
    let was_well = (is_unchecked && ran) || allocation.deployment_status.healthy == Some(true);
    was_well
        && allocation.tasks_while_wanted().all(|(_, state)| state.restarts == 0)
        && !allocation.failed_while_wanted()
}
