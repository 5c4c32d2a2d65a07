//! Finding the nodes that the user means.

use crate::nomad::Nomad;
use crate::nomad::model::Node;
use crate::result::Failure;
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
