//! The command line. Names of commands, flags and variables are public interface.

mod action_inputs;
mod connection;
mod help;
mod jobs;
mod metrics;
mod nodes;
mod output;
mod probes;
mod project;
#[cfg(test)]
mod reference;
mod request;
mod settings;
mod shared;
mod spelling;
mod switches;
#[cfg(test)]
mod tests;
mod values;

use std::ffi::OsString;
use std::io::Write;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

pub use self::request::Task;

use self::action_inputs::ActionInputs;
use self::jobs::{Deploy, Dispatch, Plan, Promote, Render, Restart, Rollback, Status, Stop, Wait};
use self::nodes::{Drain, Prune, Undrain};
use self::probes::ProbeArgs;
use self::request::Flags;
use crate::cluster::Settings;
use crate::report;
use crate::result::Failure;

const NAME: &str = "nomad-gate";
const HELP_WIDTH: usize = 110;
const EXIT_CODES: &str = "\
Exit codes:
  0 passed, awaiting_promotion or detached    4 superseded
  1 failed                                    5 invalid
  2 unplaced                                  6 unknown
  3 timed_out                             128+n interrupted by signal n";

/// Submits work to HashiCorp Nomad, waits until the result is known, and says why.
#[derive(Parser)]
#[command(name = NAME, version, after_help = EXIT_CODES, args_override_self = true, max_term_width = HELP_WIDTH)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: output::Output,
    #[command(flatten)]
    connection: connection::Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Write a nomad-gate.hcl for the jobspecs under the working directory
    #[command(after_help = "Example:\n  nomad-gate init && nomad-gate plan")]
    Init,
    /// Register each job, and wait for its verdict
    #[command(
        visible_alias = "run",
        after_help = "Examples:
  nomad-gate deploy --env production
  nomad-gate deploy api.nomad.hcl --var image=api:1.4 --verify ./smoke.sh"
    )]
    Deploy(Deploy),
    /// Judge jobs that something else submitted; never writes
    #[command(after_help = "Example:\n  terraform apply && nomad-gate wait api web --timeout 10m")]
    Wait(Wait),
    /// Run a parameterized job, or launch a periodic one now, and judge the child
    #[command(
        after_help = "Example:\n  nomad-gate dispatch export --meta day=2026-01-31 --payload query.sql --follow"
    )]
    Dispatch(Dispatch),
    /// Promote healthy canaries, and judge the rest of the rollout
    #[command(
        after_help = "Examples:\n  nomad-gate promote --env production\n  nomad-gate promote api --soak 1m"
    )]
    Promote(Promote),
    /// Go back to the last good release, and judge that
    #[command(
        after_help = "Examples:\n  nomad-gate rollback --env production\n  nomad-gate rollback api web\n  nomad-gate rollback --from result.json"
    )]
    Rollback(Rollback),
    /// Replace a job's allocations by a rollout, with no jobspec
    #[command(after_help = "Example:\n  nomad-gate restart api --soak 1m")]
    Restart(Restart),
    /// Stop jobs, and prove that their tasks have ended
    #[command(after_help = "Example:\n  nomad-gate stop web-pr-123 --purge --if-exists")]
    Stop(Stop),
    /// Validate, show the diff and whether it fits; never writes
    #[command(
        after_help = "Examples:\n  nomad-gate plan --env production\n  nomad-gate plan api.nomad.hcl --var image=api:1.4"
    )]
    Plan(Plan),
    /// Print the job as JSON, as `nomad job run -output` does; never writes
    #[command(after_help = "Example:\n  nomad-gate render api.nomad.hcl --var image=api:1.4 > api.json")]
    Render(Render),
    /// Show what runs, how it is, and who shipped it; never writes
    #[command(
        after_help = "Examples:\n  nomad-gate status --env production\n  nomad-gate status api --history"
    )]
    Status(Status),
    /// Empty nodes, and prove that their work is healthy elsewhere
    #[command(
        after_help = "Example:\n  nomad-gate drain node1 node2 --deadline 10m --ignore-system -m 'kernel update'"
    )]
    Drain(Drain),
    /// Cancel any drain, put nodes back into scheduling, and wait until they are ready
    #[command(after_help = "Example:\n  nomad-gate undrain node1 --timeout 10m")]
    Undrain(Undrain),
    /// Remove nodes that have left; a dry run without --yes
    #[command(after_help = "Example:\n  nomad-gate prune --down-for 2h --node-pool batch --yes")]
    Prune(Prune),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  nomad-gate completions bash > ~/.local/share/bash-completion/completions/nomad-gate"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

pub struct Invocation {
    /// The command's name, as the reports give it.
    pub command: String,
    /// Bad usage is a run like any other, so that it too writes the reports that were asked for.
    pub task: Result<(Task, Settings), Failure>,
    pub reports: report::Options,
    /// Set when the GitHub action wrote the command line.
    pub action_inputs: Option<ActionInputs>,
}

