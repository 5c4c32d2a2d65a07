//! The job version that is being judged, and the parts of a snapshot that are about it.

use std::collections::HashMap;
use std::time::Duration;

use super::{HealthRules, Now, Snapshot};
use crate::nomad::model::{Allocation, Deployment, Group, GroupRollout, Job, Kind};

#[derive(Clone, Debug)]
pub struct Target {
    /// The server's copy of the version. A purge restarts versions at 0; its `create_index` tells.
    pub job: Job,
    /// Evaluations made before this index have not seen our request.
    pub evaluation_index: u64,
    /// What was last modified at or before this index happened before we came.
    pub arrival_index: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub placement_timeout: Duration,
    /// Failures in a row that end a rollout early; `None` leaves it to Nomad's deadline.
    pub max_failures: Option<usize>,
}

pub struct VersionView<'a> {
    pub target: &'a Target,
    pub job: &'a Job,
    pub rules: &'a Rules,
    pub snapshot: &'a Snapshot,
    pub deployment: Option<&'a Deployment>,
    pub now: Now,
    ours: HashMap<&'a str, Vec<&'a Allocation>>,
}

impl<'a> VersionView<'a> {
    pub fn new(target: &'a Target, rules: &'a Rules, snapshot: &'a Snapshot, now: Now) -> Self {
        let job = &target.job;
        let deployment = snapshot.deployment_of(job);
        let replaced_until = system_replacement_index(job, snapshot);
        let is_rolled_out = job.kind() == Kind::Service && deployment.is_none_or(Deployment::has_succeeded);
        let is_ours = |a: &&Allocation| {
            let was_replaced = a.has_ended() && a.modify_index < replaced_until;
            (belongs_to(job, a) && !was_replaced) || (is_rolled_out && was_passed_over(job, a))
        };
        let mut ours: HashMap<&str, Vec<&Allocation>> = HashMap::new();
        for allocation in snapshot.allocations.iter().filter(is_ours) {
            ours.entry(&allocation.group).or_default().push(allocation);
        }
        for group in ours.values_mut() {
            group.sort_by_key(|allocation| allocation.create_index);
        }
        Self { target, job, rules, snapshot, deployment, now, ours }
    }

    /// The group's allocations at our version, oldest first.
    pub fn ours(&self, group: &Group) -> &[&'a Allocation] {
        self.ours.get(group.name.as_str()).map_or(&[], Vec::as_slice)
    }

    /// The same, as one list of attempts for each place that the group has to fill.
    pub fn slots(&self, group: &Group) -> Vec<Vec<&'a Allocation>> {
        let mut positions: HashMap<&str, usize> = HashMap::new();
        let mut slots: Vec<Vec<&Allocation>> = Vec::new();
        for &allocation in self.ours(group) {
            let key = if self.runs_on_every_node() { &allocation.node_id } else { &allocation.name };
            let position = *positions.entry(key).or_insert(slots.len());
            match slots.get_mut(position) {
                Some(slot) => slot.push(allocation),
                None => slots.push(vec![allocation]),
            }
        }
        slots
    }

    pub fn runs_on_every_node(&self) -> bool {
        self.job.kind().runs_on_every_node()
    }

    /// `web[0]`, or `web on node2`.
    pub fn slot_name(&self, allocation: &Allocation) -> String {
        if self.runs_on_every_node() {
            return format!("{} on {}", allocation.group, allocation.node_name);
        }
        format!("{}{}", allocation.group, allocation.name.rfind('[').map_or("", |at| &allocation.name[at..]))
    }

    /// The group's part in a deployment that is under way.
    pub fn active_rollout(&self, group: &Group) -> Option<&'a GroupRollout> {
        self.deployment.filter(|deployment| deployment.is_active())?.groups.get(&group.name)
    }

    pub fn health_rules(&self, group: &'a Group) -> HealthRules<'a> {
        let is_rolled_out = self.deployment.is_none_or(Deployment::has_succeeded);
        let rules = HealthRules::new(self.job, group, group.health_policy(), self.snapshot, self.now);
        rules.ignoring_unhealthy_marks_until(if is_rolled_out { self.target.arrival_index } else { 0 })
    }

    /// While a deployment is judging the group, an allocation also needs Nomad's healthy mark.
    pub fn healthy(&self, group: &'a Group) -> impl Iterator<Item = &'a Allocation> {
        let rules = self.health_rules(group);
        let needs_mark = self.active_rollout(group).is_some();
        self.ours(group).iter().copied().filter(move |allocation| {
            rules.is_healthy(allocation) && (!needs_mark || rules.deployment_health(allocation) == Some(true))
        })
    }

    pub fn changed_during_run(&self, allocation: &Allocation) -> bool {
        allocation.modify_index > self.target.arrival_index
    }
}

fn belongs_to(job: &Job, allocation: &Allocation) -> bool {
    // Any update by the scheduler stamps an allocation with the current version, even one that had
    // ended before that version was submitted.
    let ended_before_version = allocation.has_ended()
        && allocation.create_index < job.job_modify_index
        && allocation.last_event_time() < job.submit_time;
    allocation.job_version == job.version
        && allocation.create_index >= job.create_index
        && !ended_before_version
}

/// An update in place passes over a failed allocation, which keeps its slot and its old version.
fn was_passed_over(job: &Job, allocation: &Allocation) -> bool {
    allocation.job_version <= job.version
        && allocation.create_index >= job.create_index
        && allocation.is_wanted()
        && allocation.has_failed()
        && allocation.next_allocation.is_empty()
}

/// Registering a system job replaces its failed allocations on every eligible node. One that ended
/// before this index has either been replaced, or is on a node that no longer counts.
fn system_replacement_index(job: &Job, snapshot: &Snapshot) -> u64 {
    if job.kind() != Kind::System || snapshot.deployment_of(job).is_some_and(Deployment::has_failed) {
        return 0;
    }
    let registers =
        snapshot.evaluations.iter().filter(|e| e.is_complete() && e.triggered_by == "job-register");
    registers.map(|evaluation| evaluation.create_index).max().unwrap_or(0)
}
