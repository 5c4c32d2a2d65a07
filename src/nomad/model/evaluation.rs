use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::Moment;

model! {
    struct Evaluation(id: String = "ID") {
        namespace: String,
        job_id: String = "JobID",
        node_id: String = "NodeID",
        status: String,
        status_description: String,
        triggered_by: String,
        /// Why each group that could not be placed could not.
        shortages: BTreeMap<String, Shortage> = "FailedTGAllocs",
        plan_annotations: Option<IgnoredAny>,
        snapshot_index: u64,
        create_index: u64,
        modify_index: u64,
        create_time: Moment,
        modify_time: Moment,
    }

    struct Shortage {
        nodes_evaluated: usize,
        nodes_exhausted: usize,
        constraint_filtered: BTreeMap<String, usize>,
        dimension_exhausted: BTreeMap<String, usize>,
        quota_exhausted: Vec<String>,
    }
}

impl Evaluation {
    pub fn is_complete(&self) -> bool {
        self.status == "complete"
    }

    pub fn is_blocked(&self) -> bool {
        self.status == "blocked"
    }

    /// A register or a revert made it, or someone asked for it.
    pub fn is_from_register(&self) -> bool {
        self.triggered_by == "job-register"
    }

    pub fn is_from_stop(&self) -> bool {
        self.triggered_by == "job-deregister"
    }

    /// Evaluations have plan annotations from the same release on as system jobs have deployments.
    pub fn is_from_1_11(&self) -> bool {
        self.plan_annotations.is_some()
    }

    /// Due to run. One that waits out a disconnected node's grace period is not part of a rollout.
    pub fn is_pending(&self) -> bool {
        self.status == "pending" && self.triggered_by != "max-disconnect-timeout"
    }
}

impl Shortage {
    /// A node that the job is meant for has no room, as opposed to being ruled out by a constraint.
    pub fn is_exhaustion(&self) -> bool {
        self.nodes_exhausted > 0 || !self.quota_exhausted.is_empty() || self.is_unexplained()
    }

    /// A node was tried and not ruled out, and no reason is given. Nomad 1.6 drops the reason when it
    /// looks in vain for something to preempt, to free a port or a device.
    pub fn is_unexplained(&self) -> bool {
        self.nodes_evaluated > 0
            && self.constraint_filtered.is_empty()
            && self.dimension_exhausted.is_empty()
            && self.quota_exhausted.is_empty()
    }
}
