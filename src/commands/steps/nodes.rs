//! Finding the nodes that the user means, and describing them.

use crate::commands::failure::Failure;
use crate::nomad::Nomad;
use crate::nomad::model::Node;
use crate::report::{Events, NodeFacts, Record, Subject};
use crate::text::Line;
use crate::words;

/// Each node once, in the order given.
pub fn resolve(nomad: &Nomad, names: &[String]) -> Result<Vec<Node>, Failure> {
    let all = nomad.nodes()?;
    let mut chosen: Vec<Node> = Vec::new();
    for name in names {
        // A name that also starts another node's ID is ambiguous: draining the wrong one is costly.
        let matches: Vec<&Node> =
            all.iter().filter(|node| node.name == *name || node.id.starts_with(name.as_str())).collect();
        match matches[..] {
            [node] if chosen.iter().any(|earlier| earlier.id == node.id) => {}
            [node] => chosen.push(node.clone()),
            [] => return Err(Failure::not_found(format!("no node has the name or ID \"{name}\""))),
            _ => {
                let candidates =
                    matches.iter().map(|node| format!("{} ({}, {})", node.id, node.name, node.status));
                let message = format!("\"{name}\" could be any of: {}", words::some_of(candidates, 10));
                return Err(Failure::usage(message).hint("give the node's ID"));
            }
        }
    }
    Ok(chosen)
}

pub fn open_record(node: &Node, events: &Events) -> Record {
    let mut record = Record::new(events, Subject::named(&node.name));
    note_state(&mut record, node);
    record
}

pub fn note_state(record: &mut Record, node: &Node) {
    record.update(|subject| {
        (subject.nodes, subject.now) =
            (vec![facts(node)], Some(format!("the node is {}", state(node)).into()))
    });
}

/// `ready and eligible`.
pub fn state(node: &Node) -> String {
    let scheduling =
        if node.is_draining() { "draining, which goes on in Nomad" } else { &node.scheduling_eligibility };
    format!("{} and {scheduling}", node.status)
}

pub fn facts(node: &Node) -> NodeFacts {
    NodeFacts {
        id: Line::from(&node.id),
        name: Line::from(&node.name),
        datacenter: Line::from(&node.datacenter),
        node_pool: Line::from(&node.node_pool),
        class: Line::from(&node.node_class),
        status: Line::from(&node.status),
        eligible: node.is_eligible(),
        draining: node.is_draining(),
        action: None,
    }
}
