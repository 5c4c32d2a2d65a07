//! The result file, schema 1. It is public interface and only ever gains fields, and `--plan` and `--from`
//! read it again.

use std::fs::File;
use std::io::Read;

use anyhow::{bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::failure::Failure;
use super::origin::Origin;
use super::run::RunResult;
use crate::json::{self, Limits};
use crate::text::RUNNER_COMMANDS;

const SCHEMA: u64 = 1;

pub fn to_json(result: &RunResult, origin: &Origin) -> String {
    let judged = result.nodes.iter().map(|node| json!(node));
    let file = json!({
        "schema": SCHEMA,
        "command": result.command,
        "outcome": result.outcome(),
        "exit_code": result.outcome().exit_code(),
        "message": result.message(),
        "changed": result.has_changed(),
        "release": origin.release,
        "commit": origin.commit,
        "actor": origin.actor,
        "run_url": origin.run_url,
        "jobs": result.jobs,
        "nodes": Vec::from_iter(judged.chain(result.pruned.iter().map(|node| json!(node)))),
        "probes": result.probes,
        "findings": Vec::from_iter(result.probes.iter().map(|one| &one.summary).chain(&result.general).flat_map(|summary| &summary.findings)),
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
    File::open(path)?.take((Limits::FILE.mib << 20) + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= Limits::FILE.mib << 20, "it is over the limit of {} MiB", Limits::FILE.mib);
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!text.trim().is_empty(), "it is empty");
    match decode::<Header>(&text, "it is not a result file of nomad-gate")?.schema {
        SCHEMA => {}
        schema => bail!("it has schema {schema}, and this nomad-gate reads schema {SCHEMA}"),
    }
    let run: RunResult = decode(&text, "it is not a whole result file of nomad-gate")?;
    ensure!(
        commands.contains(&run.command.as_str()),
        "it is the result of `{}`, and not of `{}`",
        run.command,
        commands.join("` or `")
    );
    Ok(run)
}

#[derive(Deserialize)]
struct Header {
    schema: u64,
}

fn decode<T: DeserializeOwned>(text: &str, if_another_shape: &str) -> anyhow::Result<T> {
    match json::read(text.as_bytes(), Limits::FILE) {
        Ok((value, _)) => Ok(value),
        Err(json::Error::Over(limit)) => bail!("it is over the limit of {limit}"),
        Err(json::Error::Invalid(error)) if error.is_eof() => {
            bail!("it is truncated, at line {}", error.line())
        }
        Err(json::Error::Invalid(error)) if error.is_data() => bail!("{if_another_shape}: {error}"),
        Err(json::Error::Invalid(error)) => bail!("it is not JSON: {error}"),
    }
}
