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
fn the_limit_on_standing_still_is_what_is_given_or_else_thirty_minutes_or_the_jobs_longer_deadline() {
    let minutes = |count: u64| std::time::Duration::from_secs(count * 60);
    // The job's deadlines, healthy and progress, and then the limit.
    for (flags, deadlines, expected) in [
        ("", (5, 10), Some(30)),
        ("", (5, 60), Some(60)),
        ("", (45, 0), Some(45)),
        (" --timeout 2h", (5, 60), None),
        (" --timeout 0s", (5, 10), None),
        (" --progress-timeout 7m", (5, 60), Some(7)),
        (" --progress-timeout 7m --timeout 2h", (5, 10), Some(7)),
        (" --progress-timeout 0s", (5, 10), None),
    ] {
        let Ok(Task::Execute(request)) = task(&format!("gate deploy job{flags}")) else { panic!("{flags}") };
        let [healthy, progress] = [deadlines.0, deadlines.1].map(|count| count * 60_000_000_000_u64);
        let update = serde_json::json!({"HealthyDeadline": healthy, "ProgressDeadline": progress});
        let job = serde_json::json!({"ID": "job", "TaskGroups": [{"Name": "plain"}, {"Name": "web", "Update": update}]});
        let job: crate::nomad::model::Job = serde_json::from_value(job).unwrap();
        assert_eq!(request.options.limits.patience(job.longest_deadline()), expected.map(minutes), "{flags}");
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

#[test]
fn the_short_help_fits_on_a_screen_and_has_an_example() {
    let mut definition = definition();
    definition.build();
    for command in definition.get_subcommands_mut().filter(|command| command.get_name() != "help") {
        let help = command.render_help().to_string();
        assert!(help.matches("  --").count() <= 10 && help.contains("Example"), "{help}");
    }
}
