//! What `rollback`, `restart` and `stop` may write, and when they may refuse.

use std::collections::BTreeSet;

use super::{FALSE_GREEN, FALSE_RED, Judgement, WRONG_WRITE, health, require, rollback};
use crate::histories::history::{Command, Kind};
use crate::histories::observe::{Memory, release_of};
use crate::histories::record::Record;

/// How many versions Nomad keeps.
const KEPT_VERSIONS: usize = 6;

/// What the earlier runs of a history have shown.
#[derive(Default)]
pub struct Past {
    /// The releases that were ever seen on every node or at their full count, with nothing else running.
    rolled_out: BTreeSet<String>,
    /// Those that passed, and were never seen in trouble.
    good: BTreeSet<String>,
    troubled: BTreeSet<String>,
    has_just_gone_back: bool,
    /// Set if the last run was cancelled.
    pub cancelled: Option<Cancelled>,
}

/// What there was before a run that its retry goes on with.
pub struct Cancelled {
    pub last_good: Option<String>,
    pub first_job: Option<String>,
}

impl Past {
    pub fn was_troubled(&self, spec: &str) -> bool {
        self.troubled.contains(release_of(spec))
    }

    pub fn learn(&mut self, record: &Record, memory: &Memory) {
        self.cancelled =
            record.signal().filter(|_| record.output.code.is_none_or(|code| code > 128)).map(|_| Cancelled {
                last_good: record
                    .after()
                    .job
                    .as_ref()
                    .and_then(|job| rollback::last_good(record, memory, self, &job.spec)),
                first_job: record.before().first_job.clone(),
            });
        if record.has_lost_node() {
            self.troubled.extend(
                record.looks.iter().flat_map(|look| &look.job).map(|job| release_of(&job.spec).into()),
            );
        }
        for look in &record.looks {
            let Some(job) = &look.job else { continue };
            if look.of(&job.spec).any(|one| one.is_live()) && !look.runs_other_than(&job.spec) {
                self.rolled_out.insert(release_of(&job.spec).into());
            }
            let troubled = look.allocations.iter().filter(|one| health::is_in_trouble(one));
            self.troubled.extend(troubled.map(|one| release_of(&one.spec).into()));
        }
        let has_passed = record.claims()["outcome"] == "passed" && record.claims()["rollback"].is_null();
        if let Some(job) = record.after().job.as_ref().filter(|_| has_passed) {
            self.good.insert(release_of(&job.spec).into());
        }
        self.has_just_gone_back = matches!(record.run.command, Command::Rollback) && has_passed;
    }

    /// The release before the current one, if that is good beyond doubt and the current one is no return.
    fn destination<'a>(&self, record: &Record, memory: &'a Memory) -> Option<&'a str> {
        let job = record.before().job.as_ref()?;
        let mut releases: Vec<&str> =
            memory.specs.range(..=job.version).map(|(_, spec)| release_of(spec)).collect();
        let is_kept = releases.len() <= KEPT_VERSIONS;
        releases.dedup();
        let (current, earlier) = releases.split_last()?;
        let previous = *earlier.last()?;
        let has_records = record.job.kind == Kind::Service
            && record.job.update.is_some_and(|update| update.max_parallel > 0)
            && !record.follows_collection;
        let is_good = self.good.contains(previous)
            && !self.troubled.contains(previous)
            && !record.ledger.iter().any(|entry| entry.release == previous);
        (is_kept && has_records && is_good && !earlier.contains(current)).then_some(previous)
    }
}

pub fn judge_refusal(record: &Record, memory: &Memory, past: &Past) -> Judgement {
    require(record.writes.is_empty(), WRONG_WRITE, "it refused, and wrote")?;
    if matches!(record.run.command, Command::Rollback) {
        return require(
            past.destination(record, memory).is_none(),
            FALSE_RED,
            "it had a good release to go back to",
        );
    }
    let before = record.before();
    let is_settled = before.job.as_ref().is_some_and(|job| {
        health::is_whole(record, before, &job.spec)
            && !before.has_active_deployment
            && !memory.failed_deployments.contains_key(&job.version)
            && !record.ledger.iter().any(|entry| entry.is_of(&job.spec))
    });
    require(!is_settled, FALSE_RED, "it refused to restart a job that was rolled out and healthy")
}

/// `spec` is what the run judged.
pub fn judge_version(record: &Record, memory: &Memory, past: &Past, spec: &str) -> Judgement {
    let before = record.before();
    let Some(old) = &before.job else { return Ok(()) };
    let (from, to) = (release_of(&old.spec), release_of(spec));
    match record.run.command {
        Command::Restart => {
            require(
                from == to && old.spec != spec,
                WRONG_WRITE,
                format!("it restarted {} as {spec}", old.spec),
            )?;
            // Nomad may finish the rollout between our look and the run's.
            let had_finished = record.looks.iter().any(|look| {
                let is_old = |spec: &str| release_of(spec) != from;
                !look.allocations.iter().any(|one| one.is_live() && is_old(&one.spec))
                    && look.of(spec).next().is_none()
            });
            require(
                had_finished
                    || past.rolled_out.contains(from)
                    || before.has_active_deployment && !record.job.has_manual_canary(),
                WRONG_WRITE,
                "it shipped a release that had not been rolled out",
            )
        }
        Command::Rollback if record.writes.is_empty() => {
            let mut releases: Vec<&str> = memory.specs.values().map(|spec| release_of(spec)).collect();
            releases.dedup();
            let is_return = releases.iter().filter(|release| **release == to).count() > 1;
            require(is_return, FALSE_GREEN, "it changed nothing, and the job had not gone back")
        }
        Command::Rollback => {
            require(!past.has_just_gone_back, WRONG_WRITE, "a second press went back again")?;
            require(
                from != to && past.rolled_out.contains(to),
                WRONG_WRITE,
                format!("it went back from {from} to {to}"),
            )?;
            let is_right = past.destination(record, memory).is_none_or(|good| good == to);
            require(is_right, WRONG_WRITE, "it passed over a release that had been healthy")
        }
        _ => Ok(()),
    }
}

pub fn judge_stop(record: &Record, purge: bool, code: i32) -> Judgement {
    require(code == 0, FALSE_RED, format!("exit {code}, and every node that has a task is up"))?;
    require(!record.left_processes, FALSE_GREEN, "a task was still running")?;
    let after = record.after();
    let has_ended =
        after.allocations.iter().all(|one| !["pending", "running"].contains(&one.status.as_str()));
    require(
        has_ended && after.job.as_ref().is_none_or(|job| job.is_stopped),
        FALSE_GREEN,
        "the job is not stopped",
    )?;
    require(!purge || after.job.is_none(), FALSE_GREEN, "the job is not purged")?;
    require(record.writes.len() <= 1 + usize::from(purge), WRONG_WRITE, "it sent a write twice")
}
