use std::collections::BTreeMap;

model! {
    struct Deployment(id: String = "ID") {
        job_version: u64,
        job_create_index: u64,
        status: String,
        status_description: String,
        groups: BTreeMap<String, GroupRollout> = "TaskGroups",
        create_index: u64,
        modify_index: u64,
    }

    struct GroupRollout {
        auto_promote: bool,
        promoted: bool,
        desired_canaries: usize,
        desired_total: usize,
        placed_allocs: usize,
        healthy_allocs: usize,
        unhealthy_allocs: usize,
    }
}

impl Deployment {
    /// A multiregion deployment is `blocked`, then `unblocking`, once its own region is done.
    pub fn has_succeeded(&self) -> bool {
        matches!(self.status.as_str(), "successful" | "blocked" | "unblocking")
    }

    pub fn has_failed(&self) -> bool {
        self.status == "failed"
    }

    pub fn was_cancelled(&self) -> bool {
        self.status == "cancelled"
    }

    pub fn is_running(&self) -> bool {
        self.status == "running"
    }

    pub fn is_paused(&self) -> bool {
        self.status == "paused"
    }

    /// Also true of a status that we do not know.
    pub fn is_active(&self) -> bool {
        !self.has_succeeded() && !self.has_failed() && !self.was_cancelled()
    }

    /// Why it failed, as a clause.
    pub fn failure(&self) -> String {
        format!("the deployment failed: {}", self.status_description)
    }

    /// Failed through the API, and not by a deadline.
    pub fn was_failed_by_hand(&self) -> bool {
        self.has_failed() && self.status_description.starts_with("Deployment marked as failed")
    }

    /// The version that `auto_revert` went back to. Nomad says so only in the description.
    pub fn reverted_to(&self) -> Option<u64> {
        self.status_description.rsplit_once("- rolling back to job version ")?.1.trim().parse().ok()
    }

    pub fn canary_groups(&self) -> impl Iterator<Item = (&String, &GroupRollout)> {
        self.groups.iter().filter(|(_, rollout)| rollout.desired_canaries > 0)
    }

    pub fn has_unpromoted_canaries(&self) -> bool {
        self.canary_groups().any(|(_, rollout)| !rollout.promoted)
    }

    /// Nomad promotes by itself only if every group with canaries asks for it.
    pub fn promotes_itself(&self) -> bool {
        self.canary_groups().all(|(_, rollout)| rollout.auto_promote)
    }
}
