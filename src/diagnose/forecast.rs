//! What a drain will do to a node's work, said before it starts.

use std::collections::BTreeMap;

use super::exposure::Changeover;
use crate::nomad::model::Kind;
use crate::result::{Code, Finding};
use crate::text::Line;
use crate::verdict::drain::{self, Inventory, NodeSnapshot};
use crate::words;

/// A line for each group on the node.
pub fn forecast(inventory: &Inventory, seen: &NodeSnapshot) -> Vec<Line> {
    let mut groups = BTreeMap::<(String, &str), usize>::new();
    for allocation in seen.allocations.iter().filter(|allocation| !allocation.has_ended()) {
        let fate = match seen.group(&drain::key(allocation), &allocation.group).map(|(_, job, _)| job.kind())
        {
            _ if !inventory.leaving.contains(&allocation.id) => "would stay",
            Some(Kind::Service) => "would move",
            Some(Kind::Batch | Kind::Sysbatch) => "would run until done",
            _ => "would stop",
        };
        *groups.entry((drain::group_name(&drain::key(allocation), &allocation.group), fate)).or_default() +=
            1;
    }
    groups
        .into_iter()
        .map(|((name, fate), n)| format!("  {name}: {} {fate}", words::count(n, "allocation")).into())
        .collect()
}

pub fn risks(inventory: &Inventory, seen: &NodeSnapshot, is_forced: bool, is_probed: bool) -> Vec<Finding> {
    let down = seen.node.iter().filter(|node| node.is_down());
    let mut risks = Vec::from_iter(down.map(|_| {
        Finding::warning(Code::NodeLost, "the node is down, so its old tasks may still be running")
    }));
    for affected in &inventory.services {
        let name = affected.name();
        if affected.healthy < affected.count {
            let message = format!(
                "{name} was not healthy before the drain ({} of {})",
                affected.healthy, affected.count
            );
            risks.push(Finding::warning(Code::AlreadyUnhealthy, message));
        }
        let is_here =
            |allocation: &&crate::nomad::model::Allocation| affected.healthy_before.contains(&allocation.id);
        let here = seen.allocations.iter().filter(is_here).count();
        if here > 0 && here == affected.healthy && (here == 1 || is_forced) {
            let message = format!("{name} will be down until its replacement is up: it runs nowhere else");
            risks.push(Finding::warning(Code::BrieflyDown, message));
        }
        if let Some((_, _, group)) = seen.group(&affected.job, &affected.group).filter(|_| here > 0) {
            let is_alone = group.count == 1;
            let changeover = Changeover {
                name: &name,
                new: group,
                running: group,
                is_alone,
                has_canaries: false,
                is_probed,
            };
            risks.extend(changeover.warnings().into_iter().map(|(warning, _)| warning));
        }
    }
    risks
}
