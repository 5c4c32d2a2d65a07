//! Whether one allocation is healthy now.

use super::{Now, Snapshot};
use crate::nomad::model::{Allocation, CheckResult, ClientStatus, Group, HealthPolicy, Job};

pub struct HealthRules<'a> {
    job: &'a Job,
    group: &'a Group,
    pub policy: HealthPolicy,
    snapshot: &'a Snapshot,
    now: Now,
    /// An unhealthy mark from before this index says nothing of the present.
    ignore_unhealthy_until: u64,
}

impl<'a> HealthRules<'a> {
    pub fn new(
        job: &'a Job,
        group: &'a Group,
        policy: HealthPolicy,
        snapshot: &'a Snapshot,
        now: Now,
    ) -> Self {
        Self { job, group, policy, snapshot, now, ignore_unhealthy_until: 0 }
    }

    /// The mark stays for life, even on a drain's replacement that was merely slow. It can be set
    /// aside only where we can see everything that Nomad went by.
    pub fn ignoring_unhealthy_marks_until(self, index: u64) -> Self {
        Self { ignore_unhealthy_until: if !self.group.has_consul_checks() { index } else { 0 }, ..self }
    }

    /// Either Nomad found it healthy and nothing has happened since, or we see that it is. Nomad's
    /// word alone is not enough: a crashed allocation keeps `Healthy: true`.
    pub fn is_healthy(&self, allocation: &Allocation) -> bool {
        let checks = self.checks_are_green(allocation);
        self.is_up(allocation)
            && self.deployment_health(allocation) != Some(false)
            && checks != Some(false)
            && (self.is_marked_healthy(allocation)
                || (self.has_run_long_enough(allocation)
                    && checks == Some(true)
                    && self.checks_have_held(allocation)))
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
    pub fn deployment_health(&self, allocation: &Allocation) -> Option<bool> {
        let word = &allocation.deployment_status;
        let is_outdated =
            allocation.job_version == self.job.version && word.modify_index < self.job.job_modify_index;
        word.healthy
            .filter(|&healthy| !is_outdated && (healthy || word.modify_index > self.ignore_unhealthy_until))
    }

    pub fn is_marked_healthy(&self, allocation: &Allocation) -> bool {
        let marked_at = allocation.deployment_status.timestamp.0;
        self.deployment_health(allocation) == Some(true)
            && allocation.tasks().all(|(_, state)| state.restarts == 0 || state.last_restart.0 < marked_at)
    }

    /// Every task start moves `modify_time`, and it is on the servers' clock, as `now` is. A task
    /// whose last run was short has to outlast that run as well, or a slow crash loop would pass.
    pub fn has_run_long_enough(&self, allocation: &Allocation) -> bool {
        let crashed_runs = allocation.tasks().filter_map(|(_, state)| state.last_crashed_run());
        let to_outlast = crashed_runs.filter(|run| *run < self.policy.healthy_deadline.duration()).max();
        self.now.moment.since(allocation.modify_time)
            >= self.policy.min_healthy_time.duration() + to_outlast.unwrap_or_default()
    }

    /// One green moment of a check that was failing is not health.
    fn checks_have_held(&self, allocation: &Allocation) -> bool {
        let reading = self.snapshot.checks.get(&allocation.id).filter(|_| self.policy.uses_checks());
        reading.is_none_or(|reading| {
            !reading.has_failed_before || reading.green_for >= self.policy.min_healthy_time.duration()
        })
    }

    /// `None` while they have yet to be read.
    pub fn checks_are_green(&self, allocation: &Allocation) -> Option<bool> {
        if !self.policy.uses_checks() || !self.group.has_native_checks() {
            return Some(true);
        }
        let results = self.snapshot.current_checks(allocation).filter(|results| !results.is_empty())?;
        Some(results.iter().all(CheckResult::is_green))
    }

    pub fn failing_check(&self, allocation: &Allocation) -> Option<&'a CheckResult> {
        self.snapshot.current_checks(allocation)?.iter().find(|result| result.is_failing())
    }
}
