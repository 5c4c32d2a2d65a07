//! Whether one allocation is healthy now.

use super::{Now, Snapshot};
use crate::nomad::model::{Allocation, CheckResult, ClientStatus, Group, HealthPolicy, Job};

pub struct Vitals<'a> {
    job: &'a Job,
    group: &'a Group,
    pub policy: HealthPolicy,
    snapshot: &'a Snapshot,
    now: Now,
}

impl<'a> Vitals<'a> {
    pub fn new(
        job: &'a Job,
        group: &'a Group,
        policy: HealthPolicy,
        snapshot: &'a Snapshot,
        now: Now,
    ) -> Self {
        Self { job, group, policy, snapshot, now }
    }

    /// Either Nomad found it healthy and nothing has happened since, or we see that it is. Nomad's
    /// word alone is not enough: a crashed allocation keeps `Healthy: true`.
    pub fn is_healthy(&self, allocation: &Allocation) -> bool {
        let checks = self.checks_are_green(allocation);
        self.is_up(allocation)
            && self.nomads_word(allocation) != Some(false)
            && checks != Some(false)
            && (self.is_vouched_for(allocation) || (self.is_steady(allocation) && checks == Some(true)))
    }

    /// It is meant to run, and every task that should be running is.
    pub fn is_up(&self, allocation: &Allocation) -> bool {
        let is_in_order = |(name, state): (&str, &crate::nomad::model::TaskState)| match self
            .group
            .task(name)
            .and_then(|task| task.lifecycle.as_ref())
        {
            _ if state.failed => false,
            Some(lifecycle) if lifecycle.hook == "poststop" => true,
            Some(lifecycle) if !lifecycle.sidecar => state.is_running() || state.is_dead(),
            _ => state.is_running(),
        };
        allocation.is_wanted()
            && allocation.client_status == ClientStatus::Running
            && allocation.tasks().any(|(_, state)| state.is_running())
            && allocation.tasks().all(is_in_order)
    }

    /// An in-place update keeps what was said of the version before, which does not count.
    pub fn nomads_word(&self, allocation: &Allocation) -> Option<bool> {
        let word = &allocation.deployment_status;
        let is_outdated =
            allocation.job_version == self.job.version && word.modify_index < self.job.job_modify_index;
        word.healthy.filter(|_| !is_outdated)
    }

    pub fn is_vouched_for(&self, allocation: &Allocation) -> bool {
        let vouched_at = allocation.deployment_status.timestamp.0;
        self.nomads_word(allocation) == Some(true)
            && allocation.tasks().all(|(_, state)| state.restarts == 0 || state.last_restart.0 < vouched_at)
    }

    /// Every task start moves `modify_time`, and it is on the servers' clock, as `now` is.
    pub fn is_steady(&self, allocation: &Allocation) -> bool {
        self.now.moment.since(allocation.modify_time) >= self.policy.min_healthy_time.duration()
    }

    /// `None` while they have yet to be read.
    pub fn checks_are_green(&self, allocation: &Allocation) -> Option<bool> {
        if !self.policy.heeds_checks() || !self.group.has_native_checks() {
            return Some(true);
        }
        let results = self.snapshot.current_checks(allocation).filter(|results| !results.is_empty())?;
        Some(results.iter().all(|result| !result.counts() || result.status == "success"))
    }

    pub fn failing_check(&self, allocation: &Allocation) -> Option<&'a CheckResult> {
        self.snapshot.current_checks(allocation)?.iter().find(|result| result.is_failing())
    }
}
