//! Whether one allocation is healthy now.

use std::time::Duration;

use super::reading::{CheckHistory, CheckPolicy, CheckReadError, Checks, Reading};
use super::snapshot::{Now, Snapshot};
use crate::nomad::model::{Allocation, CheckResult, ClientStatus, Group, HealthPolicy, Job, TaskState};
use crate::result::{Outcome, Status};
use crate::words;

/// How long a new allocation's checks may take to appear in Consul.
const TIME_TO_REGISTER: Duration = Duration::from_secs(5);

pub struct HealthRules<'a> {
    job: &'a Job,
    group: &'a Group,
    pub policy: HealthPolicy,
    snapshot: &'a Snapshot,
    now: Now,
    checks: CheckPolicy,
    /// A healthy mark from after this index can stand in for a reading of the checks.
    marks_count_after: u64,
    /// An unhealthy mark from before this index says nothing of the present.
    ignore_unhealthy_until: u64,
}

impl<'a> HealthRules<'a> {
    /// No healthy mark stands in for a reading until `with_evidence` says which may.
    pub fn new(
        job: &'a Job,
        group: &'a Group,
        policy: HealthPolicy,
        snapshot: &'a Snapshot,
        now: Now,
    ) -> Self {
        let checks = CheckPolicy::default();
        Self {
            job,
            group,
            policy,
            snapshot,
            now,
            checks,
            marks_count_after: u64::MAX,
            ignore_unhealthy_until: 0,
        }
    }

    pub fn with_evidence(self, checks: CheckPolicy, marks_count_after: u64) -> Self {
        Self { checks, marks_count_after: checks.marks_count_after(marks_count_after), ..self }
    }

    /// The mark stays for life, even on a drain's replacement that was merely slow. It can be set
    /// aside only where we can see everything that Nomad went by.
    pub fn ignoring_unhealthy_marks_until(self, index: u64) -> Self {
        Self { ignore_unhealthy_until: index, ..self }
    }

    /// Nomad's healthy mark alone is not enough: a crashed allocation keeps it.
    pub fn is_healthy(&self, allocation: &Allocation) -> bool {
        self.is_healthy_but_for_checks(allocation)
            && self.checks_allow(allocation)
            && self.checks_have_held(allocation)
    }

    pub fn is_healthy_but_for_checks(&self, allocation: &Allocation) -> bool {
        self.is_up(allocation)
            && self.deployment_health(allocation) != Some(false)
            && (self.is_marked_healthy(allocation) || self.has_run_long_enough(allocation))
    }

    /// It is meant to run, and every task that should be running is.
    pub fn is_up(&self, allocation: &Allocation) -> bool {
        allocation.is_wanted()
            && allocation.client_status == ClientStatus::Running
            && allocation.tasks().any(|(_, state)| state.is_running())
            && allocation.tasks().all(|(name, state)| self.is_task_in_order(name, state))
    }

    fn is_task_in_order(&self, name: &str, state: &TaskState) -> bool {
        match self.group.task(name).and_then(|task| task.lifecycle.as_ref()) {
            _ if state.failed => false,
            Some(lifecycle) if lifecycle.hook == "poststop" => true,
            Some(lifecycle) if !lifecycle.sidecar => state.is_running() || state.is_dead(),
            _ => state.is_running(),
        }
    }

