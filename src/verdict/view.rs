//! The job version that is being judged, and the parts of a snapshot that are about it.

use std::collections::HashMap;
use std::time::Duration;

use super::health::HealthRules;
use super::reading::CheckPolicy;
use super::snapshot::{Now, Snapshot};
use crate::nomad::model::{Allocation, Deployment, Group, GroupRollout, Job, Kind};

#[derive(Clone, Debug)]
pub struct Target {
    /// The server's copy of the version. A purge restarts versions at 0; its `create_index` tells.
    pub job: Job,
    /// The oldest version whose allocations count as ours. It is not `job` once an autoscaler, say,
    /// has made a newer version of the same release.
    pub first: Job,
    /// Evaluations made before this index have not seen our request.
    pub evaluation_index: u64,
    /// What was last modified at or before this index happened before we came.
    pub arrival_index: u64,
    /// A healthy mark from after this index can stand in for a reading of the checks.
    pub marks_count_after: u64,
    /// The job's versions show that Nomad reverted this one to that, though its deployment is gone.
    pub auto_reverted_to: Option<u64>,
}

impl Target {
    pub fn new(job: Job, arrival_index: u64) -> Self {
        Self {
            first: job.clone(),
            evaluation_index: job.job_modify_index,
            job,
            arrival_index,
            marks_count_after: arrival_index,
            auto_reverted_to: None,
        }
    }

    pub fn includes(&self, allocation: &Allocation) -> bool {
        (self.first.version..=self.job.version).contains(&allocation.job_version)
            && allocation.create_index >= self.job.create_index
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    pub placement_timeout: Duration,
    /// Failures in a row that end a rollout early; `None` leaves it to Nomad's deadline.
    pub max_failures: Option<usize>,
    pub checks: CheckPolicy,
}

/// The attempts at one place that a group has to fill, oldest first.
pub type Slot<'a> = Vec<&'a Allocation>;

pub struct VersionView<'a> {
    pub target: &'a Target,
    pub job: &'a Job,
    pub rules: &'a Rules,
    pub snapshot: &'a Snapshot,
    pub deployment: Option<&'a Deployment>,
    pub now: Now,
    ours: HashMap<&'a str, Vec<&'a Allocation>>,
    slots: HashMap<&'a str, Vec<Slot<'a>>>,
}

impl<'a> VersionView<'a> {
    pub fn new(target: &'a Target, rules: &'a Rules, snapshot: &'a Snapshot, now: Now) -> Self {
        let job = &target.job;
        let deployment = snapshot.deployment_of(job);
        let replaced_until = system_replacement_index(job, snapshot);
        let is_ours = |a: &&Allocation| {
            let was_replaced = a.has_ended() && a.modify_index < replaced_until;
            target.includes(a) && !ended_before_version(&target.first, a) && !was_replaced
        };
        let mut ours: HashMap<&str, Vec<&Allocation>> = HashMap::new();
        for allocation in snapshot.allocations.iter().filter(is_ours) {
            ours.entry(&allocation.group).or_default().push(allocation);
        }
        if job.kind() == Kind::Service {
            for group in job.groups.iter().filter(|group| !is_yet_to_be_replaced(group, deployment)) {
                let own = ours.entry(&group.name).or_default();
                // Lowering the count leaves failed allocations behind too, in slots that are gone.
                if own.iter().filter(|a| a.is_live()).count() < group.count {
                    let others = snapshot.allocations.iter().filter(|a| a.group == group.name && !is_ours(a));
                    own.extend(others.filter(|a| was_passed_over(job, a)));
                }
            }
        }
        let mut slots = HashMap::new();
        for (group, allocations) in &mut ours {
            allocations.sort_by_key(|allocation| allocation.create_index);
            slots.insert(*group, into_slots(job, allocations));
        }
        Self { target, job, rules, snapshot, deployment, now, ours, slots }
    }

    /// The group's allocations at our version, oldest first.
    pub fn ours(&self, group: &Group) -> &[&'a Allocation] {
        self.ours.get(group.name.as_str()).map_or(&[], Vec::as_slice)
    }

