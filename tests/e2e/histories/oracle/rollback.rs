//! What a run says of `--rollback` and `auto_revert`.

use super::{FALSE_CLAIM, FALSE_RED, Judgement, WRONG_WRITE, health, require};
use crate::histories::history::{Command, Fault, Flag};
use crate::histories::observe::Memory;
use crate::histories::record::Record;

pub fn judge(record: &Record, memory: &Memory, spec: &str, code: i32) -> Judgement {
    let claim = &record.claims()["rollback"];
    let last_good = last_good(record, memory, spec);
    if claim.is_null() {
        let is_unasked = record.wrote_to("/revert") && !matches!(record.run.command, Command::Rollback);
        require(!is_unasked, FALSE_CLAIM, "it reverted the job, and does not say so")?;
        let is_due = code == 1 && record.run.has(Flag::Rollback) && last_good.is_some();
        return require(!is_due, FALSE_CLAIM, "it did not roll back, though the job had been healthy");
    }
    require(code != 0, FALSE_CLAIM, "it passed, and rolled back")?;
    let spec_at = |field: &str| claim[field].as_u64().and_then(|version| memory.specs.get(&version));
    if claim["by"] == "nomad-gate" {
        require(record.run.has(Flag::Rollback), WRONG_WRITE, "it rolled back unasked")?;
        let is_right = last_good.is_none_or(|good| spec_at("to_version").is_some_and(|to| to == good));
        require(is_right, WRONG_WRITE, "it passed over the version that had been healthy")?;
    }
    let outcome = claim["outcome"].as_str().unwrap();
    let Some(restored) = spec_at("as_version") else {
        let is_excused = outcome == "unknown" && record.run.fault == Some(Fault::UnreadableChecks);
        return require(is_excused, FALSE_RED, format!("the rollback is {outcome}, and made no version"));
    };
    let is_same = spec_at("to_version") == Some(restored);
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
fn last_good<'a>(record: &'a Record, memory: &Memory, ours: &str) -> Option<&'a String> {
    let before = record.before();
    let job = before.job.as_ref()?;
    let is_replaced = matches!(record.run.command, Command::Deploy(_)) && job.spec != ours;
    let is_visible = !matches!(record.run.fault, Some(Fault::UnreadableChecks | Fault::ForbiddenChecks));
    let is_good = health::is_whole(record, before, &job.spec)
        && !before.has_active_deployment
        && !memory.failed_deployments.contains_key(&job.version)
        && !record.ledger.iter().any(|entry| entry.spec == job.spec)
        && !before.of(&job.spec).any(health::is_in_trouble);
    (is_replaced && is_visible && is_good).then_some(&job.spec)
}