    /// Nomad marks an allocation healthy while such a task runs, and fails it if the task then fails.
    pub fn awaited_poststart<'b>(&self, allocation: &'b Allocation) -> Option<&'b str> {
        let mut unfinished = allocation.tasks().filter(|(_, state)| !state.is_dead()).map(|(task, _)| task);
        let is_due = self.now.moment.since(allocation.create_time) >= self.policy.healthy_deadline.duration();
        unfinished.find(|task| !is_due && self.group.runs_once_at("poststart", task))
    }

    /// Nomad's mark. An in-place update keeps the mark of the version before, which does not count.
    pub fn deployment_health(&self, allocation: &Allocation) -> Option<bool> {
        let mark = &allocation.deployment_status;
        let is_outdated =
            allocation.job_version == self.job.version && mark.modify_index < self.job.job_modify_index;
        let is_set_aside = || {
            (mark.modify_index <= self.ignore_unhealthy_until && self.sees_consul_checks(allocation))
                || allocation.was_marked_for_stopping()
        };
        mark.healthy.filter(|&healthy| !is_outdated && (healthy || !is_set_aside()))
    }

    fn sees_consul_checks(&self, allocation: &Allocation) -> bool {
        let history = self.snapshot.consul_checks.get(&allocation.id);
        !self.group.has_consul_checks() || history.is_some_and(|history| history.read_error.is_none())
    }

    /// Nomad marked it healthy, and no task has restarted since.
    pub fn is_marked_healthy(&self, allocation: &Allocation) -> bool {
        let marked_at = allocation.deployment_status.timestamp.0;
        self.deployment_health(allocation) == Some(true)
            && allocation.tasks().all(|(_, state)| state.restarts == 0 || state.last_restart.0 < marked_at)
    }

    /// The mark is recent enough to say that the checks pass.
    pub fn has_fresh_mark(&self, allocation: &Allocation) -> bool {
        self.is_marked_healthy(allocation)
            && allocation.deployment_status.modify_index > self.marks_count_after
    }

    /// Every task start moves `modify_time`, and it is on the servers' clock, as `now` is.
    pub fn has_run_long_enough(&self, allocation: &Allocation) -> bool {
        let crashed_runs = allocation.tasks().filter_map(|(_, state)| state.last_crashed_run());
        self.now.moment.since(allocation.modify_time) >= self.time_to_outlast(crashed_runs)
    }

    /// Whether it has run for longer than `failed`, which it replaces, did.
    pub fn has_outlasted(&self, allocation: &Allocation, failed: &Allocation) -> bool {
        let mut crashed_runs = failed.tasks().filter_map(|(_, state)| state.fatal_run()).peekable();
        crashed_runs.peek().is_none()
            || allocation.time_running(self.now.moment) >= self.time_to_outlast(crashed_runs)
    }

    /// A slow crash loop would pass, if a task only had to last for `min_healthy_time`. A run that
    /// lasted past `healthy_deadline` was no such loop. A quarter is added, because no two runs are
    /// quite as long, and a crash takes a moment to be reported.
    fn time_to_outlast(&self, crashed_runs: impl Iterator<Item = Duration>) -> Duration {
        let longest = crashed_runs.filter(|run| *run < self.policy.healthy_deadline.duration()).max();
        self.policy.min_healthy_time.duration() + longest.unwrap_or_default() * 5 / 4
    }

    /// Whether the group has a check that bears on its health.
    pub fn has_checks(&self) -> bool {
        self.policy.uses_checks() && (self.group.has_native_checks() || self.group.has_consul_checks())
    }

    /// The worse of its native and its Consul checks. With no check that bears on health, there is none to fail.
    pub fn checks(&self, allocation: &Allocation) -> Reading<'a> {
        let gravity = |reading: &Reading| match reading {
            Reading::Passing => 0,
            Reading::Unreadable(read_error) if self.excuses(read_error) => 1,
            Reading::Pending => 2,
            Reading::Unreadable(_) => 3,
            Reading::Failing => 4,
        };
        std::cmp::max_by_key(self.consul_checks(allocation), self.native_checks(allocation), gravity)
    }

    pub fn consul_checks(&self, allocation: &Allocation) -> Reading<'a> {
        let history = self.snapshot.consul_checks.get(&allocation.id);
        if !self.policy.uses_checks() {
            return Reading::Passing;
        }
        // What the jobspec does not declare, such as a sidecar's checks, counts only as far as it can be seen.
        if !self.group.has_consul_checks() {
            let is_failing =
                history.is_some_and(|history| matches!(history.reading(allocation), Reading::Failing));
            return if is_failing { Reading::Failing } else { Reading::Passing };
        }
        let may_yet_appear = || {
            !self.is_marked_healthy(allocation) && allocation.time_running(self.now.moment) < TIME_TO_REGISTER
        };
        match history.map_or(Reading::Pending, |history| history.reading(allocation)) {
            Reading::Unreadable(read_error) if read_error.is_unlisted && may_yet_appear() => Reading::Pending,
            reading => reading,
        }
    }

    pub fn native_checks(&self, allocation: &Allocation) -> Reading<'a> {
        if !self.policy.uses_checks() || !self.group.has_native_checks() {
            return Reading::Passing;
        }
        self.snapshot
            .checks
            .get(&allocation.id)
            .map_or(Reading::Pending, |history| history.reading(allocation))
    }

    /// They were read and pass, or something that is accepted stands in for that.
    pub fn checks_allow(&self, allocation: &Allocation) -> bool {
        match self.checks(allocation) {
            Reading::Passing => true,
            Reading::Failing => false,
            // Of a large group that Nomad has just marked healthy, only a sample is read.
            Reading::Pending => self.is_unread(allocation) && self.has_fresh_mark(allocation),
            Reading::Unreadable(read_error) if read_error.has_vanished => false,
            Reading::Unreadable(read_error) => self.has_fresh_mark(allocation) || self.excuses(read_error),
        }
    }

    /// A check was seen to fail, or has yet to run.
    pub fn checks_object(&self, allocation: &Allocation) -> bool {
        match self.checks(allocation) {
            Reading::Failing => true,
            Reading::Pending => !self.is_unread(allocation),
            Reading::Passing | Reading::Unreadable(_) => false,
        }
    }

    /// Whatever is pending has yet to be read, as opposed to having yet to run.
    fn is_unread(&self, allocation: &Allocation) -> bool {
        !matches!(self.native_checks(allocation), Reading::Pending)
            || self.snapshot.current_checks(allocation).is_none()
    }

    /// Whether `--checks` turns this obstacle into a warning.
    pub fn excuses(&self, read_error: &CheckReadError) -> bool {
        self.checks.mode == Checks::Optional && !read_error.has_vanished
    }

    /// Its checks are where this run has no way to look, and it is not required to.
    pub fn is_out_of_sight(&self, allocation: &Allocation) -> bool {
        let Reading::Unreadable(error) = self.checks(allocation) else { return false };
        self.checks.mode != Checks::Required
            && (error.is_permanent || error.is_of_consul)
            && !error.has_vanished
    }

    /// Set once only a reading of its checks is missing, and trying for one has gone on for long enough.
    pub fn give_up_on_reading(&self, allocation: &Allocation) -> Option<Status> {
        let Reading::Unreadable(read_error) = self.checks(allocation) else { return None };
        let is_worth_retrying = !read_error.is_permanent && read_error.lasted < self.checks.retry_for;
        if is_worth_retrying || self.checks_allow(allocation) || !self.is_healthy_but_for_checks(allocation) {
            return None;
        }
        let since = if read_error.is_permanent {
            String::new()
        } else {
            format!(" for {}", words::span(read_error.lasted))
        };
        let way_out = if read_error.has_vanished { "" } else { "; or --checks optional passes without them" };
        let message = format!(
            "the checks of {} on {} could not be read{since}: {}{way_out}",
            self.group.name, allocation.node_name, read_error.why
        );
        Some(Status::Failed(Outcome::Unknown, message))
    }

    /// One passing moment of a check that was failing is not health.
    pub fn checks_have_held(&self, allocation: &Allocation) -> bool {
        self.histories(allocation).all(|history| self.has_held(history, allocation))
    }

    /// Of its native checks, and of its Consul checks.
    pub fn histories(&self, allocation: &Allocation) -> impl Iterator<Item = &'a CheckHistory> + use<'a> {
        let id = &allocation.id;
        self.snapshot.checks.get(id).into_iter().chain(self.snapshot.consul_checks.get(id))
    }

    fn has_held(&self, history: &CheckHistory, allocation: &Allocation) -> bool {
        let Some(failure_index) = history.last_failure_index else { return true };
        // Nothing more can be learnt of it. Whether that is acceptable is for `checks_allow` to say.
        if history.read_error.is_some() {
            return true;
        }
        let was_marked_since =
            self.is_marked_healthy(allocation) && allocation.deployment_status.modify_index > failure_index;
        !self.policy.uses_checks()
            || was_marked_since
            || history.passing_for >= self.policy.min_healthy_time.duration()
    }

    /// Also one that the group's `health_check` setting leaves out.
    pub fn failing_check(&self, allocation: &Allocation) -> Option<&'a CheckResult> {
        let mut results =
            self.histories(allocation).filter_map(|history| history.current(allocation)).flatten();
        results.find(|result| result.is_failing())
    }
}
