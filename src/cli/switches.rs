//! Every switch takes a value, as in the `nomad` CLI: `--rollback=false`. A field of type `bool` is then
//! false unless given, and an `Option<bool>` says whether it was.

use std::any::TypeId;

use clap::builder::Resettable;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::values::go_bool;

fn is_switch(arg: &Arg) -> bool {
    arg.get_value_parser().type_id() == TypeId::of::<bool>() || matches!(arg.get_action(), ArgAction::SetTrue)
}

fn change_args(command: Command, change: fn(Arg) -> Arg) -> Command {
    command.mut_args(change).mut_subcommands(|subcommand| subcommand.mut_args(change))
}

/// For people to read, with no `[=<BOOL>]` after every switch.
pub fn as_shown(command: Command) -> Command {
    change_args(command, |arg| if is_switch(&arg) { arg.action(ArgAction::SetTrue) } else { arg })
}

/// For parsing. To clap a switch that is turned off would still be in conflict, so that is left to `conflict`.
pub fn with_values(command: Command) -> Command {
    change_args(command, |arg| {
        let arg = arg.conflicts_with(Resettable::Reset);
        if !is_switch(&arg) {
            return arg;
        }
        let default = matches!(arg.get_action(), ArgAction::SetTrue).then_some("false");
        let arg = arg.action(ArgAction::Set).num_args(0..=1).require_equals(true).value_name("BOOL");
        arg.value_parser(go_bool).default_missing_value("true").default_value(default)
    })
}

/// `command` is as shown, and built.
pub fn conflict(command: &Command, matches: &ArgMatches) -> Option<String> {
    let is_on = |arg: &&Arg| {
        let id = arg.get_id().as_str();
        matches.try_contains_id(id).unwrap_or(false)
            && matches.value_source(id) == Some(ValueSource::CommandLine)
            && !matches!(matches.try_get_one(id), Ok(Some(false)))
    };
    command.get_arguments().filter(is_on).find_map(|arg| {
        let other = command.get_arg_conflicts_with(arg).into_iter().find(is_on)?;
        Some(format!("the argument '{arg}' cannot be used with '{other}'"))
    })
}
