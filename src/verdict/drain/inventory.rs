//! What a node holds before its drain, and so what the drain has to account for.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::nomad::model::{Allocation, ClientStatus, Group, HealthPolicy, Job, Kind, Node};
use crate::verdict::{HealthRules, Now, Snapshot};

/// Namespace and ID.
pub type JobKey = (String, String);

#[derive(Clone, Debug, Default)]
pub struct NodeSnapshot {
    pub node: Option<Node>,
    /// Every allocation that Nomad lists on the node.
    pub allocations: Vec<Allocation>,
    pub jobs: BTreeMap<JobKey, Snapshot>,
}

pub fn key(allocation: &Allocation) -> JobKey {
    (allocation.namespace.clone(), allocation.job_id.clone())
}

/// Whether the allocation has yet to leave, or has left and may still need a replacement.
pub fn is_involved(node: &Node, allocation: &Allocation) -> bool {
    !allocation.has_ended() || has_departed(node, allocation)
}

fn has_departed(node: &Node, allocation: &Allocation) -> bool {
    match allocation.client_status {
        ClientStatus::Lost => node.is_down(),
        _ => allocation.desired_transition.migrate && !allocation.is_wanted() && !allocation.has_failed(),
    }
}

/// Whether the slot of an allocation that left has been filled, whatever has happened to it since.
fn was_replaced(departed: &Allocation, snapshot: &Snapshot, rules: &HealthRules) -> bool {
    let mut replacements = snapshot.allocations.iter().filter(|a| {
        a.name == departed.name && a.create_index > departed.create_index && serves(a, &departed.group)
    });
    replacements.any(|replacement| {
        // Nomad 1.6 gives no verdict outside a deployment.
        let has_lasted =
            replacement.modify_time.since(replacement.create_time) > rules.policy.healthy_deadline.duration();
        (replacement.node_id == departed.node_id && replacement.is_live())
            || replacement.deployment_status.healthy.unwrap_or(has_lasted)
    })
}

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub node_id: String,
    pub leaving: HashSet<String>,
    /// The system groups that `--ignore-system` leaves running.
    pub staying: BTreeSet<(JobKey, String)>,
    pub services: Vec<AffectedGroup>,
    /// `--force` was given.
    pub may_kill: bool,
}

/// A service group with allocations on the node.
#[derive(Clone, Debug)]
pub struct AffectedGroup {
    pub job: JobKey,
    pub group: String,
    pub count: usize,
    /// How many must be healthy elsewhere.
    pub healthy: usize,
    /// Those that were healthy elsewhere already, and need not prove it again.
    pub healthy_before: HashSet<String>,
    /// Replacements are newer than this.
    pub index: u64,
    /// The job's latest index when the run came to the node.
    pub arrival_index: u64,
}

impl AffectedGroup {
    pub fn name(&self) -> String {
        group_name(&self.job, &self.group)
    }
}

pub fn group_name((namespace, id): &JobKey, group: &str) -> String {
    if namespace == "default" { format!("{id}/{group}") } else { format!("{namespace}/{id}/{group}") }
}

/// A replacement is judged by the group's `migrate` block, as Nomad's drainer does.
pub fn health_rules<'a>(job: &'a Job, group: &'a Group, snapshot: &'a Snapshot, now: Now) -> HealthRules<'a> {
    HealthRules::new(job, group, group.migrate.clone().unwrap_or_else(HealthPolicy::standard), snapshot, now)
}

/// A canary that has yet to be promoted replaces no allocation.
pub(super) fn serves(allocation: &Allocation, group: &str) -> bool {
    allocation.group == group && !allocation.deployment_status.canary
}

pub(super) fn is_serving(rules: &HealthRules, allocation: &Allocation) -> bool {
    rules.is_up(allocation)
        && rules.deployment_health(allocation) != Some(false)
        && !rules.checks_object(allocation)
}

impl NodeSnapshot {
    /// A group of a job that is still meant to run.
    pub fn group(&self, job: &JobKey, name: &str) -> Option<(&Snapshot, &Job, &Group)> {
        let snapshot = self.jobs.get(job)?;
        let job = snapshot.job.as_ref().filter(|job| !job.stop)?;
        Some((snapshot, job, job.group(name)?))
    }
}

