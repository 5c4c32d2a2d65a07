//! Which nodes have left for good. Nomad's purge checks nothing: it kills a live node's work, and
//! purging a disconnected one runs that work twice.

use std::time::Duration;

use crate::nomad::model::{Allocation, Moment, Node, NodeEvent};
use crate::words;

#[derive(Clone, Copy)]
pub struct Policy {
    pub down_for: Duration,
    pub include_undrained: bool,
}

/// With the reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Keep(String),
    Remove(String),
}

const VANISHED: &str = "it went down without a drain (--include-undrained would take it)";

/// What the node list alone can settle, so that the rest need not be read.
pub fn decide_from_list(node: &Node, policy: Policy) -> Option<Decision> {
    if !node.is_down() {
        return Some(Decision::Keep(format!("it is {}, not down", node.status)));
    }
    let may_have_left = node.has_completed_a_drain() && !node.is_eligible();
    (!may_have_left && !policy.include_undrained).then(|| Decision::Keep(VANISHED.into()))
}

pub fn decide(node: &Node, allocations: &[Allocation], policy: Policy, now: Moment) -> Decision {
    if let Some(decision) = decide_from_list(node, policy) {
        return decision;
    }
    let unfinished = allocations.iter().filter(|allocation| !allocation.has_ended()).count();
    if unfinished > 0 {
        return Decision::Keep(format!("it has {} yet to end", words::count(unfinished, "allocation")));
    }
    let left = left_on_purpose(node);
    if !left && !policy.include_undrained {
        return Decision::Keep(VANISHED.into());
    }
    let Some(since) = down_since(node) else {
        return Decision::Keep("nothing says since when it is down".into());
    };
    let down = words::span(now.since(since));
    if now.since(since) < policy.down_for {
        // A reboot looks just like a departure.
        return Decision::Keep(format!(
            "it has been down for {down}, less than --down-for {}",
            words::span(policy.down_for)
        ));
    }
    Decision::Remove(format!("it {} {down} ago", if left { "was drained, and left" } else { "vanished" }))
}

fn last_heartbeat_missed(node: &Node) -> Option<usize> {
    node.events.iter().rposition(NodeEvent::is_missed_heartbeat)
}

/// `StatusUpdatedAt` is only the fallback, because eligibility changes and drains reset it.
fn down_since(node: &Node) -> Option<Moment> {
    let missed = last_heartbeat_missed(node).and_then(|at| node.events[at].timestamp.0);
    missed.or((node.status_updated_at > 0).then(|| Moment::from_seconds(node.status_updated_at)))
}

/// `LastDrain` survives a return to service and a later crash, so only the order of the events shows that it left.
fn left_on_purpose(node: &Node) -> bool {
    let before_leaving = &node.events[..last_heartbeat_missed(node).unwrap_or(0)];
    let last_change =
        before_leaving.iter().rfind(|event| event.is_drain_complete() || event.is_return_to_service());
    !node.is_eligible() && last_change.is_some_and(NodeEvent::is_drain_complete)
}
