//! Finding the nodes that will never report the end of their allocations. Once a job is stopped, Nomad
//! may leave an allocation on a dead node as `running` for good.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use crate::nomad::Nomad;
use crate::nomad::model::Allocation;
use crate::parallel;

const GAP: Duration = Duration::from_secs(4);
/// An agent that is being restarted is back within this.
const GRACE: Duration = Duration::from_secs(20);
const NODES_AT_ONCE: usize = 8;

pub struct UnreachableNodes {
    asked: Instant,
    /// By node ID.
    since: HashMap<String, Instant>,
}

impl UnreachableNodes {
    pub fn new() -> Self {
        Self { asked: Instant::now(), since: HashMap::new() }
    }

    /// Asks after the nodes of these allocations if that is due, and gives the IDs of those that have stayed silent.
    pub fn nodes(&mut self, running: &[&Allocation], nomad: &Nomad) -> HashSet<String> {
        if self.asked.elapsed() >= GAP {
            let by_node: HashMap<&str, &str> = running.iter().map(|one| (&*one.node_id, &*one.id)).collect();
            let ask = |(node, allocation): (&str, &str)| {
                nomad.cannot_reach_client(allocation).then(|| node.to_owned())
            };
            let silent = parallel::map(by_node, NODES_AT_ONCE, ask).into_iter().flatten();
            self.asked = Instant::now();
            let before = std::mem::take(&mut self.since);
            for node in silent {
                let since = before.get(&node).copied().unwrap_or(self.asked);
                self.since.insert(node, since);
            }
        }
        let grace = GRACE.min(nomad.retry_for());
        let lasting = self.since.iter().filter(|(_, since)| self.asked.duration_since(**since) >= grace);
        lasting.map(|(node, _)| node.clone()).collect()
    }
}
