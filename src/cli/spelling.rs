//! Go's way of writing flags, which the `nomad` CLI has: one dash, and values that start
//! with a dash. They are rewritten before clap sees them.

use std::ffi::OsString;

use clap::{Arg, Command};

pub fn normalise(arguments: Vec<OsString>, definition: &Command) -> Vec<OsString> {
    let mut arguments = arguments.into_iter();
    let mut normal = Vec::from_iter(arguments.next());
    let mut subcommand: Option<&Command> = None;
    while let Some(argument) = arguments.next() {
        let text = argument.to_str().unwrap_or_default();
        if text == "--" {
            normal.push(argument);
            normal.extend(arguments);
            break;
        }
        let Some(flag) = text.strip_prefix("--").or(text.strip_prefix('-')).filter(|flag| !flag.is_empty())
        else {
            subcommand = subcommand.or_else(|| definition.find_subcommand(text));
            normal.push(argument);
            continue;
        };
        let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        let mut known =
            definition.get_arguments().chain(subcommand.into_iter().flat_map(Command::get_arguments));
        let known = known.find(|arg| answers_to(arg, name));
        let long = format!("--{}", known.and_then(Arg::get_long).unwrap_or(name));
        let is_switch = known.is_some_and(|arg| !arg.get_action().takes_values());
        match (known, value) {
            // It is not the same as `--help`.
            _ if text == "-h" => normal.push(argument),
            (None, _) if name.chars().count() == 1 => normal.push(argument),
            (_, Some(value)) => normal.push(format!("{long}={value}").into()),
            (Some(_), None) if !is_switch => {
                let mut joined = OsString::from(long);
                // A value is not another flag of ours: `--junit --quiet` has left one out.
                let next = arguments.as_slice().first().map(|next| next.to_string_lossy());
                if next.is_some_and(|next| !next.starts_with("--")) {
                    joined.push("=");
                    joined.push(arguments.next().unwrap_or_default());
                }
                normal.push(joined);
            }
            (_, None) => normal.push(long.into()),
        }
    }
    normal
}

fn answers_to(arg: &Arg, name: &str) -> bool {
    arg.get_long() == Some(name)
        || arg.get_all_aliases().is_some_and(|aliases| aliases.contains(&name))
        || arg.get_short().is_some_and(|short| short.to_string() == name)
}

/// The last value of `--name=` among normalised arguments, for when clap has refused the rest.
pub fn value_of<'a>(arguments: &'a [OsString], name: &str) -> Option<&'a str> {
    arguments
        .iter()
        .rev()
        .find_map(|argument| argument.to_str()?.strip_prefix("--")?.strip_prefix(name)?.strip_prefix('='))
}

pub fn command_name(arguments: &[OsString], definition: &Command) -> String {
    let subcommand = arguments.iter().skip(1).find_map(|argument| definition.find_subcommand(argument));
    subcommand.unwrap_or(definition).get_name().to_owned()
}
