//! A CI step that submits work to Nomad, waits until the result is known, and says why.

mod cli;
mod commands;
mod diagnose;
mod jobspec;
mod nomad;
mod outcome;
mod report;
mod secrets;
mod supervisor;
mod text;
mod verdict;
mod watch;
mod words;

use std::process::ExitCode;

fn main() -> ExitCode {
    match cli::parse(std::env::args_os().collect()) {
        Some(invocation) => supervisor::run(invocation).exit_code().into(),
        None => ExitCode::SUCCESS,
    }
}
