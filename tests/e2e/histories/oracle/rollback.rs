//! What a red run takes back, and what it says of that and of `auto_revert`.

use super::{FALSE_CLAIM, FALSE_RED, Judgement, Past, WRONG_WRITE, health, require};
use crate::histories::history::{Command, Flag};
use crate::histories::observe::{Memory, release_of};
use crate::histories::record::Record;

pub fn judge(record: &Record, memory: &Memory, past: &Past, spec: &str, code: i32) -> Judgement {
    let claim = &record.claims()["rollback"];
    let resumed = past.cancelled.as_ref().and_then(|cancelled| cancelled.last_good.clone());
    let last_good = last_good(record, memory, past, spec).or(resumed.filter(|_| !record.has_lost_node()));
    let is_refused = record.job.update.is_some_and(|update| update.auto_revert == Some(false));
    let is_deploy = matches!(record.run.command, Command::Deploy(_));
    // `promote` has no jobspec, and knows of `auto_revert = false` only if the version has a record.
    let goes_back =
        record.run.has(Flag::Rollback) || !(record.run.has(Flag::NoRollback) || (is_refused && is_deploy));
    if claim.is_null() {
        let is_unasked = record.wrote_to("/revert") && !matches!(record.run.command, Command::Rollback);
        require(!is_unasked, FALSE_CLAIM, "it reverted the job, and does not say so")?;
        let is_due = code == 1 && goes_back && last_good.is_some();
        return require(!is_due, FALSE_CLAIM, "it did not roll back, though the job had been healthy");
    }
    require(code != 0, FALSE_CLAIM, "it passed, and rolled back")?;
    let spec_at = |field: &str| claim[field].as_u64().and_then(|version| memory.specs.get(&version));
    if claim["by"] == "nomad-gate" {
        require(goes_back && record.run.may_write(), WRONG_WRITE, "it rolled back, and was not to")?;
        let is_right = last_good
            .is_none_or(|good| spec_at("to_version").is_some_and(|to| release_of(to) == release_of(&good)));
        require(is_right, WRONG_WRITE, "it passed over the version that had been healthy")?;
    }
    let outcome = claim["outcome"].as_str().unwrap();
    let Some(restored) = spec_at("as_version") else {
        let is_excused = outcome == "unknown" && record.run.hides_checks();
        return require(is_excused, FALSE_RED, format!("the rollback is {outcome}, and made no version"));
    };
    let is_same = spec_at("to_version").is_some_and(|to| release_of(to) == release_of(restored));
    require(is_same, FALSE_CLAIM, "the rollback's version is not the one that it went back to")?;

    let mut looks = health::last_looks(record).iter();
    let version = claim["as_version"].as_u64().unwrap();
    let (kind, is_true) = match outcome {
        "passed" => (FALSE_CLAIM, looks.any(|look| health::is_whole(record, look, restored))),
        "awaiting_promotion" => (FALSE_CLAIM, looks.any(|look| health::is_held(record, look, restored))),
        _ => (FALSE_RED, health::deserves(record, memory, version, restored, outcome)),
    };
    require(is_true, kind, format!("nothing that was seen makes the rollback to {restored} {outcome}"))
}

/// What ran before a deploy replaced it, if that was good beyond doubt, and the run could see so.
pub fn last_good(record: &Record, memory: &Memory, past: &Past, ours: &str) -> Option<String> {
    let before = record.before();
    let job = before.job.as_ref()?;
    let is_replaced =
        matches!(record.run.command, Command::Deploy(_)) && release_of(&job.spec) != release_of(ours);
    let is_good = health::is_whole(record, before, &job.spec)
        && !before.has_active_deployment
        && !memory.failed_deployments.contains_key(&job.version)
        && !record.ledger.iter().any(|entry| entry.is_of(&job.spec))
        && !before.of(&job.spec).any(health::is_in_trouble);
    (is_replaced && is_good && !record.run.hides_checks() && !past.was_troubled(&job.spec))
        .then(|| job.spec.clone())
}

/// Only `--rollback` takes back a job that passed, and then also one that a cancelled try at the release changed.
pub fn judge_first_job(record: &Record, memory: &Memory, past: &Past, code: i32) -> Judgement {
    let (Command::Deploy(release), true) = (record.run.command, record.run.has(Flag::FirstJob)) else {
        return Ok(());
    };
    let before = past.cancelled.as_ref().map_or(&record.before().first_job, |cancelled| &cancelled.first_job);
    let (ours, now) = (Some(release.name()), &record.after().first_job);
    let is_replaced = record.before().job.as_ref().is_some_and(|job| release_of(&job.spec) != release.name());
    // An unchanged job that had failed before the run takes no other back.
    let had_failed = record.before().job.as_ref().is_some_and(|job| {
        memory.failed_deployments.contains_key(&job.version)
            && record.before().of(&job.spec).any(health::is_in_trouble)
            && past.cancelled.is_none()
    });
    if code == 0 || !record.run.has(Flag::Rollback) {
        require(*now == ours, WRONG_WRITE, format!("the first job is at {now:?}"))
    } else if code == 1
        && before.is_some()
        && *before != ours
        && (is_replaced || !(had_failed || record.claims()["rollback"].is_null()))
    {
        require(*now != ours, FALSE_CLAIM, "the release failed, and its first job was not taken back")
    } else {
        Ok(())
    }
}
