//! Reading the result file of an earlier run, for `--plan` and `--from`.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::result::Failure;
use crate::result::{EarlierJob, JobKey};

const MAX_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
pub struct EarlierRun {
    command: String,
    pub outcome: String,
    pub exit_code: u8,
    pub jobs: Vec<EarlierJob>,
}

/// The result of one of `commands`.
pub fn read(path: &str, commands: &[&str]) -> Result<EarlierRun, Failure> {
    let hint =
        format!("give the file that `nomad-gate {} --result FILE` wrote", commands.first().unwrap_or(&""));
    parse(path, commands).map_err(|error| Failure::usage(format!("cannot use {path}: {error:#}")).hint(hint))
}

fn parse(path: &str, commands: &[&str]) -> anyhow::Result<EarlierRun> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is over the limit of {} MiB", MAX_BYTES >> 20);
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!text.trim().is_empty(), "it is empty");
    let file: Value = serde_json::from_str(&text).map_err(|error| match error.is_eof() {
        true => anyhow!("it is truncated, at line {}", error.line()),
        false => anyhow!("it is not JSON: {error}"),
    })?;
    match file["schema"].as_u64() {
        Some(1) => {}
        Some(schema) => bail!("it has schema {schema}, and this nomad-gate reads schema 1"),
        None => bail!("it is not a result file of nomad-gate"),
    }
    let run = EarlierRun::deserialize(&file).context("it is not a whole result file of nomad-gate")?;
    ensure!(
        commands.contains(&run.command.as_str()),
        "it is the result of `{}`, and not of `{}`",
        run.command,
        commands.join("` or `")
    );
    Ok(run)
}

/// `None` for a jobspec that was never parsed.
pub fn name_of(job: &EarlierJob) -> Option<JobKey> {
    Some(JobKey { id: job.id.clone()?, namespace: job.namespace.clone(), region: job.region.clone() })
}
