//! When a long-lived group that is not healthy yet never will be.

use super::{HealthRules, VersionView};
use crate::model::{Outcome, Status};
use crate::nomad::model::{Allocation, Group, Moment};
use crate::words;

/// The worst that can be said of any slot. Under a deployment, only failing fast says anything:
/// otherwise the deployment's own deadline will. Without one, nothing else would end the wait.
pub fn trouble<'a>(view: &VersionView<'a>, group: &'a Group) -> Option<Status> {
    let has_active_deployment = view.active_rollout(group).is_some();
    if has_active_deployment && view.rules.max_failures.is_none() {
        return None;
    }
    let rules = view.health_rules(group);
    let last_placement = last_first_attempt(view);
    let slots = view.slots(group);
    let unhealthy = slots.iter().filter(|slot| !slot.iter().any(|allocation| rules.is_healthy(allocation)));
    let troubles = unhealthy.filter_map(|slot| {
        let late = || {
            slot.last()
                .filter(|_| !has_active_deployment)
                .and_then(|last| overdue(view, &rules, last, last_placement))
        };
        fatal_failure(view, group, &rules, slot).map(Status::failed).or_else(late)
    });
    troubles.min_by_key(|status| !matches!(status, Status::Failed(Outcome::Failed, _)))
}

fn fatal_failure(
    view: &VersionView,
    group: &Group,
    rules: &HealthRules,
    slot: &[&Allocation],
) -> Option<String> {
    let last = slot.last()?;
    let name = view.slot_name(last);
    if !last.has_failed() {
        // Nomad replaces only what has failed; an unhealthy allocation that keeps running stays.
        let is_stuck = last.is_live() && rules.deployment_health(last) == Some(false);
        return is_stuck
            .then(|| format!("{name} missed its healthy_deadline, and Nomad will not replace it"));
    }
    if last.is_wanted() && !will_be_replaced(view, group, last) {
        return Some(format!("{name} failed, and Nomad will not replace it"));
    }
    // One that was healthy in its day, and failed before we came, is not part of this run of failures.
    let is_history = |a: &Allocation| rules.deployment_health(a) == Some(true) && !view.changed_during_run(a);
    let in_a_row = slot.iter().rev().take_while(|a| a.has_failed() && !is_history(a)).count();
    let is_current = last.is_wanted() || view.changed_during_run(last);
    (is_current && in_a_row >= view.rules.max_failures?)
        .then(|| format!("{} of {name} failed in a row", words::count(in_a_row, "allocation")))
}

fn will_be_replaced(view: &VersionView, group: &Group, failed: &Allocation) -> bool {
    let policy = &group.reschedule_policy;
    let retries = failed.reschedule_tracker.events.iter();
    let recent =
        retries.filter(|retry| failed.modify_time.since(retry.reschedule_time) < policy.interval.duration());
    let is_arranged = !failed.next_allocation.is_empty() || !failed.followup_eval_id.is_empty();
    !view.runs_on_every_node() && (is_arranged || policy.unlimited || recent.count() < policy.attempts)
}

/// When the job last got further, as opposed to trying again.
fn last_first_attempt(view: &VersionView) -> Moment {
    let all = view.job.groups.iter().flat_map(|group| view.ours(group));
    all.filter(|a| a.reschedule_tracker.events.is_empty()).map(|a| a.create_time).max().unwrap_or_default()
}

/// The `update` block's deadlines, applied as a deployment would.
fn overdue(
    view: &VersionView,
    rules: &HealthRules,
    last: &Allocation,
    last_placement: Moment,
) -> Option<Status> {
    let stalled = view.now.watched_since(last_placement);
    let healthy = rules.policy.healthy_deadline.duration();
    let progress = rules.policy.progress_deadline.duration();
    if !last.is_wanted() {
        return None;
    }
    let (name, limit) =
        if !last.has_failed() && stalled.min(view.now.watched_since(last.create_time)) > healthy {
            ("healthy_deadline", healthy)
        } else if !progress.is_zero() && stalled > progress {
            ("progress_deadline", progress)
        } else {
            return None;
        };
    let slot = view.slot_name(last);
    match rules.checks_are_green(last).filter(|_| rules.is_up(last)) {
        // It has just come up, and shortages only time. The next crash ends the wait.
        Some(true) => None,
        None if rules.is_up(last) => rules
            .has_run_long_enough(last)
            .then(|| Status::Failed(Outcome::Unknown, format!("the checks of {slot} cannot be read"))),
        _ => {
            Some(Status::failed(format!("{slot} is not healthy after its {name} of {}", words::span(limit))))
        }
    }
}
