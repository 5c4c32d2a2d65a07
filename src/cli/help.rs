//! `-h` has the few flags that most people need, and `--help` has them all.

use clap::{Arg, Command};

const COMMON: [&str; 18] = [
    "env",
    "var",
    "canary",
    "soak",
    "verify",
    "probe",
    "junit",
    "to",
    "history",
    "purge",
    "dry_run",
    "meta",
    "fail_on_changes",
    "deadline",
    "ignore_system",
    "yes",
    "down_for",
    "address",
];

pub fn shorten(command: Command) -> Command {
    let sort = |arg: Arg| match arg.get_help_heading() {
        _ if arg.is_positional() => arg,
        None if !COMMON.contains(&arg.get_id().as_str()) => {
            arg.help_heading("Less often").hide_short_help(true)
        }
        _ => {
            let is_rare = !COMMON.contains(&arg.get_id().as_str());
            arg.hide_short_help(is_rare)
        }
    };
    command.mut_args(sort).mut_subcommands(|subcommand| subcommand.mut_args(sort))
}
