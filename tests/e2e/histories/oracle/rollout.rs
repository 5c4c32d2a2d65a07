//! The verdict on a service or system job.

use std::time::Duration;

use super::health::{self, STALENESS};
use super::{FALSE_CLAIM, FALSE_GREEN, FALSE_RED, Judgement, claimed_healthy, require};
use crate::histories::history::{Command, Event, Flag, Moment, OUTAGE, SOAK};
use crate::histories::observe::{Allocation, Memory};
use crate::histories::record::Record;

/// How long a run may take to notice that its connections were cut.
const TO_NOTICE_AN_OUTAGE: Duration = Duration::from_secs(2);

pub fn judge(record: &Record, memory: &Memory, spec: &str, code: i32) -> Judgement {
    if code == 0 {
        judge_pass(record, memory, spec)?;
        judge_evidence(record, spec)?;
        judge_soak(record, spec)?;
    } else {
        let version = record.claims()["version"].as_u64().unwrap();
        let outcome = record.output.result["outcome"].as_str().unwrap();
        let is_deserved = health::deserves(record, memory, version, spec, outcome);
        require(is_deserved, FALSE_RED, format!("nothing that was seen makes {spec} {outcome}"))?;
    }
    // Where checks cannot be read, a count goes by Nomad's marks, which a later sickness does not undo.
    if !record.run.hides_checks() {
        let most = record.looks.iter().map(|look| health::healthy(record, look, spec)).max().unwrap();
        let claimed = claimed_healthy(record);
        require(claimed <= most, FALSE_CLAIM, format!("it says {claimed} healthy, and {most} ever were"))?;
    }
    Ok(())
}

fn judge_pass(record: &Record, memory: &Memory, spec: &str) -> Judgement {
    let was_reverted = record.before().job.as_ref().is_some_and(|job| memory.is_auto_revert(job.version));
    let judges_anothers = matches!(record.run.command, Command::Wait | Command::Promote);
    require(!judges_anothers || !was_reverted, FALSE_GREEN, "it passed the auto_revert of a failed version")?;
    let mut looks = health::last_looks(record).iter();
    match record.claims()["outcome"].as_str().unwrap() {
        "passed" => {
            let is_whole = looks.any(|look| health::is_whole(record, look, spec));
            require(is_whole, FALSE_GREEN, format!("{spec} was not whole and healthy at the end"))
        }
        "awaiting_promotion" => {
            require(!record.run.may_promote(), FALSE_GREEN, "it was to promote the canaries, and held them")?;
            let is_held = looks.any(|look| health::is_held(record, look, spec));
            require(is_held, FALSE_GREEN, format!("{spec} had no healthy canaries waiting at the end"))
        }
        other => require(false, FALSE_GREEN, format!("exit 0 for a job that is {other}")),
    }
}

/// Only a mark that Nomad made during the run stands in for a check that cannot be read, and never in a soak.
fn judge_evidence(record: &Record, spec: &str) -> Judgement {
    if !record.run.hides_checks() {
        return Ok(());
    }
    require(!record.run.has(Flag::Soak), FALSE_GREEN, "a soak passed with no check read")?;
    let is_newly_marked = |one: &Allocation| {
        let is_old = record.before().of(spec).any(|old| old.id == one.id && old.mark == one.mark);
        matches!(one.mark, Some((true, _))) && !is_old
    };
    let is_held = record.claims()["outcome"] == "awaiting_promotion";
    let is_marked = health::last_looks(record).iter().any(|look| {
        let mut counted = look.of(spec).filter(|one| one.is_live() && (one.is_canary || !is_held)).peekable();
        counted.peek().is_some() && counted.all(is_newly_marked)
    });
    require(is_marked, FALSE_GREEN, "it passed with no check read, and no mark from this run")
}

fn judge_soak(record: &Record, spec: &str) -> Judgement {
    if !matches!(record.run.meanwhile, Some((Moment::Soak, _))) {
        return Ok(());
    }
    // The soak was certainly under way from the first event until this.
    let soaking_until = record.not_yet_soaking + SOAK - STALENESS;
    if record.time_of(Event::Outage).is_some_and(|at| at < soaking_until) {
        let lasted = record.after().at - record.not_yet_soaking;
        let is_extended = lasted + TO_NOTICE_AN_OUTAGE >= SOAK + OUTAGE;
        require(is_extended, FALSE_GREEN, "an outage counted toward the soak")?;
    }
    if let (true, Some(node)) = (record.has_lost_node(), record.after().dead_node) {
        let killed = record.time_of(Event::KillNode(node)).unwrap();
        let last = record.looks.iter().rfind(|look| look.at < killed).unwrap();
        let was_soaked = last.of(spec).any(|one| one.node == node && one.is_live());
        require(
            !(was_soaked && killed < soaking_until),
            FALSE_GREEN,
            "a node died under it during the soak",
        )?;
    }
    if let Some(broken) = record.time_of(Event::Break) {
        let was_healthy = |id: &str| {
            let last = record.looks.iter().rfind(|look| look.at < broken).unwrap();
            last.of(spec).any(|one| one.id == id && health::is_healthy(record, one) && one.restarts == 0)
        };
        let mut soaked = record.looks.iter().filter(|look| (broken..soaking_until).contains(&look.at));
        let has_crashed = soaked.any(|look| {
            // A scaling may have stopped it first.
            let mut counted = look.of(spec).filter(|one| one.is_wanted || record.scaled_to().is_none());
            counted.any(|one| (one.has_failed() || one.restarts > 0) && was_healthy(&one.id))
        });
        require(!has_crashed, FALSE_GREEN, "a task crashed during the soak")?;
    }
    Ok(())
}
