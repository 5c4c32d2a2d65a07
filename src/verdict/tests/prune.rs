use super::*;
use crate::verdict::prune::{self, Decision, Policy};

#[test]
fn a_node_has_left_only_if_its_events_say_so() {
    const DRAINED: &str = "Node drain complete";
    const MISSED: &str = "Node heartbeat missed";
    let policy = Policy { down_for: Duration::from_secs(3600), include_undrained: false };
    let now = Moment::from_rfc3339("2026-01-01T02:00:00Z").unwrap();
    for (status, events, at, unfinished, is_removed) in [
        ("down", &[DRAINED, MISSED][..], "00:00:00Z", 0, true),
        ("down", &[DRAINED, MISSED], "03:00:00+02:00", 0, true),
        ("down", &[DRAINED, MISSED], "01:30:00Z", 0, false),
        ("down", &[DRAINED, MISSED], "00:00:00Z", 1, false),
        ("disconnected", &[DRAINED, MISSED], "00:00:00Z", 0, false),
        ("initializing", &[DRAINED, MISSED], "00:00:00Z", 0, false),
        ("down", &[MISSED, DRAINED], "00:00:00Z", 0, false),
        ("down", &[DRAINED, "Node marked as eligible for scheduling", MISSED], "00:00:00Z", 0, false),
        ("down", &[DRAINED, MISSED, "Node re-registered", MISSED], "00:00:00Z", 0, false),
        ("down", &[DRAINED, MISSED, "Node reregistered by heartbeat", MISSED], "00:00:00Z", 0, false),
    ] {
        let events: Vec<_> = events
            .iter()
            .map(|message| json!({"Message": message, "Timestamp": format!("2026-01-01T{at}")}))
            .collect();
        let node = json!({"ID": "n", "Status": status, "SchedulingEligibility": "ineligible", "LastDrain": {"Status": "complete"}, "Events": events});
        let decision = prune::decide(
            &Node::deserialize(&node).unwrap(),
            &vec![Allocation::default(); unfinished],
            policy,
            now,
        );
        assert_eq!(matches!(decision, Decision::Remove(_)), is_removed, "{node}: {decision:?}");
    }
}
