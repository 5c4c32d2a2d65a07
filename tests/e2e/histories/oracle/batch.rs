//! Batch and sysbatch jobs. Nomad can collect all trace of one, so the tasks' own ledger is the truth.

use std::collections::BTreeMap;

use super::{FALSE_CLAIM, FALSE_GREEN, FALSE_RED, Judgement, claimed_healthy, require};
use crate::histories::history::{Event, Kind, NODES};
use crate::histories::record::Record;

pub fn judge(record: &Record, spec: &str, code: i32) -> Judgement {
    let is_on_every_node = record.job.kind == Kind::Sysbatch;
    let slots = record.job.count * if is_on_every_node { NODES.len() } else { 1 };
    let mut last_attempts = BTreeMap::new();
    for entry in record.ledger.iter().filter(|entry| entry.is_of(spec)) {
        last_attempts.insert((is_on_every_node.then_some(&entry.node), entry.index), entry.has_completed);
    }
    let completed = last_attempts.values().filter(|has_completed| **has_completed).count();
    let truth = format!("{completed} of {slots} completed");
    match code {
        0 => require(completed == slots || is_failure_unseen(record, spec), FALSE_GREEN, &truth)?,
        1 => {
            require(completed < last_attempts.len(), FALSE_RED, format!("nothing failed, and {truth}"))?;
            let has_ended = record.after().job.as_ref().is_none_or(|job| job.is_dead);
            require(has_ended, FALSE_RED, "the job had not ended, and may yet be retried")?;
        }
        _ => require(may_be_lost(record) && code >= 4, FALSE_RED, format!("exit {code}, and {truth}"))?,
    }
    let claimed = claimed_healthy(record);
    require(claimed <= completed, FALSE_CLAIM, format!("it says that {claimed} completed, and {truth}"))
}

/// Nomad may have collected the job, or an allocation, before the run saw how it ended.
pub fn may_be_lost(record: &Record) -> bool {
    let is_old_news = record.after().job.is_none() || record.new_entries().is_empty();
    let was_collected =
        record.time_of(Event::Collect).is_some() || (record.follows_collection && is_old_news);
    record.job.kind.is_batch() && was_collected
}

/// The manual's limit: `wait` cannot see a node whose failed allocation was collected before it started.
fn is_failure_unseen(record: &Record, spec: &str) -> bool {
    record.job.kind == Kind::Sysbatch
        && !record.run.may_write()
        && record.follows_collection
        && record.new_entries().is_empty()
        && !record.before().of(spec).any(|one| one.has_failed())
}
