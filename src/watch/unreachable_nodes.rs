//! Finding the dead nodes whose work Nomad still lists as running. It does so for good with a sysbatch job
//! and with an allocation that it has stopped, and for five minutes with any job after an election.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::nomad::model::{Allocation, ClientStatus, Kind};
use crate::nomad::{ClientAnswer, Nomad};
use crate::parallel;
use crate::verdict::Snapshot;

const SHORTEST_GAP: Duration = Duration::from_secs(4);
const LONGEST_GAP: Duration = Duration::from_secs(60);
/// An agent that is being restarted is back within this.
const GRACE: Duration = Duration::from_secs(20);
const NODES_AT_ONCE: usize = 8;

pub struct UnreachableNodes {
    asked: Instant,
    /// By node ID: its last answer, and since when it has given no better.
    silent: HashMap<String, (ClientAnswer, Instant)>,
}

impl UnreachableNodes {
    pub fn new() -> Self {
        Self { asked: Instant::now(), silent: HashMap::new() }
    }

    /// For a verdict.
    pub fn read(&mut self, nomad: &Nomad, snapshot: &mut Snapshot, is_soaking: bool) {
        if is_soaking {
            self.ask(nomad, snapshot, true);
        }
        self.apply(nomad, snapshot);
    }

    /// Between verdicts. Returns whether there is news.
    pub fn poll(
        &mut self,
        nomad: &Nomad,
        snapshot: &mut Snapshot,
        is_soaking: bool,
        quiet_for: Duration,
    ) -> bool {
        let has_suspects = !self.silent.is_empty();
        let gap = if has_suspects { SHORTEST_GAP } else { (quiet_for / 2).clamp(SHORTEST_GAP, LONGEST_GAP) };
        let is_due = self.asked.elapsed() >= gap && (has_suspects || quiet_for >= SHORTEST_GAP);
        if is_due {
            self.ask(nomad, snapshot, is_soaking && has_suspects);
        }
        self.apply(nomad, snapshot);
        is_due && has_suspects
    }

    /// A native check is read from its node, so with `of_unchecked` only the other groups are asked after.
    fn ask(&mut self, nomad: &Nomad, snapshot: &Snapshot, of_unchecked: bool) {
        let is_unchecked = |allocation: &Allocation| {
            let group = snapshot.job.as_ref().and_then(|job| job.group(&allocation.group));
            allocation.is_live()
                && group.is_some_and(|one| !one.has_native_checks() || !one.health_policy().uses_checks())
        };
        let doubted = snapshot.allocations.iter().filter(|one| {
            let is_given_up =
                one.client_status == ClientStatus::Lost && self.silent.contains_key(&one.node_id);
            is_given_up || is_never_given_up(one, snapshot) || (of_unchecked && is_unchecked(one))
        });
        let by_node: HashMap<&str, &str> = doubted.map(|one| (&*one.node_id, &*one.id)).collect();
        let answers =
            parallel::map(by_node, NODES_AT_ONCE, |(node, allocation)| (node, nomad.ask_client(allocation)));
        self.asked = Instant::now();
        let before = std::mem::take(&mut self.silent);
        for (node, answer) in answers.into_iter().filter(|(_, answer)| *answer != ClientAnswer::Heard) {
            let since = before.get(node).map_or(self.asked, |(_, since)| *since);
            self.silent.insert(node.to_owned(), (answer, since));
        }
    }

    fn apply(&self, nomad: &Nomad, snapshot: &mut Snapshot) {
        let silences = self.silent.iter().map(|(node, (_, since))| (node.clone(), self.asked - *since));
        snapshot.unheard_nodes = silences.collect();
        for (node, (answer, since)) in &self.silent {
            if *answer != ClientAnswer::NoPath || self.asked - *since < GRACE.min(nomad.retry_for()) {
                continue;
            }
            for position in 0..snapshot.allocations.len() {
                let allocation = &snapshot.allocations[position];
                if allocation.node_id == *node && is_never_given_up(allocation, snapshot) {
                    snapshot.allocations[position].client_status = ClientStatus::Lost;
                }
            }
        }
    }
}

fn is_never_given_up(allocation: &Allocation, snapshot: &Snapshot) -> bool {
    let is_sysbatch = snapshot.job.as_ref().is_some_and(|job| job.kind() == Kind::Sysbatch);
    allocation.still_runs() && (is_sysbatch || !allocation.is_wanted())
}
