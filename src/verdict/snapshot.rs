//! What is known of one job at one time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::reading::CheckHistory;
use crate::nomad::model::{Allocation, CheckResult, Deployment, Evaluation, Job, Moment};

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// The current version; `None` once it is purged.
    pub job: Option<Job>,
    pub evaluations: Vec<Evaluation>,
    pub deployments: Vec<Deployment>,
    pub allocations: Vec<Allocation>,
    /// By allocation ID.
    pub checks: HashMap<String, CheckHistory>,
    /// Likewise.
    pub consul_checks: HashMap<String, CheckHistory>,
    /// By node ID, for how long each has failed to answer.
    pub unheard_nodes: HashMap<String, Duration>,
    pub contact: Option<Contact>,
}

/// Nomad answered at `at`, and no request has had to be retried since `unbroken_since`.
#[derive(Clone, Copy, Debug)]
pub struct Contact {
    pub at: Instant,
    pub unbroken_since: Instant,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// Never ahead of the servers' clock.
    pub moment: Moment,
    /// How long we have been watching.
    pub watched: Duration,
}

impl Now {
    /// How much of the time since `moment` we were watching. Deadlines use this, so that an old
    /// problem gets the same time to mend as a new one.
    pub fn watched_since(self, moment: Moment) -> Duration {
        self.moment.since(moment).min(self.watched)
    }
}

impl Snapshot {
    /// The latest deployment of this version. An evaluation's `DeploymentID` may be another's.
    pub fn deployment_of(&self, job: &Job) -> Option<&Deployment> {
        let is_ours =
            |d: &&Deployment| d.job_version == job.version && d.job_create_index == job.create_index;
        self.deployments.iter().filter(is_ours).max_by_key(|deployment| deployment.create_index)
    }

    /// Results that still describe the allocation.
    pub fn current_checks(&self, allocation: &Allocation) -> Option<&[CheckResult]> {
        self.checks.get(&allocation.id)?.current(allocation)
    }

    /// The latest time that a server has stamped on anything here.
    pub fn latest_moment(&self) -> Moment {
        let evaluations = self.evaluations.iter().map(|evaluation| evaluation.modify_time);
        evaluations
            .chain(self.allocations.iter().map(|allocation| allocation.modify_time))
            .max()
            .unwrap_or_default()
    }

    pub fn latest_index(&self) -> u64 {
        let evaluations = self.evaluations.iter().map(|evaluation| evaluation.modify_index);
        let deployments = self.deployments.iter().map(|deployment| deployment.modify_index);
        let allocations = self.allocations.iter().map(|allocation| allocation.modify_index);
        evaluations.chain(deployments).chain(allocations).max().unwrap_or(0)
    }
}
