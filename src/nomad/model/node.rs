use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::Date;

model! {
    /// A node as the list gives it, or in full.
    struct Node(id: String = "ID") {
        name: String,
        datacenter: String,
        node_pool: String,
        node_class: String,
        status: String,
        scheduling_eligibility: String,
        drain: bool,
        drain_strategy: Option<DrainStrategy>,
        last_drain: Option<LastDrain>,
        /// In seconds, and only in the full node; so are `drain_strategy` and the fields below.
        status_updated_at: i64,
        events: Vec<NodeEvent>,
        attributes: BTreeMap<String, String>,
        meta: BTreeMap<String, String>,
        host_volumes: BTreeMap<String, IgnoredAny>,
    }

    struct DrainStrategy {
        ignore_system_jobs: bool,
        force_deadline: Date,
    }

    struct LastDrain {
        status: String,
        started_at: Date,
        updated_at: Date,
    }

    struct NodeEvent {
        message: String,
        timestamp: Date,
    }

    struct Variable(path: String = "Path") {
        items: BTreeMap<String, String>,
        modify_index: u64,
    }

    struct Token {
        kind: String = "Type",
    }

    struct Policy(name: String = "Name") {
        rules: String,
    }
}

/// A reply that is only waited for, not read.
pub type Unread = IgnoredAny;

impl Node {
    pub fn is_ready(&self) -> bool {
        self.status == "ready"
    }

    pub fn is_down(&self) -> bool {
        self.status == "down"
    }

    pub fn is_eligible(&self) -> bool {
        self.scheduling_eligibility == "eligible"
    }

    pub fn is_draining(&self) -> bool {
        self.drain || self.drain_strategy.is_some()
    }

    pub fn has_completed_a_drain(&self) -> bool {
        self.last_drain.as_ref().is_some_and(|drain| drain.status == "complete")
    }
}

impl NodeEvent {
    pub fn is_drain_complete(&self) -> bool {
        self.message == "Node drain complete"
    }

    pub fn is_missed_heartbeat(&self) -> bool {
        self.message == "Node heartbeat missed"
    }

    /// The node registered again, or was made eligible.
    pub fn is_return_to_service(&self) -> bool {
        self.message.contains("registered") || self.message.contains("marked as eligible")
    }
}