/// `None` when the arguments asked only for text, such as help, which has been printed.
pub fn parse(arguments: Vec<OsString>) -> Option<Invocation> {
    let mut shown = definition();
    shown.build();
    let arguments = spelling::normalise(arguments, &shown);
    connection::mask_credentials(&arguments);
    let command = spelling::command_name(&arguments, &shown);
    let usage = |complaint: String| {
        let help = format!("see `{NAME} {command} --help`");
        Failure::usage(complaint).hint(help.replace("nomad-gate nomad-gate", NAME))
    };
    let parser = switches::with_values(Cli::command());
    let of_command = shown.find_subcommand(&command).unwrap_or(&shown);
    let with_flags = |flags: Vec<OsString>| {
        let after_command = arguments
            .iter()
            .position(|argument| shown.find_subcommand(argument).is_some())
            .map_or(0, |at| at + 1);
        let all = [&arguments[..after_command], &flags, &arguments[after_command..]].concat();
        let matches = parser.clone().try_get_matches_from(all).map_err(|error| usage(complaint(&error)))?;
        Parsed::of(&matches, of_command, &usage)
    };
    let parsed = match parser.clone().try_get_matches_from(&arguments) {
        Ok(matches) => {
            let given = matches.subcommand().map_or(&matches, |(_, given)| given);
            if let Ok(Some(shell)) = given.try_get_one::<clap_complete::Shell>("shell") {
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut definition(), NAME, &mut script);
                let _ = std::io::stdout().write_all(&script);
                return None;
            }
            let parsed = project::file(given, of_command).and_then(|file| match file {
                Some(file) => project::apply(&file, given, of_command, &shown, with_flags),
                None => Parsed::of(&matches, of_command, &usage),
            });
            parsed
                .map_err(|failure| (failure, output::Output::from_arg_matches(&matches).unwrap_or_default()))
        }
        Err(error) if is_text(&error) => {
            let _ =
                definition().try_get_matches_from(&arguments).err().filter(is_text).unwrap_or(error).print();
            return None;
        }
        Err(error) => Err((usage(complaint(&error)), output::Output::salvage(&arguments))),
    };
    let (task, output) = match parsed {
        Ok(Parsed { task, settings, output, .. }) => (Ok((task, settings)), output),
        Err((failure, output)) => (Err(failure), output),
    };
    if output.show_values {
        crate::secrets::logs::show_values();
    }
    let prints_document = matches!(task, Ok((Task::Render(_), _)));
    let command = if prints_document { "render".to_owned() } else { command };
    let action_inputs = ActionInputs::from_environment();
    Some(Invocation { command, task, reports: output.options(prints_document), action_inputs })
}

fn definition() -> clap::Command {
    help::shorten(switches::as_shown(Cli::command()))
}

fn is_text(error: &clap::Error) -> bool {
    matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion)
}

/// What one reading of the command line comes to.
struct Parsed {
    task: Task,
    settings: Settings,
    output: output::Output,
    prunes: bool,
    probing: ProbeArgs,
}

impl Parsed {
    fn of(
        matches: &ArgMatches,
        command: &clap::Command,
        usage: &dyn Fn(String) -> Failure,
    ) -> Result<Self, Failure> {
        let cli = Cli::from_arg_matches(matches).map_err(|error| usage(complaint(&error)))?;
        let matches = matches.subcommand().map_or(matches, |(_, of_command)| of_command);
        if let Some(conflict) = switches::conflict(command, matches) {
            return Err(usage(conflict));
        }
        let settings = cli.connection.settings().map_err(|error| usage(format!("{error:#}")))?;
        let prunes = matches!(matches.try_get_one("prune"), Ok(Some(true)));
        let probing = ProbeArgs::or_defaults(matches, command).map_err(|error| usage(complaint(&error)))?;
        let flags =
            Flags { matches, retry_for: settings.nomad.http.retry_for, shows_values: cli.output.show_values };
        Ok(Self { task: flags.task(cli.command)?, settings, output: cli.output, prunes, probing })
    }
}

/// clap's message and tips, without its usage text.
fn complaint(error: &clap::Error) -> String {
    if matches!(
        error.kind(),
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand | ErrorKind::MissingSubcommand
    ) {
        let _ = definition().write_help(&mut std::io::stderr());
        return "no command was given".into();
    }
    let text = error.to_string();
    let lines = text
        .lines()
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more information"));
    let lines: Vec<&str> = lines.filter(|line| !line.contains("tip: to pass")).collect();
    crate::words::one_line(lines.join("\n").trim_start_matches("error: "))
}