impl Inventory {
    pub fn take(node: &Node, seen: &NodeSnapshot, ignore_system: bool) -> Self {
        let mut inventory = Self { node_id: node.id.clone(), ..Self::default() };
        let mut services = BTreeMap::<(JobKey, &str), Vec<&Allocation>>::new();
        for allocation in seen.allocations.iter().filter(|allocation| is_involved(node, allocation)) {
            let mut is_part_of_this_drain = !allocation.has_ended() || node.is_draining();
            match seen.group(&key(allocation), &allocation.group) {
                Some((_, job, _)) if job.kind() == Kind::System && ignore_system && allocation.is_live() => {
                    if allocation.client_status == ClientStatus::Running {
                        inventory.staying.insert((key(allocation), allocation.group.clone()));
                    }
                    continue;
                }
                // Running a failed drain again must not pass on an empty node, with the service still down.
                Some((snapshot, job, group)) if job.kind() == Kind::Service => {
                    let rules = health_rules(job, group, snapshot, Now::default());
                    is_part_of_this_drain =
                        !allocation.has_ended() || !was_replaced(allocation, snapshot, &rules);
                    if is_part_of_this_drain {
                        services.entry((key(allocation), &allocation.group)).or_default().push(allocation);
                    }
                }
                _ => {}
            }
            if is_part_of_this_drain && allocation.client_status != ClientStatus::Lost {
                inventory.leaving.insert(allocation.id.clone());
            }
        }
        let affected = services
            .into_iter()
            .filter_map(|((job, group), here)| Self::affected(node, seen, job, group, &here));
        inventory.services = affected.collect();
        inventory
    }

    /// Of those that have to leave, the ones that are meant to finish.
    pub fn batch_work<'a>(
        &self,
        seen: &'a NodeSnapshot,
    ) -> impl Iterator<Item = (&'a Allocation, &'a Group)> {
        seen.allocations.iter().filter(|one| self.leaving.contains(&one.id)).filter_map(|one| {
            let (_, job, group) = seen.group(&key(one), &one.group)?;
            job.kind().is_batch().then_some((one, group))
        })
    }

    /// How many of those that have to leave have yet to end.
    pub fn still_here(&self, seen: &NodeSnapshot) -> usize {
        seen.allocations
            .iter()
            .filter(|allocation| self.leaving.contains(&allocation.id) && !allocation.has_ended())
            .count()
    }

    fn affected(
        node: &Node,
        seen: &NodeSnapshot,
        key: JobKey,
        name: &str,
        here: &[&Allocation],
    ) -> Option<AffectedGroup> {
        let (snapshot, job, group) = seen.group(&key, name)?;
        let rules = health_rules(job, group, snapshot, Now::default());
        let members = || snapshot.allocations.iter().filter(|allocation| serves(allocation, name));
        let moved: Vec<&&Allocation> =
            here.iter().filter(|a| has_departed(node, a) && serves(a, name)).collect();
        // When we join a drain late, what was made after the first move is a replacement still to be proven.
        let replacements: HashSet<&str> = moved.iter().map(|allocation| allocation.name.as_str()).collect();
        let is_replacement = |allocation: &Allocation| {
            allocation.node_id != node.id && replacements.contains(allocation.name.as_str())
        };
        let healthy_before: Vec<&Allocation> =
            members().filter(|a| !is_replacement(a) && is_serving(&rules, a)).collect();
        let moved_in_health: HashSet<&str> = moved
            .iter()
            .filter(|a| a.deployment_status.healthy != Some(false))
            .map(|a| a.name.as_str())
            .collect();
        let first_replacement = members()
            .filter(|a| is_replacement(a) && a.is_wanted())
            .map(|a| a.create_index.saturating_sub(1))
            .min();
        Some(AffectedGroup {
            job: key,
            group: name.to_owned(),
            count: group.count,
            healthy: (healthy_before.len() + moved_in_health.len()).min(group.count),
            healthy_before: healthy_before.iter().map(|allocation| allocation.id.clone()).collect(),
            arrival_index: snapshot.latest_index(),
            index: first_replacement.unwrap_or_else(|| snapshot.latest_index()),
        })
    }
}
