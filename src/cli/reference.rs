//! Writes `docs/reference.md` from the command line's own definition. `UPDATE_DOCS=1 cargo test` rewrites the page.

use std::fmt::Write;

use clap::{Arg, Command};

use super::settings::{OF_JOB, OF_RUN};
use super::{definition, metrics, probes};

const OPENING: &str = "# Commands, flags and the project file

A test keeps this page equal to `--help`. A flag may also be written as the `nomad` CLI writes it: `-var x=1`,
`-detach=false`. Of several uses of a switch, the last wins. Durations need a unit: `90s`, `5m`, `1h30m`. Nothing ever prompts.
";

const STRUCTURE: &str = "
## The project file

| Key | Where | Meaning |
| --- | --- | --- |
| `project` | The top | Its name, under which Nomad keeps its record |
| `jobspecs` | The top, an environment | Patterns of files; `**` reaches subfolders |
| `exclude` | The top, an environment | Jobs to leave out |
| `environment \"NAME\" {}` | The top | What `--env NAME` chooses |
| `job \"ID\" {}` | The top, an environment | One job's settings |
| `needs` | A job | The jobs that have to pass before it |

Every other setting is a flag's name with `_` for `-`. A repeatable one takes a list. `vars` is a map, and it,
`var_files` and `sensitive_vars` add to those of the weaker level.

| Where | Settings |
| --- | --- |
";

fn name(argument: &Arg) -> String {
    let value =
        argument.get_value_names().and_then(<[_]>::first).filter(|_| argument.get_action().takes_values());
    let short = argument.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    match (argument.get_long(), value) {
        (Some(long), Some(value)) => format!("{short}--{long} {value}"),
        (Some(long), None) => format!("{short}--{long}"),
        (None, _) => value.map_or_else(|| argument.get_id().to_string().to_uppercase(), ToString::to_string),
    }
}

fn row(argument: &Arg) -> String {
    let mut meaning = argument.get_help().map(ToString::to_string).unwrap_or_default();
    let choices =
        Vec::from_iter(argument.get_possible_values().iter().map(|choice| choice.get_name().to_owned()));
    if argument.get_action().takes_values() && !choices.is_empty() && !argument.is_hide_possible_values_set()
    {
        write!(meaning, " [{}]", choices.join(", ")).unwrap();
    }
    if let Some(name) = argument.get_env() {
        write!(meaning, " [env: {}]", name.display()).unwrap();
    }
    for default in argument.get_default_values() {
        write!(meaning, " [default: {}]", default.display()).unwrap();
    }
    format!("| `{}` | {} |", name(argument), meaning.replace('*', "\\*"))
}

fn shown(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|argument| !argument.is_hide_set())
}

fn table(rows: impl Iterator<Item = String>) -> String {
    let rows: String = rows.map(|row| row + "\n").collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n| --- | --- |\n{rows}") }
}

fn page() -> String {
    let definition = definition();
    let takers = |argument: &Arg| {
        let takes = |command: &&Command| {
            !argument.is_positional() && shown(command).any(|other| row(other) == row(argument))
        };
        Vec::from_iter(definition.get_subcommands().filter(takes).map(Command::get_name))
    };
    let (mut page, mut shared) = (OPENING.to_owned(), Vec::<(Vec<&str>, Vec<String>)>::new());
    for command in definition.get_subcommands() {
        let aliases: String =
            command.get_visible_aliases().map(|alias| format!(" Also `{alias}`.")).collect();
        let (own, others): (Vec<_>, Vec<_>) = shown(command).partition(|argument| takers(argument).len() < 2);
        let more = if others.is_empty() { "" } else { " It takes [shared flags](#shared-flags) too." };
        let (name, about) = (command.get_name(), command.get_about().unwrap());
        write!(page, "\n## {name}\n\n{about}.{aliases}{more}\n{}", table(own.into_iter().map(row))).unwrap();
        for argument in others.into_iter().filter(|argument| takers(argument)[0] == name) {
            match shared.iter_mut().find(|(commands, _)| *commands == takers(argument)) {
                Some((_, rows)) => rows.push(row(argument)),
                None => shared.push((takers(argument), vec![row(argument)])),
            }
        }
    }
    page += "\n## Shared flags\n\n| Flag | Meaning | Commands |\n| --- | --- | --- |\n";
    for (commands, rows) in shared {
        page.extend(rows.iter().map(|row| format!("{row} {} |\n", commands.join(", "))));
    }
    for heading in ["Connection", "Reports"] {
        let rows =
            shown(&definition).filter(|argument| argument.get_help_heading() == Some(heading)).map(row);
        write!(page, "\n## {heading}\n\nEvery command takes these.\n{}", table(rows)).unwrap();
    }
    page += STRUCTURE;
    for (place, keys) in [
        ("The top, an environment, a job", OF_JOB),
        ("The top, an environment", OF_RUN),
        ("A job's [`probe {}`](traffic.md)", &probes::KEYS),
        ("A job's [`metric \"NAME\" {}`](metrics.md)", &metrics::KEYS),
    ] {
        writeln!(page, "| {place} | `{}` |", keys.join("`, `")).unwrap();
    }
    page
}

#[test]
fn the_reference_lists_exactly_these_commands_flags_and_settings() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page(),
        "docs/reference.md is out of date: run UPDATE_DOCS=1 cargo test"
    );
}
