//! What health and trouble are, for service and system jobs.

use std::time::Duration;

use crate::histories::history::{Canary, Command, HEALTHY_DEADLINE, Kind, NODES};
use crate::histories::observe::{Allocation, Check, Look, Memory};
use crate::histories::record::Record;
use crate::support::nomad_is_at_least;

/// How old a run's last reading can be when it exits, on a busy machine.
pub const STALENESS: Duration = Duration::from_secs(4);
/// Half of the jobs' `min_healthy_time`: enough to tell a crash loop from a task that runs.
const LEAST_UPTIME: Duration = Duration::from_secs(1);

pub fn is_healthy(record: &Record, allocation: &Allocation) -> bool {
    allocation.is_wanted
        && allocation.uptime.is_some_and(|uptime| uptime >= LEAST_UPTIME)
        && (!record.job.has_check || allocation.check == Check::Passing)
        && !allocation.awaits_hook
}

pub fn healthy(record: &Record, look: &Look, spec: &str) -> usize {
    look.of(spec).filter(|one| is_healthy(record, one)).count()
}

/// The job is at this spec, all of it is healthy, and nothing else runs.
pub fn is_whole(record: &Record, look: &Look, spec: &str) -> bool {
    let Some(job) = look.job.as_ref().filter(|job| job.spec == spec) else { return false };
    let is_filled = match record.job.kind {
        Kind::System => NODES.iter().all(|node| {
            look.of(spec).any(|one| one.node == *node && is_healthy(record, one))
                || is_unseen(record, node)
                || look.dead_node == Some(node)
        }),
        _ => job.counts.iter().all(|(group, count)| {
            look.of(spec).filter(|one| one.group == *group && is_healthy(record, one)).count() >= *count
        }),
    };
    is_filled && healthy(record, look, spec) > 0 && !look.runs_other_than(spec)
}

/// The manual's limit: with no evaluation of its own, a run cannot see a node whose failed allocation
/// was collected before it started.
fn is_unseen(record: &Record, node: &str) -> bool {
    let is_listed = |look: &Look| look.allocations.iter().any(|one| one.node == node);
    let evaluates = matches!(record.run.command, Command::Deploy(_));
    record.follows_collection && !evaluates && !is_listed(record.before()) && !is_listed(record.after())
}

/// Its canaries are healthy, and there is a rollout left for a promotion to let through.
pub fn is_held(record: &Record, look: &Look, spec: &str) -> bool {
    let is_current = look.job.as_ref().is_some_and(|job| job.spec == spec);
    let is_unfinished =
        look.has_active_deployment || look.runs_other_than(spec) || has_left_a_node_empty(record, look, spec);
    // Where Nomad makes no deployment for a system job, its first batch is the canary.
    let is_canary = |one: &&Allocation| {
        one.is_wanted && !one.is_replaced && (one.is_canary || record.job.kind == Kind::System)
    };
    let version = look.job.as_ref().map_or(0, |job| job.version);
    let canaries: Vec<_> = look.of(spec).filter(is_canary).filter(|one| one.version == version).collect();
    let are_healthy = !canaries.is_empty() && canaries.iter().all(|one| is_healthy(record, one));
    // A run with a gate holds those of `auto_promote` too.
    record.job.canary() != Canary::None && is_current && is_unfinished && are_healthy
}

/// The looks that cover the run's last moments. A pass has to be true in one of them.
pub fn last_looks<'a>(record: &'a Record) -> &'a [Look] {
    let mut since = record.last_seen_running - STALENESS;
    if let Some(released) = record.next_job_released {
        // The job is confirmed after the next one has ended, with checks that may be a second old.
        since = since.max(released - Duration::from_secs(1));
    }
    let first = record.looks.iter().rposition(|look| look.at <= since).unwrap_or(0);
    &record.looks[first..]
}

pub fn is_in_trouble(allocation: &Allocation) -> bool {
    allocation.has_failed()
        || allocation.check == Check::Failing
        || is_late(allocation)
        || (allocation.is_wanted && allocation.restarts > 0)
        || (allocation.is_wanted && matches!(allocation.mark, Some((false, _))))
}

/// On a busy machine, a task with nothing wrong in it can miss its deadline.
fn is_late(allocation: &Allocation) -> bool {
    let is_up = allocation.uptime.is_some_and(|uptime| uptime >= LEAST_UPTIME)
        && allocation.check != Check::Unanswered;
    allocation.is_live() && !is_up && allocation.age + STALENESS > HEALTHY_DEADLINE
}

/// Whether anything was wrong with this version while the run lasted.
pub fn had_trouble(record: &Record, memory: &Memory, version: u64, spec: &str) -> bool {
    let before = record.before();
    let was_mended = |one: &Allocation| before.of(spec).any(|old| old.id == one.id && old.is_replaced);
    let was_seen =
        record.looks.iter().any(|look| look.of(spec).any(|one| is_in_trouble(one) && !was_mended(one)));
    let was_noted = record.new_entries().iter().any(|entry| entry.is_of(spec));
    let was_collected = record.follows_collection
        && record.ledger.iter().any(|entry| entry.is_of(spec))
        && !is_whole(record, before, spec);
    // A deployment that the run itself failed is no evidence.
    let has_failed_deployment = memory
        .failed_deployments
        .get(&version)
        .is_some_and(|why| !(why.contains("marked as failed") && record.wrote_to("/deployment/fail/")));
    was_seen || was_noted || was_collected || has_failed_deployment
}

/// From 1.11, Nomad leaves a system rollout that has no deployment after one batch.
pub fn is_stalled(record: &Record, look: &Look, spec: &str) -> bool {
    can_stall(record, look) && look.runs_other_than(spec)
}

/// A stall in which the older release has died on a node that was left behind.
fn has_left_a_node_empty(record: &Record, look: &Look, spec: &str) -> bool {
    let is_left = |older: &Allocation| {
        older.is_wanted && older.has_failed() && look.of(spec).all(|one| one.node != older.node)
    };
    can_stall(record, look) && look.allocations.iter().any(is_left)
}

fn can_stall(record: &Record, look: &Look) -> bool {
    record.job.kind == Kind::System && nomad_is_at_least(1, 11) && !look.has_active_deployment
}

/// Whether the run may end with this outcome, which is not a pass, for this version.
pub fn deserves(record: &Record, memory: &Memory, version: u64, spec: &str, outcome: &str) -> bool {
    let only_judges =
        matches!(record.run.command, Command::Wait | Command::Rollback) && record.writes.is_empty();
    let after = record.after();
    if only_judges && (is_stalled(record, after, spec) || has_left_a_node_empty(record, after, spec)) {
        return true;
    }
    match outcome {
        "failed" | "unknown" if record.has_lost_node() => true,
        "failed" => had_trouble(record, memory, version, spec),
        "superseded" => {
            !memory.is_auto_revert(version + 1)
                && memory.specs.range(version..).any(|(_, later)| later != spec)
        }
        "unknown" => record.run.hides_checks(),
        _ => false,
    }
}
