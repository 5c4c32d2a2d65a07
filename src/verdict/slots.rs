//! When a long-lived group that is not healthy yet never will be.

use super::{Scene, Status, Vitals};
use crate::nomad::model::{Allocation, Group, Moment};
use crate::outcome::Outcome;
use crate::words;

/// The worst that can be said of any slot. Under a deployment, only failing fast says anything:
/// otherwise the deployment's own deadline will. Without one, nothing else would end the wait.
pub fn trouble<'a>(scene: &Scene<'a>, group: &'a Group) -> Option<Status> {
    let is_supervised = scene.active_rollout(group).is_some();
    if is_supervised && scene.rules.max_failures.is_none() {
        return None;
    }
    let vitals = scene.vitals(group);
    let last_placement = last_first_attempt(scene);
    let slots = scene.slots(group);
    let ailing = slots.iter().filter(|slot| !slot.iter().any(|allocation| vitals.is_healthy(allocation)));
    let troubles = ailing.filter_map(|slot| {
        let late = || {
            slot.last()
                .filter(|_| !is_supervised)
                .and_then(|last| overdue(scene, &vitals, last, last_placement))
        };
        hopeless(scene, group, &vitals, slot).map(Status::failed).or_else(late)
    });
    troubles.min_by_key(|status| !matches!(status, Status::Failed(Outcome::Failed, _)))
}

fn hopeless(scene: &Scene, group: &Group, vitals: &Vitals, slot: &[&Allocation]) -> Option<String> {
    let last = slot.last()?;
    let name = scene.slot_name(last);
    if !last.has_failed() {
        // Nomad replaces only what has failed; an unhealthy allocation that keeps running stays.
        let is_stuck = last.is_live() && vitals.nomads_word(last) == Some(false);
        return is_stuck
            .then(|| format!("{name} missed its healthy_deadline, and Nomad will not replace it"));
    }
    if last.is_wanted() && !will_be_replaced(scene, group, last) {
        return Some(format!("{name} failed, and Nomad will not replace it"));
    }
    // One that was healthy in its day, and failed before we came, is not part of this run of failures.
    let is_history = |a: &Allocation| vitals.nomads_word(a) == Some(true) && !scene.changed_on_our_watch(a);
    let in_a_row = slot.iter().rev().take_while(|a| a.has_failed() && !is_history(a)).count();
    let is_current = last.is_wanted() || scene.changed_on_our_watch(last);
    (is_current && in_a_row >= scene.rules.max_failures?)
        .then(|| format!("{} of {name} failed in a row", words::count(in_a_row, "allocation")))
}

fn will_be_replaced(scene: &Scene, group: &Group, failed: &Allocation) -> bool {
    let policy = &group.reschedule_policy;
    let retries = failed.reschedule_tracker.events.iter();
    let recent =
        retries.filter(|retry| failed.modify_time.since(retry.reschedule_time) < policy.interval.duration());
    let is_arranged = !failed.next_allocation.is_empty() || !failed.followup_eval_id.is_empty();
    !scene.runs_on_every_node() && (is_arranged || policy.unlimited || recent.count() < policy.attempts)
}

/// When the job last got further, as opposed to trying again.
fn last_first_attempt(scene: &Scene) -> Moment {
    let all = scene.job.groups.iter().flat_map(|group| scene.ours(group));
    all.filter(|a| a.reschedule_tracker.events.is_empty()).map(|a| a.create_time).max().unwrap_or_default()
}

/// The `update` block's deadlines, applied as a deployment would.
fn overdue(scene: &Scene, vitals: &Vitals, last: &Allocation, last_placement: Moment) -> Option<Status> {
    let stalled = scene.now.watched_since(last_placement);
    let (healthy, progress) =
        (vitals.policy.healthy_deadline.duration(), vitals.policy.progress_deadline.duration());
    let (name, limit) = match () {
        () if !last.is_wanted() => return None,
        () if !last.has_failed() && stalled.min(scene.now.watched_since(last.create_time)) > healthy => {
            ("healthy_deadline", healthy)
        }
        () if !progress.is_zero() && stalled > progress => ("progress_deadline", progress),
        () => return None,
    };
    let slot = scene.slot_name(last);
    match vitals.checks_are_green(last).filter(|_| vitals.is_up(last)) {
        // It has just come up, and lacks only time. The next crash ends the wait.
        Some(true) => None,
        None if vitals.is_up(last) => vitals
            .is_steady(last)
            .then(|| Status::Failed(Outcome::Unknown, format!("the checks of {slot} cannot be read"))),
        _ => {
            Some(Status::failed(format!("{slot} is not healthy after its {name} of {}", words::span(limit))))
        }
    }
}
