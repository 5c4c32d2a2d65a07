use std::fmt::Write;

use clap::{Arg, CommandFactory};

use super::*;

fn normalised(line: &str) -> String {
    let arguments = spelling::normalise(line.split(' ').map(OsString::from).collect(), &Cli::command());
    arguments.iter().map(|argument| argument.to_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn gos_spellings_are_understood() {
    for (given, expected) in [
        ("gate run -var x=1 -var-file=f -detach job", "gate run --var=x=1 --var-file=f --detach job"),
        ("gate -address http://a run -detach=false -json=T -", "gate --address=http://a run --json -"),
        ("gate run -hcl2-strict=false -hcl2-strict job", "gate run --hcl2-strict=false --hcl2-strict job"),
        ("gate prune -yes --yes=false -max 1", "gate prune --max=1"),
        ("gate drain -force=false -force -q -quiet=0 node", "gate drain --force node"),
        ("gate -insecure plan -tls-skip-verify=false -diff=false j", "gate plan --diff=false j"),
        ("gate drain -m -force -q node", "gate drain --message=-force --quiet node"),
        ("gate run -h --junit --quiet -- -var", "gate run -h --junit --quiet -- -var"),
    ] {
        assert_eq!(normalised(given), expected);
    }
}

#[test]
fn a_narrowed_definition_reads_a_command_as_the_whole_one_does() {
    for command in Cli::command().get_subcommands() {
        for rest in ["--help", "--nope", "-q -q --region=a --region=b"] {
            let line = format!("gate {} {rest}", command.get_name());
            let arguments: Vec<_> = line.split(' ').map(OsString::from).collect();
            let read = |definition: clap::Command| {
                let matches = definition.try_get_matches_from(&arguments).map_err(|error| error.to_string());
                matches.map(|matches| matches.get_one::<String>("region").cloned())
            };
            assert_eq!(read(narrowed(Cli::command(), &arguments)), read(Cli::command()), "{line}");
        }
    }
}

fn row(argument: &Arg) -> String {
    let takes_value = argument.get_action().takes_values();
    let value = if takes_value { argument.get_value_names().and_then(<[_]>::first) } else { None };
    let short = argument.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let name = match (argument.get_long(), value) {
        (Some(long), Some(value)) => {
            format!("{short}--{long}{}{value}", if argument.is_require_equals_set() { '=' } else { ' ' })
        }
        (Some(long), None) => format!("{short}--{long}"),
        (None, _) => value.map_or_else(|| argument.get_id().to_string().to_uppercase(), ToString::to_string),
    };
    let mut meaning = argument.get_help().map(ToString::to_string).unwrap_or_default();
    let choices: Vec<String> =
        argument.get_possible_values().iter().map(|choice| choice.get_name().to_owned()).collect();
    if value.is_some() && !choices.is_empty() && !argument.is_hide_possible_values_set() {
        write!(meaning, " [{}]", choices.join(", ")).unwrap();
    }
    if let Some(name) = argument.get_env() {
        write!(meaning, " [env: {}]", name.display()).unwrap();
    }
    for default in argument.get_default_values() {
        write!(meaning, " [default: {}]", default.display()).unwrap();
    }
    format!("| `{name}` | {} |\n", meaning.replace('*', "\\*"))
}

fn table(command: &clap::Command) -> String {
    command
        .get_arguments()
        .filter(|argument| !argument.is_hide_set())
        .map(row)
        .fold("| Argument | Meaning |\n| --- | --- |\n".to_owned(), |table, row| table + &row)
}

/// `UPDATE_DOCS=1 cargo test` rewrites the page.
#[test]
fn the_reference_lists_exactly_these_commands_and_flags() {
    let definition = Cli::command();
    let mut page = "# Commands and flags\n\nA test keeps this page equal to `--help`. A flag may also be written as the `nomad` CLI writes it: `-var x=1`,\n`-detach=false`. Of several uses of a switch, the last wins. Durations need a unit: `90s`, `5m`, `1h30m`. Nothing ever prompts.\n".to_owned();
    for command in definition.get_subcommands() {
        let aliases: String =
            command.get_visible_aliases().map(|alias| format!(" Also `{alias}`.")).collect();
        write!(
            page,
            "\n## {}\n\n{}.{aliases}\n\n{}",
            command.get_name(),
            command.get_about().unwrap(),
            table(command)
        )
        .unwrap();
    }
    write!(page, "\n## Every command\n\n{}", table(&definition)).unwrap();

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "docs/reference.md is out of date: run UPDATE_DOCS=1 cargo test"
    );
}
