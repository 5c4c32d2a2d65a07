//! A system job passes when every eligible node runs it healthily, at least one does, and none was
//! exhausted. A deploy token often cannot read nodes, so the scheduler's own work says which are
//! eligible: once it has finished, they are the nodes where it wants our version.

use super::{Judgement, VersionView, rollout, scheduling};
use crate::nomad::model::{Allocation, ClientStatus, Group};

pub fn judge(view: &VersionView) -> Judgement {
    let is_busy = scheduling::is_busy(view);
    let is_rolling = is_busy || view.deployment.is_some_and(|deployment| deployment.is_active());
    let nodes = |group: &Group| {
        let served =
            view.slots(group).iter().filter(|slot| slot.last().is_some_and(|a| is_counted(a))).count();
        let still_to_come =
            if is_rolling { outdated(view).filter(|a| a.group == group.name).count() } else { 0 };
        if group.count == 0 { 0 } else { served + still_to_come }
    };
    let groups = &view.job.groups;
    let runs_nowhere =
        groups.iter().all(|group| nodes(group) == 0) && groups.iter().any(|group| group.count > 0);
    let unfinished = if is_busy {
        Some("the scheduler to reach every node")
    } else if runs_nowhere {
        Some("a node to run it")
    } else if view.deployment.is_some() && outdated(view).next().is_some() {
        // Where there are no deployments (before 1.11), an ineligible node keeps its old version.
        Some("the old version to stop")
    } else {
        None
    };
    rollout::judge(view, nodes, unfinished.map(String::from))
}

/// A disconnected node is not eligible.
fn is_counted(allocation: &Allocation) -> bool {
    allocation.is_wanted() && !matches!(allocation.client_status, ClientStatus::Unknown | ClientStatus::Lost)
}

fn outdated<'a>(view: &VersionView<'a>) -> impl Iterator<Item = &'a Allocation> + use<'a> {
    let version = view.job.version;
    view.snapshot.allocations.iter().filter(move |a| a.job_version != version && a.is_live() && is_counted(a))
}