    pub fn all_ours(&self) -> impl Iterator<Item = &'a Allocation> {
        self.job.groups.iter().flat_map(|group| self.ours(group)).copied()
    }

    pub fn slots(&self, group: &Group) -> &[Slot<'a>] {
        self.slots.get(group.name.as_str()).map_or(&[], Vec::as_slice)
    }

    /// The latest allocation in each slot.
    pub fn last_attempts(&self, group: &Group) -> impl Iterator<Item = &'a Allocation> + use<'a, '_> {
        self.slots(group).iter().filter_map(|slot| slot.last().copied())
    }

    pub fn runs_on_every_node(&self) -> bool {
        self.job.kind().runs_on_every_node()
    }

    /// `web[0]`, `web on node2`, or for a sysbatch group with a count, `web[1] on node2`.
    pub fn slot_name(&self, allocation: &Allocation) -> String {
        let Allocation { name, group, node_name, .. } = allocation;
        let index = name.rfind('[').map_or("", |at| &name[at..]);
        if !self.runs_on_every_node() {
            return format!("{group}{index}");
        }
        let has_several = self.job.group(group).is_some_and(|group| group.count > 1);
        format!("{group}{} on {node_name}", if has_several { index } else { "" })
    }

    /// The group's part in a deployment that is under way.
    pub fn active_rollout(&self, group: &Group) -> Option<&'a GroupRollout> {
        self.deployment.filter(|deployment| deployment.is_active())?.groups.get(&group.name)
    }

    /// The version that `auto_revert` went back to from ours.
    pub fn auto_reverted_to(&self) -> Option<u64> {
        self.deployment.and_then(Deployment::reverted_to).or(self.target.auto_reverted_to)
    }

    pub fn health_rules(&self, group: &'a Group) -> HealthRules<'a> {
        let is_rolled_out = self.deployment.is_none_or(Deployment::has_succeeded);
        HealthRules::new(self.job, group, group.health_policy(), self.snapshot, self.now)
            .with_evidence(self.rules.checks, self.target.marks_count_after)
            .ignoring_unhealthy_marks_until(if is_rolled_out { self.target.arrival_index } else { 0 })
    }

    /// While a deployment is judging the group, an allocation also needs Nomad's healthy mark.
    pub fn healthy(&self, group: &'a Group) -> Vec<&'a Allocation> {
        let rules = self.health_rules(group);
        let needs_mark = self.active_rollout(group).is_some();
        let mut healthy = Vec::new();
        for slot in self.slots(group) {
            let mut before: Option<&Allocation> = None;
            for &allocation in slot {
                if rules.is_healthy(allocation)
                    && rules.awaited_poststart(allocation).is_none()
                    && (!needs_mark || rules.deployment_health(allocation) == Some(true))
                    && before.is_none_or(|before| rules.has_outlasted(allocation, before))
                {
                    healthy.push(allocation);
                }
                before = Some(allocation);
            }
        }
        healthy
    }

    pub fn changed_during_run(&self, allocation: &Allocation) -> bool {
        allocation.modify_index > self.target.arrival_index
    }
}

/// A sysbatch group may have a count above 1, so there a slot is a node and a name.
fn into_slots<'a>(job: &Job, allocations: &[&'a Allocation]) -> Vec<Slot<'a>> {
    let mut positions: HashMap<(&str, &str), usize> = HashMap::new();
    let mut slots: Vec<Slot> = Vec::new();
    for &allocation in allocations {
        let node = if job.kind().runs_on_every_node() { allocation.node_id.as_str() } else { "" };
        let position = *positions.entry((node, &allocation.name)).or_insert(slots.len());
        match slots.get_mut(position) {
            Some(slot) => slot.push(allocation),
            None => slots.push(vec![allocation]),
        }
    }
    slots
}

/// Any update by the scheduler stamps an allocation with the current version, even one that had
/// ended before that version was submitted.
fn ended_before_version(job: &Job, allocation: &Allocation) -> bool {
    allocation.has_ended()
        && !allocation.was_collected()
        && allocation.create_index < job.job_modify_index
        && allocation.last_event_time() < job.submit_time
}

/// A deployment counts every allocation that it will replace or update, and no other.
fn is_yet_to_be_replaced(group: &Group, deployment: Option<&Deployment>) -> bool {
    let rollout = deployment.filter(|one| !one.has_succeeded()).and_then(|one| one.groups.get(&group.name));
    rollout.is_some_and(|rollout| rollout.desired_total >= group.count)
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
    let registers = snapshot.evaluations.iter().filter(|e| e.is_complete() && e.is_from_register());
    registers.map(|evaluation| evaluation.create_index).max().unwrap_or(0)
}
