//! The result file, schema 1. It is public interface and only ever gains fields, and `--plan` and `--from`
//! read it again.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::failure::Failure;
use super::run::RunResult;
use crate::text::RUNNER_COMMANDS;

const SCHEMA: u64 = 1;
const MAX_BYTES: u64 = 64 << 20;

pub fn to_json(result: &RunResult) -> String {
    let judged = result.nodes.iter().map(|node| json!(node));
    let file = json!({
        "schema": SCHEMA,
        "command": result.command,
        "outcome": result.outcome(),
        "exit_code": result.outcome().exit_code(),
        "message": result.message(),
        "changed": result.has_changed(),
        "jobs": result.jobs,
        "nodes": Vec::from_iter(judged.chain(result.pruned.iter().map(|node| json!(node)))),
        "findings": Vec::from_iter(result.general.iter().flat_map(|summary| &summary.findings)),
    });
    // The file may be printed in a CI log. An escape keeps an ID as it is, and hides it from the runner.
    RUNNER_COMMANDS.iter().fold(format!("{file:#}\n"), |text, (command, _)| {
        text.replace(command, &command.replace('[', "\\u005b"))
    })
}

/// The result of one of `commands`.
pub fn read(path: &str, commands: &[&str]) -> Result<RunResult, Failure> {
    let hint =
        format!("give the file that `nomad-gate {} --result FILE` wrote", commands.first().unwrap_or(&""));
    parse(path, commands).map_err(|error| Failure::usage(format!("cannot use {path}: {error:#}")).hint(hint))
}

fn parse(path: &str, commands: &[&str]) -> anyhow::Result<RunResult> {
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
        Some(SCHEMA) => {}
        Some(schema) => bail!("it has schema {schema}, and this nomad-gate reads schema {SCHEMA}"),
        None => bail!("it is not a result file of nomad-gate"),
    }
    let run = RunResult::deserialize(&file).context("it is not a whole result file of nomad-gate")?;
    ensure!(
        commands.contains(&run.command.as_str()),
        "it is the result of `{}`, and not of `{}`",
        run.command,
        commands.join("` or `")
    );
    Ok(run)
}
