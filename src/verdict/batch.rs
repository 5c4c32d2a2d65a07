//! Batch and sysbatch jobs pass when the job is dead and the last attempt in each slot completed
//! by itself. Until it is dead, a failed allocation may yet be retried, whatever it says.

use super::judgement::{Judgement, Verdict};
use super::view::VersionView;
use super::{evaluation, scheduling, slots};
use crate::nomad::model::{Allocation, ClientStatus, Group, TaskState};
use crate::result::{GroupCount, Outcome, Status, Step};

pub fn judge(view: &VersionView) -> Judgement {
    let evaluation = evaluation::status(view);
    let is_dead = view.snapshot.job.as_ref().is_none_or(|job| job.is_dead());
    let is_over = (is_dead || waits_only_for_dead_nodes(view)) && !evaluation.is_pending();
    let (statuses, counts): (Vec<_>, Vec<_>) =
        view.job.groups.iter().map(|g| completion(view, g, is_over)).unzip();
    let placement = match scheduling::placement(view) {
        // No node that turns up will wake a sysbatch job that has already ended.
        Status::Pending(_) if is_over && view.runs_on_every_node() => Status::Failed(
            Outcome::Unplaced,
            "it ended without running on every node that it is meant for".into(),
        ),
        Status::Pending(_) if is_over => Status::Skipped("the job has ended".into()),
        other => other,
    };
    let mut checks = vec![
        Step::Evaluation.is(evaluation),
        Step::Placement.is(placement),
        Step::Canary.is(Status::Skipped(format!("a {} job has no canaries", view.job.scheduler))),
    ];
    checks
        .extend(counts.iter().zip(statuses).map(|(count, status)| Step::Completion.of(&count.group, status)));
    let otherwise = if counts.iter().any(|count| count.healthy > 0) && is_over {
        Verdict::reached(Outcome::Passed, format!("{} completed", GroupCount::total(&counts)))
    } else if view.job.is_parked() {
        Verdict::reached(Outcome::Passed, "the count is 0, so nothing ran")
    } else {
        Verdict::Waiting("the job to end".into())
    };
    Judgement::of(checks, counts, otherwise)
}

/// Nomad never ends a sysbatch job that has work on a dead node.
fn waits_only_for_dead_nodes(view: &VersionView) -> bool {
    view.runs_on_every_node()
        && view.all_ours().all(Allocation::has_ended)
        && view.all_ours().any(|allocation| allocation.client_status == ClientStatus::Lost)
}

fn completion(view: &VersionView, group: &Group, is_over: bool) -> (Status, GroupCount) {
    let last_attempts: Vec<&Allocation> = view.last_attempts(group).collect();
    let desired = if view.runs_on_every_node() { last_attempts.len() } else { group.count };
    let completed = last_attempts.iter().filter(|allocation| completed_by_itself(group, allocation)).count();
    let unfinished = last_attempts.iter().filter(|a| a.has_ended() && !completed_by_itself(group, a));
    let worst = unfinished.min_by_key(|allocation| !allocation.has_failed());
    let status = match worst {
        _ if group.count == 0 => Status::Skipped("the count is 0".into()),
        // Nomad calls a job dead as soon as it has asked its allocations to stop.
        _ if !is_over || last_attempts.iter().any(|allocation| !allocation.has_ended()) => {
            Status::Pending(format!("{} to complete ({completed} of {desired})", group.name))
        }
        Some(last) if last.has_failed() => {
            Status::failed(format!("{} failed, with no retry left", view.slot_name(last)))
        }
        Some(last) if last.was_collected() && had_crashed_for_good(group, last) => {
            Status::failed(format!("{} failed, and Nomad has collected it", view.slot_name(last)))
        }
        Some(last) if last.was_collected() => slots::collected_unseen(view, last),
        Some(last) if last.client_status == ClientStatus::Lost => {
            Status::failed(format!("{} was lost with its node", view.slot_name(last)))
        }
        Some(last) if last.exceeded_max_run_duration() => {
            Status::failed(format!("{} was killed at its max_run_duration", view.slot_name(last)))
        }
        Some(last) => Status::failed(format!("{} was ended before it had finished", view.slot_name(last))),
        None if desired == 0 => Status::Skipped("no eligible node ran this group".into()),
        None if completed >= desired => Status::Passed(format!("{completed} of {desired} completed")),
        None => Status::Failed(
            Outcome::Unknown,
            format!(
                "the job has ended, but Nomad has only {completed} of {desired} allocations of {}",
                group.name
            ),
        ),
    };
    (status, GroupCount { group: group.name.clone(), desired, healthy: completed })
}

/// A client reports a task's exit a moment before the failure that follows from it.
fn had_crashed_for_good(group: &Group, allocation: &Allocation) -> bool {
    allocation.tasks().any(|(name, state)| {
        let policy =
            group.task(name).and_then(|task| task.restart_policy.as_ref()).unwrap_or(&group.restart_policy);
        let has_just_exited =
            state.last_own_exit().is_some_and(|position| position + 1 == state.events.len());
        has_just_exited && state.exit_code() != Some(0) && policy.mode == "fail" && policy.attempts == 0
    })
}

/// Whether every slot was seen to end, so that the job's result is known even if the job is gone.
pub fn was_seen_to_end(view: &VersionView) -> bool {
    let has_result = |group: &Group| {
        let is_filled = view.runs_on_every_node() || view.slots(group).len() >= group.count;
        is_filled
            && view.last_attempts(group).all(|last| last.has_failed() || completed_by_itself(group, last))
    };
    view.job.kind().is_batch() && view.all_ours().next().is_some() && view.job.groups.iter().all(has_result)
}

/// A task that was killed is `complete` too. Sidecars are always killed, and a leader's exit kills the
/// other main tasks, so a kill counts if the allocation was told to go, or no main task escaped it.
pub fn completed_by_itself(group: &Group, allocation: &Allocation) -> bool {
    let is_main = |name: &str| group.task(name).is_none_or(|task| task.lifecycle.is_none());
    let main_tasks = || allocation.tasks().filter(|(name, _)| is_main(name)).map(|(_, state)| state);
    let was_told_to_go = !allocation.is_wanted() || allocation.desired_transition.migrate;
    let was_killed = if was_told_to_go {
        main_tasks().any(TaskState::was_killed)
    } else {
        main_tasks().all(TaskState::was_killed)
    };
    allocation.client_status == ClientStatus::Complete
        && !allocation.has_failed()
        && !allocation.exceeded_max_run_duration()
        && main_tasks().next().is_some()
        && !was_killed
}
