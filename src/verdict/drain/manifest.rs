//! What a node holds before its drain, and so what the drain has to account for.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::nomad::model::{Allocation, ClientStatus, Group, HealthPolicy, Job, Kind, Node};
use crate::verdict::{Now, Snapshot, Vitals};

/// Namespace and ID.
pub type JobKey = (String, String);

#[derive(Clone, Debug, Default)]
pub struct NodeSnapshot {
    pub node: Option<Node>,
    /// Every allocation that Nomad lists on the node.
    pub residents: Vec<Allocation>,
    pub jobs: BTreeMap<JobKey, Snapshot>,
}

pub fn key(allocation: &Allocation) -> JobKey {
    (allocation.namespace.clone(), allocation.job_id.clone())
}

/// Whether the allocation has yet to leave, or has left and may still be owed a replacement.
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
fn was_made_good(departed: &Allocation, snapshot: &Snapshot, vitals: &Vitals) -> bool {
    let mut heirs = snapshot.allocations.iter().filter(|a| {
        a.name == departed.name && a.create_index > departed.create_index && serves(a, &departed.group)
    });
    heirs.any(|heir| {
        // Nomad 1.6 gives no verdict outside a deployment.
        let has_lasted = heir.modify_time.since(heir.create_time) > vitals.policy.healthy_deadline.duration();
        (heir.node_id == departed.node_id && heir.is_live())
            || heir.deployment_status.healthy.unwrap_or(has_lasted)
    })
}

#[derive(Clone, Debug, Default)]
pub struct Manifest {
    pub node_id: String,
    pub leaving: HashSet<String>,
    /// The system groups that `--ignore-system` leaves running.
    pub staying: BTreeSet<(JobKey, String)>,
    pub services: Vec<Owed>,
}

/// A service group with allocations on the node.
#[derive(Clone, Debug)]
pub struct Owed {
    pub job: JobKey,
    pub group: String,
    pub count: usize,
    /// How many must be healthy elsewhere.
    pub healthy: usize,
    /// Those that were healthy elsewhere already, and need not prove it again.
    pub sound: HashSet<String>,
    /// Replacements are newer than this.
    pub index: u64,
}

impl Owed {
    pub fn name(&self) -> String {
        group_name(&self.job, &self.group)
    }
}

pub fn group_name((namespace, id): &JobKey, group: &str) -> String {
    if namespace == "default" { format!("{id}/{group}") } else { format!("{namespace}/{id}/{group}") }
}

/// A replacement is judged by the group's `migrate` block, as Nomad's drainer does.
pub fn vitals<'a>(job: &'a Job, group: &'a Group, snapshot: &'a Snapshot, now: Now) -> Vitals<'a> {
    Vitals::new(job, group, group.migrate.clone().unwrap_or_else(HealthPolicy::standard), snapshot, now)
}

/// A canary that has yet to be promoted stands in for nothing.
pub(super) fn serves(allocation: &Allocation, group: &str) -> bool {
    allocation.group == group && !allocation.deployment_status.canary
}

pub(super) fn is_sound(vitals: &Vitals, allocation: &Allocation) -> bool {
    vitals.is_up(allocation)
        && vitals.nomads_word(allocation) != Some(false)
        && vitals.checks_are_green(allocation) != Some(false)
}

impl NodeSnapshot {
    /// A group of a job that is still meant to run.
    pub fn group(&self, job: &JobKey, name: &str) -> Option<(&Snapshot, &Job, &Group)> {
        let snapshot = self.jobs.get(job)?;
        let job = snapshot.job.as_ref().filter(|job| !job.stop)?;
        Some((snapshot, job, job.group(name)?))
    }
}

impl Manifest {
    pub fn take(node: &Node, seen: &NodeSnapshot, ignore_system: bool) -> Self {
        let mut manifest = Self { node_id: node.id.clone(), ..Self::default() };
        let mut services = BTreeMap::<(JobKey, &str), Vec<&Allocation>>::new();
        for resident in seen.residents.iter().filter(|resident| is_involved(node, resident)) {
            let mut is_part_of_this_drain = !resident.has_ended() || node.is_draining();
            match seen.group(&key(resident), &resident.group) {
                Some((_, job, _)) if job.kind() == Kind::System && ignore_system && resident.is_live() => {
                    if resident.client_status == ClientStatus::Running {
                        manifest.staying.insert((key(resident), resident.group.clone()));
                    }
                    continue;
                }
                // Running a failed drain again must not pass on an empty node, with the service still down.
                Some((snapshot, job, group)) if job.kind() == Kind::Service => {
                    let vitals = vitals(job, group, snapshot, Now::default());
                    is_part_of_this_drain =
                        !resident.has_ended() || !was_made_good(resident, snapshot, &vitals);
                    if is_part_of_this_drain {
                        services.entry((key(resident), &resident.group)).or_default().push(resident);
                    }
                }
                _ => {}
            }
            if is_part_of_this_drain && resident.client_status != ClientStatus::Lost {
                manifest.leaving.insert(resident.id.clone());
            }
        }
        let owed =
            services.into_iter().filter_map(|((job, group), here)| Self::owed(node, seen, job, group, &here));
        manifest.services = owed.collect();
        manifest
    }

    /// How many of those that have to leave have yet to end.
    pub fn still_here(&self, seen: &NodeSnapshot) -> usize {
        seen.residents
            .iter()
            .filter(|resident| self.leaving.contains(&resident.id) && !resident.has_ended())
            .count()
    }

    fn owed(node: &Node, seen: &NodeSnapshot, key: JobKey, name: &str, here: &[&Allocation]) -> Option<Owed> {
        let (snapshot, job, group) = seen.group(&key, name)?;
        let vitals = vitals(job, group, snapshot, Now::default());
        let members = || snapshot.allocations.iter().filter(|allocation| serves(allocation, name));
        let moved: Vec<&&Allocation> =
            here.iter().filter(|a| has_departed(node, a) && serves(a, name)).collect();
        // When we join a drain late, what was made after the first move is a replacement still to be proven.
        let heirs: HashSet<&str> = moved.iter().map(|allocation| allocation.name.as_str()).collect();
        let is_heir = |allocation: &Allocation| {
            allocation.node_id != node.id && heirs.contains(allocation.name.as_str())
        };
        let sound: Vec<&Allocation> = members().filter(|a| !is_heir(a) && is_sound(&vitals, a)).collect();
        let moved_in_health: HashSet<&str> = moved
            .iter()
            .filter(|a| a.deployment_status.healthy != Some(false))
            .map(|a| a.name.as_str())
            .collect();
        let first_heir =
            members().filter(|a| is_heir(a) && a.is_wanted()).map(|a| a.create_index.saturating_sub(1)).min();
        Some(Owed {
            job: key,
            group: name.to_owned(),
            count: group.count,
            healthy: (sound.len() + moved_in_health.len()).min(group.count),
            sound: sound.iter().map(|allocation| allocation.id.clone()).collect(),
            index: first_heir.unwrap_or_else(|| snapshot.latest_index()),
        })
    }
}
