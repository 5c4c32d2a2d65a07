//! What a node's last drain left down, once Nomad has collected the allocations that left the node.
//! Nothing links a service to the node any more, so the time of that drain has to.

use std::time::Duration;

use super::inventory::{AffectedGroup, JobKey, NodeSnapshot, health_rules, is_serving, serves};
use crate::nomad::model::{Allocation, Evaluation, Group, Job, Kind, Moment, Node};
use crate::verdict::{Now, Snapshot};

/// The drain's times are whole seconds, and its last replacements come just after its end.
const MARGIN: Duration = Duration::from_secs(5);
/// A replacement that crashed was rescheduled some time after that.
const FIRST_RESCHEDULE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
pub struct DrainPeriod {
    start: Moment,
    end: Moment,
}

impl DrainPeriod {
    pub fn of(node: &Node) -> Option<Self> {
        let drain = node.last_drain.as_ref()?;
        Some(Self { start: drain.started_at.0?, end: drain.updated_at.0?.plus(MARGIN) })
    }

    /// The scheduler found no room for the job in this period, and still has not.
    pub fn left_blocked(self, evaluation: &Evaluation) -> bool {
        evaluation.is_blocked() && (self.start..=self.end).contains(&evaluation.create_time)
    }

    /// The slot was filled in this period, and Nomad has not found it healthy since.
    pub fn left_unproven(self, allocation: &Allocation) -> bool {
        let began_then = match allocation.reschedule_tracker.events.first() {
            Some(first) => (self.start..=self.end.plus(FIRST_RESCHEDULE)).contains(&first.reschedule_time),
            None => (self.start..=self.end).contains(&allocation.create_time),
        };
        began_then && allocation.is_wanted() && allocation.deployment_status.healthy != Some(true)
    }
}

pub fn groups_left_down(node: &Node, seen: &NodeSnapshot) -> Vec<AffectedGroup> {
    let Some(period) = DrainPeriod::of(node) else { return Vec::new() };
    let mut affected = Vec::new();
    for (key, snapshot) in &seen.jobs {
        // A job that was submitted since has troubles of its own.
        let is_candidate = |job: &&Job| {
            job.kind() == Kind::Service
                && !job.stop
                && job.submit_time <= period.start.plus(Duration::from_secs(1))
        };
        let Some(job) = snapshot.job.as_ref().filter(is_candidate) else { continue };
        affected.extend(job.groups.iter().filter_map(|group| left_down(period, key, job, group, snapshot)));
    }
    affected
}

fn left_down(
    period: DrainPeriod,
    key: &JobKey,
    job: &Job,
    group: &Group,
    snapshot: &Snapshot,
) -> Option<AffectedGroup> {
    let rules = health_rules(job, group, snapshot, Now::default());
    let members = snapshot.allocations.iter().filter(|allocation| serves(allocation, &group.name));
    let (serving, down): (Vec<&Allocation>, Vec<_>) = members.partition(|a| is_serving(&rules, a));
    let first_unproven = down.iter().filter(|a| period.left_unproven(a)).map(|a| a.create_index).min();
    let is_blocked =
        snapshot.evaluations.iter().any(|e| period.left_blocked(e) && e.shortages.contains_key(&group.name));
    if serving.len() >= group.count || (first_unproven.is_none() && !is_blocked) {
        return None;
    }
    Some(AffectedGroup {
        job: key.clone(),
        group: group.name.clone(),
        count: group.count,
        healthy: group.count,
        healthy_before: serving.iter().map(|allocation| allocation.id.clone()).collect(),
        index: first_unproven.map_or(snapshot.latest_index(), |index| index.saturating_sub(1)),
        arrival_index: snapshot.latest_index(),
    })
}
