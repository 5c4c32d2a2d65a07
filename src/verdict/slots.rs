//! When a long-lived group that is not healthy yet never will be.

use std::time::Duration;

use super::health::HealthRules;
use super::scheduling;
use super::view::VersionView;
use crate::nomad::model::{Allocation, Group, Moment};
use crate::result::{Outcome, Status};
use crate::words;

/// How long the scheduler has to have been idle before we take it that nothing more will come.
const SETTLING_TIME: Duration = Duration::from_secs(3);

/// The worst that can be said of any slot. Under a deployment, only failing fast says anything:
/// otherwise the deployment's own deadline will. Without one, nothing else would end the wait.
pub fn trouble<'a>(view: &VersionView<'a>, group: &'a Group) -> Option<Status> {
    let has_active_deployment = view.active_rollout(group).is_some();
    let rules = view.health_rules(group);
    let last_placement = last_first_attempt(view);
    let mut unknown = None;
    let mut has_failing_check = false;
    for slot in view.slots(group).iter().filter(|slot| !slot.iter().any(|a| rules.is_healthy(a))) {
        let Some(last) = slot.last() else { continue };
        if (!has_active_deployment || view.rules.max_failures.is_some())
            && let Some(why) = fatal_failure(view, group, &rules, slot)
        {
            return Some(Status::failed(why));
        }
        // Once Nomad has marked an allocation healthy, the deployment has no deadline for it any more.
        let is_left_to_nomad = has_active_deployment && rules.deployment_health(last) != Some(true);
        if !is_left_to_nomad && let Some(why) = overdue(view, &rules, last, last_placement) {
            return Some(Status::failed(why));
        }
        has_failing_check |= rules.is_up(last) && rules.checks_object(last);
        if unknown.is_none() && !is_left_to_nomad {
            unknown = rules.give_up_on_reading(last);
        }
        if view.runs_on_every_node() && last.was_collected() && last.is_wanted() {
            unknown = Some(collected_unseen(view, last));
        }
    }
    if let Some(why) = abandoned(view, group) {
        return Some(Status::failed(why));
    }
    // A check that fails will give a verdict, which says more than "unknown" does.
    if has_failing_check { None } else { unknown }
}

pub fn collected_unseen(view: &VersionView, allocation: &Allocation) -> Status {
    let why =
        format!("{} ended, and Nomad collected it before its result was seen", view.slot_name(allocation));
    Status::Failed(Outcome::Unknown, why)
}

pub fn has_failed_allocations(view: &VersionView) -> bool {
    let has_unhealthy = view
        .deployment
        .is_some_and(|deployment| deployment.groups.values().any(|group| group.unhealthy_allocs > 0));
    has_unhealthy || view.all_ours().any(|allocation| allocation.has_failed() || allocation.restarts() > 0)
}

/// A service has too few allocations, and nothing is under way that would make more. That is what a
/// failure leaves once Nomad has collected it.
fn abandoned(view: &VersionView, group: &Group) -> Option<String> {
    let filled = view.last_attempts(group).filter(|last| last.is_wanted() && !last.was_collected()).count();
    let is_under_way = view.deployment.is_some_and(|deployment| deployment.is_active())
        || view.snapshot.evaluations.iter().any(|e| e.is_pending() || e.is_blocked())
        || scheduling::shortages(view).iter().any(|shortage| shortage.group == group.name);
    let has_settled = view.now.watched_since(view.snapshot.latest_moment()) >= SETTLING_TIME;
    if view.runs_on_every_node() || filled >= group.count || is_under_way || !has_settled {
        return None;
    }
    Some(format!(
        "{} has {filled} of {} at v{}, and Nomad is placing no more; it has collected the records of what failed",
        group.name,
        words::count(group.count, "allocation"),
        view.job.version
    ))
}

fn fatal_failure(
    view: &VersionView,
    group: &Group,
    rules: &HealthRules,
    slot: &[&Allocation],
) -> Option<String> {
    let last = slot.last()?;
    let name = view.slot_name(last);
    if !last.failed_while_wanted() {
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
    let in_a_row = slot.iter().rev().take_while(|a| a.failed_while_wanted() && !is_history(a)).count();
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
    let first_attempts = view.all_ours().filter(|a| a.reschedule_tracker.events.is_empty());
    first_attempts.map(|a| a.create_time).max().unwrap_or_default()
}

/// The `update` block's deadlines, applied as a deployment would.
fn overdue(
    view: &VersionView,
    rules: &HealthRules,
    last: &Allocation,
    last_placement: Moment,
) -> Option<String> {
    // One that is up, with no check against it, needs only time or a reading. The next crash ends the wait.
    if !last.is_wanted() || last.was_collected() || (rules.is_up(last) && !rules.checks_object(last)) {
        return None;
    }
    let stalled = view.now.watched_since(last_placement);
    let healthy = rules.policy.healthy_deadline.duration();
    let progress = rules.policy.progress_deadline.duration();
    let (name, limit) =
        if !last.has_failed() && stalled.min(view.now.watched_since(last.create_time)) > healthy {
            ("healthy_deadline", healthy)
        } else if !progress.is_zero() && stalled > progress {
            ("progress_deadline", progress)
        } else {
            return None;
        };
    Some(format!("{} is not healthy after its {name} of {}", view.slot_name(last), words::span(limit)))
}
