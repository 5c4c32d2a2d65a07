//! From inputs to a command line and an environment.

use std::collections::BTreeMap;
use std::process::Command;

use super::{BINARY, Inputs, declared, executable, outputs, run, with_binary};
use crate::support::Scene;

/// The arguments and the environment that the binary would get.
fn handed_over(scene: &Scene, inputs: Inputs) -> (Vec<String>, String) {
    let recorder = executable(scene, "recorder", r#"printf '%s\0' "$@"; env >&2"#);
    let output = run(with_binary(scene, &recorder, inputs)).exits(0);
    (output.stdout.split_terminator('\0').map(str::to_owned).collect(), output.stderr)
}

#[test]
fn every_input_reaches_the_binary_under_the_name_of_its_flag() {
    let scene = Scene::shared();
    let commands = ["deploy", "plan", "wait", "dispatch", "rollback", "stop", "status", "drain", "prune"];
    let help = commands
        .map(|command| scene.gate(&[command, "--help"]).writing_no_result().run().stdout)
        .concat()
        .replace("-m, --", "  --");
    let own = ["command", "jobspec", "job", "node", "args", "working-directory", "binary", "cache"];
    let names: Vec<&str> = declared("inputs").into_iter().filter(|name| !own.contains(name)).collect();
    let values: Vec<String> = names.iter().map(|name| format!("<{name}>")).collect();
    let inputs: Vec<(&str, &str)> = names.iter().copied().zip(values.iter().map(String::as_str)).collect();
    let (arguments, environment) = handed_over(&scene, &inputs);

    assert!(names.contains(&"token") && !environment.contains("GATE_INPUT_"), "{environment}");
    let consul = BTreeMap::from([
        ("consul-token", "CONSUL_HTTP_TOKEN"),
        ("consul-ca-cert", "CONSUL_CACERT"),
        ("consul-client-cert", "CONSUL_CLIENT_CERT"),
        ("consul-client-key", "CONSUL_CLIENT_KEY"),
        ("consul-tls-server-name", "CONSUL_TLS_SERVER_NAME"),
    ]);
    for (name, value) in inputs {
        if let Some(variable) = consul.get(name) {
            assert!(environment.contains(&format!("{variable}={value}\n")), "{name}");
            assert!(!arguments.concat().contains(value), "{arguments:?}");
            continue;
        }
        let mut entries = help.split("  --").map(|entry| entry.split_whitespace().collect::<Vec<_>>());
        let entry = entries.find(|words| words.first() == Some(&name));
        let entry = entry.unwrap_or_else(|| panic!("there is no --{name}"));
        // What has a variable goes through it, and stays off the command line.
        // These are flags, which override a project file, and of which a bad one is refused.
        let flags = ["consul-address", "prometheus-address", "namespace", "region"];
        let variable = entry.iter().skip_while(|word| **word != "[env:").nth(1);
        match variable.filter(|_| !flags.contains(&name)) {
            Some(variable) => {
                assert!(environment.contains(&format!("{}={value}\n", variable.trim_end_matches(']'))));
                assert!(!arguments.concat().contains(value), "{arguments:?}");
            }
            None => assert!(arguments.contains(&format!("--{name}={value}")), "{name}: {arguments:?}"),
        }
    }
}

#[test]
fn empty_inputs_add_nothing_and_leave_the_jobs_variables() {
    let scene = Scene::shared();
    let inputs = [("command", "prune"), ("address", " \n"), ("yes", "false"), ("name", "\n\n")];
    let (arguments, environment) = handed_over(&scene, &inputs);
    assert_eq!(arguments, ["prune", "--"]);
    assert!(environment.contains(&format!("NOMAD_ADDR={}\n", scene.api.address)), "{environment}");
    assert!(!environment.contains("NOMAD_TOKEN"), "{environment}");
}

#[test]
fn args_are_split_as_a_shell_splits_them() {
    let scene = Scene::shared();
    let cases = [
        r#"a 'b c' "d e" f\ g '' "" h'i'"j" é"#,
        r#""a\"b" "a\b" 'a\b' "a\\b" a\\b \' "'" '"' "\$x" \#a a#b"#,
        "a \\\n b\\\nc 'd\ne' \"f\\\ng\"\th # it's a comment",
    ];
    for text in cases {
        let shell = Command::new("sh").args(["-c", &format!("printf '%s\\0' prune {text}")]).output();
        let expected = String::from_utf8(shell.unwrap().stdout).unwrap() + "--";
        assert_eq!(handed_over(&scene, &[("command", "prune"), ("args", text)]).0.join("\0"), expected);
    }
}

#[test]
fn hostile_text_stays_text() {
    let scene = Scene::shared();
    let inputs = [
        ("command", "drain"),
        ("message", "a\"; touch pwned; \"\n--force"),
        ("meta", "a=$(touch pwned)\r\n--force"),
        ("args", "$(touch${IFS}pwned) `id` * ~ $HOME # why\n; >pwned"),
        ("node", "--force\n*"),
    ];
    let expected = [
        &["drain", "--message=a\"; touch pwned; \"\n--force", "--meta=a=$(touch pwned)", "--meta=--force"][..],
        &["$(touch${IFS}pwned)", "`id`", "*", "~", "$HOME", ";", ">pwned", "--", "--force", "*"],
    ];
    assert_eq!(handed_over(&scene, &inputs).0, expected.concat());
    assert!(!scene.has("pwned"));
}

#[test]
fn bad_inputs_are_invalid_and_deploy_nothing() {
    let scene = Scene::shared();
    let jobspec = scene.jobspec(&scene.service());
    let cases = [
        ("command", ""),
        ("command", "--help"),
        ("command", "x\n::add-mask::x"),
        ("args", "--var 'a=\n::add-mask::x"),
        ("rollback", "yes\n::add-mask::x"),
        ("dry-run", "true"),
        ("job", "web"),
        ("working-directory", "nowhere\n::add-mask::x"),
        ("binary", "nowhere\n::add-mask::x"),
    ];
    for case in cases {
        let output = run(with_binary(&scene, BINARY, &[("jobspec", &jobspec), case])).exits(5);
        assert!(output.stdout.contains("::error "), "{case:?}: {output}");
        assert!(!output.to_string().lines().any(|line| line.trim().starts_with("::add-mask")), "{output}");
        assert_eq!(outputs(&scene)["outcome"], "invalid", "{case:?}");
    }
    assert!(scene.job().is_null());
}

#[test]
fn usage_errors_name_the_inputs() {
    let scene = Scene::shared();
    let jobspec = scene.jobspec(&scene.service());
    let job = ("jobspec", jobspec.as_str());
    let cases: &[(Inputs, &str)] = &[
        (&[], "deploy needs the jobspec input"),
        (&[("command", "stop")], "stop needs the job input"),
        (&[("command", "drain")], "drain needs the node input"),
        (&[job, ("timeout", "5")], "invalid value '5' for the timeout input: a duration needs a unit"),
        (&[job, ("purge", "true")], "deploy does not take the purge input"),
        (&[job, ("rollback", "yes")], "invalid value 'yes' for the rollback input: it must be true or false"),
        (&[("verify-job", "a")], "deploy needs the verify input"),
        (&[job, ("detach", "true"), ("soak", "1m")], "the detach input cannot be used with the soak input"),
        (
            &[("command", "rollback"), ("job", "a"), ("from", "b")],
            "the from input cannot be used with the job input",
        ),
        (&[job, ("oidc-audience", "nomad")], "the oidc-audience input needs the auth-method input"),
        (&[job, ("verify", "true"), ("verify-job", "api")], "the verify-job input api names no job"),
        (&[job, ("args", "--timeout 5")], "invalid value '5' for '--timeout <DURATION>'"),
    ];
    for (inputs, message) in cases {
        let output = run(with_binary(&scene, BINARY, inputs)).exits(5);
        assert!(output.stdout.contains(message) && outputs(&scene)["message"].contains(message), "{output}");
        assert_eq!(output.stdout.contains("--help"), message.contains("--"), "{output}");
    }
}

#[test]
fn on_windows_variables_are_kept_from_being_rewritten_as_paths() {
    let scene = Scene::shared();
    let recorder = executable(&scene, "recorder", r#"echo "$MSYS2_ARG_CONV_EXCL $MSYS2_ENV_CONV_EXCL""#);
    for (before, after) in [("", "* NOMAD_VAR_\n"), ("MINE", "* MINE;NOMAD_VAR_\n"), ("*", "* *\n")] {
        let mut step = with_binary(&scene, &recorder, &[]);
        step.env("RUNNER_OS", "Windows").env("MSYS2_ENV_CONV_EXCL", before);
        assert_eq!(run(step).stdout, after);
    }
}
