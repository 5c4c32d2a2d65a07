//! A CI step that submits work to Nomad, waits until the result is known, and says why.

// Output goes through `report`, which sanitises it and survives a closed pipe.
#![warn(clippy::print_stdout, clippy::print_stderr)]
// Nothing from outside may cause a panic.
#![warn(clippy::unwrap_used, clippy::expect_used)]

mod cli;
mod cluster;
mod consul;
mod deadline;
mod diagnose;
mod diff;
mod digest;
mod execute;
mod http;
mod jobspec;
mod json;
mod nodes;
mod nomad;
mod parallel;
mod plan;
mod probe;
mod project;
mod prometheus;
mod record;
mod registry;
mod report;
mod result;
mod run;
mod secrets;
mod signals;
mod status;
mod supervisor;
#[cfg(test)]
mod testing;
mod text;
mod verdict;
mod watch;
mod words;

use std::process::ExitCode;

fn main() -> ExitCode {
    http::mask_given_passwords();
    match cli::parse(std::env::args_os().collect()) {
        Some(invocation) => supervisor::run(invocation).exit_code().into(),
        None => ExitCode::SUCCESS,
    }
}
