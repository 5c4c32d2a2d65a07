//! Nomad stops a service before it looks for room, so a drain takes down one that no other node could run.

use std::collections::HashMap;

use crate::nomad::model::Node;
use crate::nomad::{Nomad, Query};
use crate::result::{Code, Failure, Finding, Outcome};
use crate::verdict::constraints;
use crate::verdict::drain::{self, Inventory, NodeSnapshot};

pub fn refuse(inventory: &Inventory, seen: &NodeSnapshot, nomad: &Nomad) -> Result<(), Failure> {
    let others: Vec<Node> = nomad.nodes()?.into_iter().filter(|node| node.id != inventory.node_id).collect();
    let mut read: HashMap<&str, Option<Node>> = HashMap::new();
    let mut findings = Vec::new();
    'groups: for affected in inventory.services.iter().filter(|affected| affected.healthy > 0) {
        let mut here = seen.allocations.iter().filter(|one| drain::key(one) == affected.job);
        if !here.any(|one| one.group == affected.group && one.is_live()) {
            continue;
        }
        let Some(version) = nomad.in_namespace(&affected.job.0).current_version(&affected.job.1)? else {
            continue;
        };
        let Some(group) = version.job.group(&affected.group) else { continue };
        let peers = nomad
            .in_namespace(&affected.job.0)
            .read(&Query::allocations(&affected.job.1))?
            .value
            .unwrap_or_default()
            .0;
        let is_repelled = |node: &Node| {
            peers.iter().any(|one| one.node_id == node.id && constraints::repels(one, &version, group))
        };
        for listed in
            others.iter().filter(|node| constraints::takes_work_of(node, &version.job) && !is_repelled(node))
        {
            if !read.contains_key(listed.id.as_str()) {
                read.insert(&listed.id, nomad.node(&listed.id)?);
            }
            if read[listed.id.as_str()]
                .as_ref()
                .is_some_and(|node| !constraints::rule_out(node, &version, group))
            {
                continue 'groups;
            }
        }
        let message =
            format!("{} can run on no other eligible node, so a drain would take it down", affected.name());
        let hint = "add a node that meets its constraints, drivers and volumes, or give --force";
        findings.push(Finding::error(Code::NoNodes, message).hint(hint));
    }
    if findings.is_empty() { Ok(()) } else { Err(Failure { outcome: Outcome::Unplaced, findings }) }
}
