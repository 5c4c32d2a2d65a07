//! What a drain will do to a node's work, said before it starts.

use std::collections::BTreeMap;

use super::{Code, Finding};
use crate::nomad::model::Kind;
use crate::text::Line;
use crate::verdict::drain::{self, Manifest, NodeSnapshot};
use crate::words;

/// A line for each group on the node.
pub fn forecast(manifest: &Manifest, seen: &NodeSnapshot) -> Vec<Line> {
    let mut groups = BTreeMap::<(String, &str), usize>::new();
    for resident in seen.residents.iter().filter(|resident| !resident.has_ended()) {
        let fate = match seen.group(&drain::key(resident), &resident.group).map(|(_, job, _)| job.kind()) {
            _ if !manifest.leaving.contains(&resident.id) => "would stay",
            Some(Kind::Service) => "would move",
            Some(Kind::Batch | Kind::Sysbatch) => "would run until done, or be killed at the deadline",
            _ => "would stop",
        };
        *groups.entry((drain::group_name(&drain::key(resident), &resident.group), fate)).or_default() += 1;
    }
    groups
        .into_iter()
        .map(|((name, fate), n)| format!("  {name}: {} {fate}", words::count(n, "allocation")).into())
        .collect()
}

pub fn risks(manifest: &Manifest, seen: &NodeSnapshot, is_forced: bool) -> Vec<Finding> {
    let down = seen.node.iter().filter(|node| node.is_down());
    let mut risks = Vec::from_iter(down.map(|_| {
        Finding::warning(Code::NodeLost, "the node is down, so its old tasks may still be running")
    }));
    for owed in &manifest.services {
        let name = owed.name();
        if owed.healthy < owed.count {
            let message =
                format!("{name} was not healthy before the drain ({} of {})", owed.healthy, owed.count);
            risks.push(Finding::warning(Code::AlreadyUnhealthy, message));
        }
        let is_here = |resident: &&crate::nomad::model::Allocation| owed.sound.contains(&resident.id);
        let here = seen.residents.iter().filter(is_here).count();
        if here > 0 && here == owed.healthy && (here == 1 || is_forced) {
            let message = format!("{name} will be down until its replacement is up: it runs nowhere else");
            risks.push(Finding::warning(Code::BrieflyDown, message));
        }
    }
    risks
}
