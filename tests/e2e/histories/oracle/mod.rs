//! Whether what a run said is true. It shares no code with the binary, and predicts nothing: Nomad places,
//! retries and collects as it likes, so each claim is held against what was seen while the run lasted.

mod batch;
mod commands;
mod health;
mod rollback;
mod rollout;
mod writes;

pub use self::commands::Past;
use super::history::{Command, Fault, Flag, TIMEOUT};
use super::observe::{Memory, release_of};
use super::record::Record;

pub struct Disagreement {
    pub kind: &'static str,
    pub what: String,
}

type Judgement = Result<(), Disagreement>;

const FALSE_GREEN: &str = "false green";
const FALSE_RED: &str = "false red";
const FALSE_CLAIM: &str = "false claim";
const WRONG_WRITE: &str = "wrong write";
const HANG: &str = "hang";

fn require(holds: bool, kind: &'static str, what: impl Into<String>) -> Judgement {
    if holds { Ok(()) } else { Err(Disagreement { kind, what: what.into() }) }
}

pub fn judge(record: &Record, memory: &Memory, past: &Past) -> Judgement {
    if record.signal().is_some() {
        // It may have been about to end by itself. The retry is what is judged.
        return Ok(());
    }
    require(record.output.code.is_some(), HANG, "it outlasted its own timeouts, or a signal ended it")?;
    let code = record.output.code.unwrap();
    let has_timed_out = code == 3 || record.claims()["rollback"]["outcome"] == "timed_out";
    require(!has_timed_out || record.took() < TIMEOUT, HANG, "it waited out its timeout")?;
    match record.run.command {
        Command::Stop { purge } => return commands::judge_stop(record, purge, code),
        Command::Rollback | Command::Restart if code == 5 => {
            return commands::judge_refusal(record, memory, past);
        }
        _ => {}
    }

    let spec = record.claims()["version"].as_u64().and_then(|version| memory.specs.get(&version));
    let Some(spec) = spec else {
        require(code != 0, FALSE_GREEN, "it passed a version that the job never had")?;
        // The first job has no check, so its soak needs its node heard from, by the path that the proxy fails.
        let was_first_unheard = code == 6
            && record.run.fault == Some(Fault::UnreadableChecks)
            && record.run.has(Flag::FirstJob)
            && record.run.has(Flag::Soak)
            && record.writes.is_empty();
        return require(
            was_first_unheard || batch::may_be_lost(record),
            FALSE_RED,
            format!("exit {code} before it had a version"),
        );
    };
    judge_version(record, spec)?;
    commands::judge_version(record, memory, past, spec)?;
    if code == 0 {
        judge_basis(record)?;
    }
    if record.job.kind.is_batch() {
        batch::judge(record, spec, code)?;
    } else {
        rollout::judge(record, memory, spec, code)?;
        rollback::judge(record, memory, past, spec, code)?;
        rollback::judge_first_job(record, memory, past, code)?;
    }
    writes::judge(record, spec, code)
}

/// A deploy's verdict is about the release that it was given.
fn judge_version(record: &Record, spec: &str) -> Judgement {
    let Command::Deploy(release) = record.run.command else { return Ok(()) };
    let is_ours = release_of(spec) == release.name();
    require(is_ours, FALSE_CLAIM, format!("it deployed {}, and judged {spec}", release.name()))?;
    let is_new = record.before().job.as_ref().is_none_or(|job| job.spec != spec);
    require(is_new || !record.run.has(Flag::Rerun), FALSE_CLAIM, "--rerun judged the earlier run")
}

fn judge_basis(record: &Record) -> Judgement {
    let Some(basis) = record.claims()["basis"].as_str() else { return Ok(()) };
    let is_possible = match basis {
        "completed" => record.job.kind.is_batch(),
        "checks" => record.job.has_check,
        "running" => !record.job.kind.is_batch(),
        _ => false,
    };
    require(is_possible, FALSE_CLAIM, format!("a pass of this job cannot rest on {basis:?}"))
}

fn claimed_healthy(record: &Record) -> usize {
    let groups = record.claims()["groups"].as_array().into_iter().flatten();
    groups.map(|group| group["healthy"].as_u64().unwrap_or(0) as usize).sum()
}
