//! The GitHub action, run as a runner would run it.

mod commands;
mod inputs;
mod install;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::{Output, Running, Scene};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const BINARY: &str = env!("CARGO_BIN_EXE_nomad-gate");
const METADATA: &str = include_str!("../../../action.yml");

type Inputs<'a> = &'a [(&'a str, &'a str)];

/// The keys two spaces deep under one of `action.yml`'s top-level keys.
fn declared(section: &str) -> Vec<&'static str> {
    let lines = METADATA.lines().skip_while(|line| line.strip_suffix(':') != Some(section)).skip(1);
    let keys = lines.take_while(|line| line.is_empty() || line.starts_with(' '));
    let keys = keys.filter_map(|line| line.strip_prefix("  ")?.strip_suffix(':'));
    keys.filter(|key| !key.starts_with([' ', '#'])).map(|key| key.trim_matches('"')).collect()
}

/// The step that runs the command.
fn step(scene: &Scene, action: &Path, inputs: Inputs) -> Command {
    step_with_id("gate", scene, action, inputs)
}

/// A step that `action.yml` describes, in a job whose workspace is the scene's folder.
fn step_with_id(id: &str, scene: &Scene, action: &Path, inputs: Inputs) -> Command {
    inputs.iter().for_each(|(name, _)| assert!(declared("inputs").contains(name), "no input {name}"));
    let (_, definition) = METADATA.split_once(&format!("- id: {id}\n")).unwrap();
    let definition = definition.split("\n    - ").next().unwrap();
    let script = definition.lines().find_map(|line| line.trim().strip_prefix("run: ")).unwrap();
    let mut command = Command::new("bash");
    command.args(["--noprofile", "--norc", "-eo", "pipefail", &scene.write("step.sh", script)]);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(scene.dir());
    command.envs(scene.cluster.environment()).env("GITHUB_ACTION_PATH", action);
    command.envs([("GITHUB_ACTIONS", "true"), ("RUNNER_OS", "Linux"), ("RUNNER_ARCH", "X64")]);
    command.env("GITHUB_WORKSPACE", scene.dir()).env("RUNNER_TEMP", scene.path("temp"));
    command.env("GITHUB_OUTPUT", scene.write("outputs", "")).env("GITHUB_PATH", scene.write("path", ""));
    let mappings =
        definition.lines().filter_map(|line| line.trim().strip_suffix(" }}")?.split_once(": ${{ inputs."));
    for (variable, input) in mappings {
        let default = if input == "command" { "deploy" } else { "" };
        let given = inputs.iter().rfind(|(name, _)| *name == input);
        command.env(variable, given.map_or(default, |(_, value)| value));
    }
    command
}

fn with_binary(scene: &Scene, binary: &str, inputs: Inputs) -> Command {
    step(scene, Path::new(ROOT), &[&[("binary", binary)], inputs].concat())
}

fn run(mut command: Command) -> Output {
    Running::start(&mut command, Vec::new()).finish()
}

fn outputs(scene: &Scene) -> BTreeMap<String, String> {
    let text = scene.read("outputs");
    text.lines().map(|line| line.split_once('=').unwrap()).map(|(k, v)| (k.into(), v.into())).collect()
}

fn executable(scene: &Scene, name: &str, script: &str) -> String {
    let path = scene.write(name, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}
