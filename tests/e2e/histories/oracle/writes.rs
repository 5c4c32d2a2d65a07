//! What a run must leave alone.

use super::{Judgement, WRONG_WRITE, health, require};
use crate::histories::history::{Command, Flag, Kind};
use crate::histories::record::Record;
use crate::support::nomad_is_at_least;

pub fn judge(record: &Record, spec: &str, code: i32) -> Judgement {
    require(record.run.may_write() || record.writes.is_empty(), WRONG_WRITE, "wait wrote")?;
    if code == 0 && !record.run.may_promote() && record.job.has_manual_canary() {
        require(!record.wrote_to("/promote/"), WRONG_WRITE, "it promoted the canaries unasked")?;
    }
    // Nomad's own revert brings back the old count.
    if let Some(count) = record.scaled_to().filter(|_| record.claims()["rollback"]["by"] != "auto_revert") {
        let is_kept = record.after().job.as_ref().is_some_and(|job| job.counts["web"] == count);
        require(is_kept, WRONG_WRITE, format!("it undid the scaling to {count}"))?;
    }
    if record.job.kind == Kind::System && nomad_is_at_least(1, 11) {
        judge_system_rollout(record, spec, code)?;
    }
    Ok(())
}

/// With no deployment, each evaluation takes a system job to more nodes, and each register makes one.
fn judge_system_rollout(record: &Record, spec: &str, code: i32) -> Judgement {
    let before = record.before();
    let is_unchanged = before.job.as_ref().is_some_and(|job| job.spec == spec);
    if !is_unchanged {
        let is_to_hold = code == 0 && record.job.has_manual_canary() && !record.run.may_promote();
        return require(
            !(is_to_hold && record.wrote_to("/evaluate")),
            WRONG_WRITE,
            "it went past the canaries",
        );
    }
    if !matches!(record.run.command, Command::Deploy(_)) || !health::is_stalled(record, before, spec) {
        return Ok(());
    }
    let version = before.job.as_ref().map_or(0, |job| job.version);
    let is_bad = before.of(spec).any(|one| one.version == version && one.is_wanted && one.has_failed());
    let is_held = record.claims()["outcome"] == "awaiting_promotion";
    let has_registered = record.wrote_to("/v1/jobs") && !record.run.has(Flag::NextJob);
    require(!(has_registered && (is_bad || is_held)), WRONG_WRITE, "a retry spread a bad or held system job")
}
