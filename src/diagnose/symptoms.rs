//! What is wrong in a snapshot, one entry for each allocation that shows it.

use super::allocation::{cut_short, lost};
use super::placement;
use super::symptom::{GroupContext, Symptom};
use crate::nomad::model::{Allocation, ClientStatus, Job};
use crate::verdict::drain::{self, Inventory, NodeSnapshot};
use crate::verdict::{HealthRules, Now, Snapshot, VersionView, evaluation, scheduling};

pub fn job_symptoms<'a>(view: &VersionView<'a>) -> Vec<Symptom<'a>> {
    let mut symptoms = Vec::new();
    for group in &view.job.groups {
        let VersionView { job, now, .. } = *view;
        let context =
            GroupContext { job, group, name: group.name.clone(), rules: view.health_rules(group), now };
        for slot in view.slots(group) {
            let is_well = slot.last().is_some_and(|last| context.is_well(last));
            for (position, &allocation) in slot.iter().enumerate() {
                let is_last = position + 1 == slot.len();
                let is_unwell = is_last && !is_well && (allocation.is_wanted() || job.kind().is_batch());
                let has_restarted = is_last && allocation.is_live() && allocation.restarts() > 0;
                if is_unwell || has_restarted || view.changed_during_run(allocation) {
                    let found = context.examine(allocation, view.ours(group).len());
                    symptoms
                        .extend(found.into_iter().map(|symptom| Symptom { is_current: !is_well, ..symptom }));
                }
            }
        }
    }
    if !evaluation::status(view).is_pending() {
        for shortage in scheduling::shortages(view) {
            if shortage.shortage.is_none() && evaluation::is_collected(view) {
                symptoms.push(placement::collected_symptom(shortage.group, view.job));
            } else {
                symptoms.extend(placement::shortage_symptoms(shortage.group, shortage.shortage, view.job));
            }
        }
    }
    // An old version's allocation on a disconnected node can hold a rollout up to its deadline.
    let is_only_cause = !symptoms.iter().any(|symptom| symptom.is_current);
    for allocation in &view.snapshot.allocations {
        if allocation.client_status == ClientStatus::Unknown && allocation.job_version != view.job.version {
            symptoms.extend(lost(&allocation.group, allocation, false).map(|symptom| Symptom {
                allocation: Some(allocation),
                is_current: is_only_cause,
                ..symptom
            }));
        }
    }
    symptoms
}

/// The tasks that have failed on their way out, of the allocations that have changed since `index`.
pub fn shutdown_symptoms<'a>(job: &'a Job, snapshot: &'a Snapshot, index: u64) -> Vec<Symptom<'a>> {
    let now = Now::default();
    let mut symptoms = Vec::new();
    for allocation in snapshot.allocations.iter().filter(|one| one.modify_index > index) {
        if let Some(group) = job.group(&allocation.group)
            && allocation.has_failed()
            && !allocation.failed_while_wanted()
        {
            let rules = HealthRules::new(job, group, group.health_policy(), snapshot, now);
            let context = GroupContext { job, group, name: group.name.clone(), rules, now };
            symptoms.extend(context.examine(allocation, group.count));
        }
    }
    symptoms
}

pub fn node_symptoms<'a>(inventory: &Inventory, seen: &'a NodeSnapshot, now: Now) -> Vec<Symptom<'a>> {
    let mut symptoms = Vec::new();
    for affected in &inventory.services {
        let Some((snapshot, job, group)) = seen.group(&affected.job, &affected.group) else { continue };
        let rules = drain::health_rules(job, group, snapshot, now);
        let context = GroupContext { job, group, name: affected.name(), rules, now };
        let is_replacement = |a: &&Allocation| a.group == affected.group && a.create_index > affected.index;
        let replacements: Vec<&Allocation> = snapshot.allocations.iter().filter(is_replacement).collect();
        let has_more_to_move = snapshot
            .allocations
            .iter()
            .any(|a| a.group == group.name && a.node_id == inventory.node_id && a.is_live());
        for &allocation in &replacements {
            let peers = replacements.len();
            let mut found = context.examine(allocation, peers);
            if found.is_empty() && drain::is_mark_late(&context.rules, allocation, has_more_to_move, now) {
                found.push(Symptom {
                    allocation: Some(allocation),
                    peers,
                    ..context.missed_deadline(allocation)
                });
            }
            symptoms.extend(found);
        }
        if let Some(shortage) = drain::shortage(snapshot, group) {
            symptoms.extend(placement::named_symptoms(&context.name, &group.name, shortage.shortage, job));
        }
    }
    for allocation in seen.allocations.iter().filter(|allocation| inventory.leaving.contains(&allocation.id))
    {
        let name = drain::group_name(&drain::key(allocation), &allocation.group);
        let batch_group = seen
            .group(&drain::key(allocation), &allocation.group)
            .filter(|(_, job, _)| job.kind().is_batch());
        let is_node_down = seen.node.as_ref().is_some_and(|node| node.is_down());
        let found =
            lost(&name, allocation, is_node_down).or_else(|| cut_short(&name, batch_group?.2, allocation));
        symptoms.extend(found.map(|symptom| Symptom {
            allocation: Some(allocation),
            peers: inventory.leaving.len(),
            ..symptom
        }));
    }
    symptoms
}
