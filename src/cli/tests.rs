use std::fmt::Write;

use clap::Arg;

use super::*;
use crate::plan::Goal;

fn normalised(line: &str) -> String {
    let arguments = spelling::normalise(line.split(' ').map(OsString::from).collect(), &definition());
    arguments.iter().map(|argument| argument.to_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn gos_spellings_are_understood() {
    for (given, expected) in [
        ("gate run -var x=1 -var-file=f -detach job", "gate run --var=x=1 --var-file=f --detach job"),
        (
            "gate -address http://a run -detach=false -json=T -",
            "gate --address=http://a run --detach=false --json=T -",
        ),
        ("gate run -hcl2-strict=false -hcl2-strict job", "gate run --hcl2-strict=false --hcl2-strict job"),
        ("gate -insecure plan -diff=false j", "gate --tls-skip-verify plan --diff=false j"),
        ("gate drain -m -force -q node", "gate drain --message=-force --quiet node"),
        ("gate run -h --junit --quiet -- -var", "gate run -h --junit --quiet -- -var"),
    ] {
        assert_eq!(normalised(given), expected);
    }
}

fn task(line: &str) -> Result<Task, String> {
    let task = parse(line.split(' ').map(OsString::from).collect()).unwrap().task;
    task.map(|(task, _)| task).map_err(|failure| failure.message().to_string())
}

#[test]
fn a_switch_has_its_last_value_and_is_in_conflict_only_when_on() {
    for (flags, expected) in [
        ("--detach", Ok(true)),
        ("-detach -detach=0", Ok(false)),
        ("-detach=false --detach", Ok(true)),
        ("--detach=false --soak 1m", Ok(false)),
        ("--detach --rollback=false", Ok(true)),
        ("--detach --rollback", Err("the argument '--detach' cannot be used with '--rollback'")),
        ("-q --verbose", Err("the argument '--quiet' cannot be used with '--verbose'")),
        ("--detach=no", Err("invalid value 'no' for '--detach[=<BOOL>]': it must be true or false")),
    ] {
        let is_detached =
            |task| matches!(task, Task::Execute(request) if request.options.goal == Goal::Accepted);
        assert_eq!(
            task(&format!("gate deploy {flags} job")).map(is_detached),
            expected.map_err(str::to_owned),
            "{flags}"
        );
    }
}

#[test]
fn a_verify_job_belongs_to_the_command_before_it() {
    for (flags, expected) in [
        ("--verify-job a --verify x --verify-job b", "x: a b"),
        (
            "--verify x --verify-job a --verify y --verify z --verify-job b --verify-job c",
            "x: a; y: ; z: b c",
        ),
        ("--verify-job a --verify x --verify y", "--verify-job a comes before every --verify"),
    ] {
        let bound = task(&format!("gate wait a b c {flags}")).map(|task| {
            let Task::Execute(request) = task else { panic!("wait is executed") };
            let each =
                request.options.verify.iter().map(|one| format!("{}: {}", one.command, one.jobs.join(" ")));
            Vec::from_iter(each).join("; ")
        });
        assert_eq!(bound.unwrap_or_else(|refusal| refusal), expected);
    }
}

fn row(argument: &Arg) -> String {
    let takes_value = argument.get_action().takes_values();
    let value = if takes_value { argument.get_value_names().and_then(<[_]>::first) } else { None };
    let short = argument.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let name = match (argument.get_long(), value) {
        (Some(long), Some(value)) => format!("{short}--{long} {value}"),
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
    let definition = definition();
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
