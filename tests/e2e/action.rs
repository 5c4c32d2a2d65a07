//! The GitHub action, run as a runner would run it, and the shell gate in `ci-examples/`.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;

use crate::support::{Action, Output, Proxy, Running, Scene};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const BINARY: &str = env!("CARGO_BIN_EXE_nomad-gate");
const METADATA: &str = include_str!("../../action.yml");

type Inputs<'a> = &'a [(&'a str, &'a str)];

/// The keys two spaces deep under one of `action.yml`'s top-level keys.
fn declared(section: &str) -> Vec<&'static str> {
    let lines = METADATA.lines().skip_while(|line| line.strip_suffix(':') != Some(section)).skip(1);
    let keys = lines.take_while(|line| line.is_empty() || line.starts_with(' '));
    let keys = keys.filter_map(|line| line.strip_prefix("  ")?.strip_suffix(':'));
    keys.filter(|key| !key.starts_with([' ', '#'])).map(|key| key.trim_matches('"')).collect()
}

/// The step that `action.yml` describes, in a job whose workspace is the scene's folder.
fn step(scene: &Scene, action: &Path, inputs: Inputs) -> Command {
    inputs.iter().for_each(|(name, _)| assert!(declared("inputs").contains(name), "no input {name}"));
    let script = METADATA.lines().find_map(|line| line.trim().strip_prefix("run: ")).unwrap();
    let mut command = Command::new("bash");
    command.args(["--noprofile", "--norc", "-eo", "pipefail", &scene.write("step.sh", script)]);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(scene.dir());
    command.envs(scene.cluster.environment()).env("GITHUB_ACTION_PATH", action);
    command.envs([("GITHUB_ACTIONS", "true"), ("RUNNER_OS", "Linux"), ("RUNNER_ARCH", "X64")]);
    command.env("GITHUB_WORKSPACE", scene.dir()).env("RUNNER_TEMP", scene.path("temp"));
    command.env("GITHUB_OUTPUT", scene.write("outputs", ""));
    let mappings =
        METADATA.lines().filter_map(|line| line.trim().strip_suffix(" }}")?.split_once(": ${{ inputs."));
    for (variable, input) in mappings {
        let default = if input == "command" { "deploy" } else { "" };
        let given = inputs.iter().rfind(|(name, _)| *name == input);
        command.env(variable, given.map_or(default, |(_, value)| value));
    }
    command
}

fn with_binary(scene: &Scene, binary: &str, inputs: Inputs) -> Command {
    step(scene, Path::new(ROOT), &[&[("binary", binary)], inputs].concat())
}

fn run(mut command: Command) -> Output {
    Running::start(&mut command, Vec::new()).finish()
}

fn outputs(scene: &Scene) -> BTreeMap<String, String> {
    let text = scene.read("outputs");
    text.lines().map(|line| line.split_once('=').unwrap()).map(|(k, v)| (k.into(), v.into())).collect()
}

fn executable(scene: &Scene, name: &str, script: &str) -> String {
    let path = scene.write(name, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

/// The arguments and the environment that the binary would get.
fn handed_over(scene: &Scene, inputs: Inputs) -> (Vec<String>, String) {
    let recorder = executable(scene, "recorder", r#"printf '%s\0' "$@"; env >&2"#);
    let output = run(with_binary(scene, &recorder, inputs)).exits(0);
    (output.stdout.split_terminator('\0').map(str::to_owned).collect(), output.stderr)
}

#[test]
fn a_good_job_and_a_broken_one_both_set_the_outputs() {
    let scene = Scene::shared();
    let variable = "variable \"release\" {}\n";
    let job = scene.service().in_task("env {\n RELEASE = var.release\n}");
    scene.write("jobs/my job.hcl", format!("{variable}{}", job.hcl()));
    let inputs = [
        ("working-directory", "jobs"),
        ("jobspec", "my job.hcl\n"),
        ("var", "release=$(touch pwned) `touch pwned`; \"'\n"),
        ("rollback", "false"),
        ("junit", "report.xml"),
    ];
    run(with_binary(&scene, BINARY, &inputs)).exits(0);
    let release = scene.job()["TaskGroups"][0]["Tasks"][0]["Env"]["RELEASE"].clone();
    assert_eq!(release, "$(touch pwned) `touch pwned`; \"'");
    assert!(scene.has("jobs/report.xml") && !scene.has("pwned") && !scene.has("jobs/pwned"));
    let passed = outputs(&scene);
    assert_eq!([&passed["outcome"], &passed["job-id"], &passed["changed"]], ["passed", &scene.id, "true"]);
    assert_eq!(scene.deployment(0)["ID"], passed["deployment-id"]);
    for name in declared("outputs") {
        assert!(passed.contains_key(name) && METADATA.contains(&format!("steps.gate.outputs.{name} ")));
    }

    scene.write("jobs/my job.hcl", format!("{variable}{}", job.crashing().hcl()));
    let output = run(with_binary(&scene, BINARY, &inputs)).exits(1);
    assert!(output.stdout.contains("::error file=jobs/my job.hcl,line="), "{output}");
    assert_eq!([&outputs(&scene)["outcome"], &outputs(&scene)["job-version"]], ["failed", "1"]);
}

#[test]
fn every_input_reaches_the_binary_under_the_name_of_its_flag() {
    let scene = Scene::shared();
    let commands = ["deploy", "wait", "dispatch", "drain", "prune"];
    let help = commands
        .map(|command| scene.gate(&[command, "--help"]).writing_no_result().run().stdout)
        .concat()
        .replace("-m, --", "  --");
    let own = ["command", "jobspec", "job", "node", "args", "working-directory", "binary"];
    let names: Vec<&str> = declared("inputs").into_iter().filter(|name| !own.contains(name)).collect();
    let values: Vec<String> = names.iter().map(|name| format!("<{name}>")).collect();
    let inputs: Vec<(&str, &str)> = names.iter().copied().zip(values.iter().map(String::as_str)).collect();
    let (arguments, environment) = handed_over(&scene, &inputs);

    assert!(names.contains(&"token") && !environment.contains("GATE_INPUT_"), "{environment}");
    for (name, value) in inputs {
        let mut entries = help.split("  --").map(|entry| entry.split_whitespace().collect::<Vec<_>>());
        let entry = entries.find(|words| words.first() == Some(&name));
        let entry = entry.unwrap_or_else(|| panic!("there is no --{name}"));
        // What has a variable goes through it, and stays off the command line.
        match entry.iter().skip_while(|word| **word != "[env:").nth(1) {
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
fn cancelling_the_step_reaches_the_binary() {
    let scene = Scene::shared();
    let jobspec = scene.jobspec(&scene.batch().script("exec sleep 3600"));
    let running = Running::start(&mut with_binary(&scene, BINARY, &[("jobspec", &jobspec)]), Vec::new());
    scene.until_running(0, 1);
    running.signal(Signal::INT);
    running.finish().exits(130);
    assert_eq!(outputs(&scene)["outcome"], "interrupted");
}

/// A released copy of the action, and the server that has its archive.
fn release(scene: &Scene, served: fn(Vec<u8>) -> Vec<u8>) -> (PathBuf, Proxy) {
    executable(scene, "packed/nomad-gate", &format!("touch unpacked; exec '{BINARY}' \"$@\""));
    let script = r#"tar -czf archive -C packed nomad-gate && mkdir released && cp -R "$0/action" released &&
        { sha256sum archive || shasum -a 256 archive; }"#;
    let packed = Command::new("sh").args(["-c", script, ROOT]).current_dir(scene.dir()).output().unwrap();
    let sum = &String::from_utf8(packed.stdout).unwrap()[..64];
    let body = served(std::fs::read(scene.path("archive")).unwrap());
    let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
    let server = Proxy::serving(move |_| Action::Raw([head.as_bytes(), &body].concat()));
    let line = |target| format!("{sum}  {}/nomad-gate-1.2.3-{target}.tar.gz\n", server.address);
    let manifest = ["aarch64-unknown-linux-gnu", "x86_64-unknown-linux-gnu", "x86_64-apple-darwin"].map(line);
    scene.write("released/action/checksums.txt", manifest.concat());
    (scene.path("released").into(), server)
}

#[test]
fn a_release_downloads_the_runners_archive_once() {
    let scene = Scene::shared();
    let (action, server) = release(&scene, |archive| archive);
    run(step(&scene, &action, &[("jobspec", &scene.jobspec(&scene.service()))])).exits(0);
    run(step(&scene, &action, &[("command", "wait"), ("job", &scene.id)])).exits(0);
    assert!(scene.has("unpacked") && scene.running(0) == 1);
    let fetched: Vec<String> = server.requests().into_iter().map(|request| request.target).collect();
    assert_eq!(fetched, ["/nomad-gate-1.2.3-x86_64-unknown-linux-gnu.tar.gz"]);
}

#[test]
fn an_archive_with_another_checksum_is_never_run() {
    let scene = Scene::shared();
    // With a byte of padding, it would still unpack.
    let (action, _server) = release(&scene, |archive| [archive, vec![0]].concat());
    let jobspec = scene.jobspec(&scene.service());
    run(step(&scene, &action, &[("jobspec", &jobspec)])).exits(6).says("does not match its checksum");
    assert_eq!(outputs(&scene)["outcome"], "unknown");
    assert!(!scene.has("unpacked") && scene.job().is_null());
}

#[test]
fn the_shell_gate_branches_on_the_exit_code() {
    let scene = Scene::shared();
    let bin = Path::new(BINARY).parent().unwrap().display();
    let cases = [
        (scene.service().hcl(), 0, "Deployed"),
        (scene.service().crashing().hcl(), 1, "The release is bad"),
        (scene.service().too_big().hcl(), 2, "no room"),
        ("job {".into(), 5, "trying again will not help"),
    ];
    for (jobspec, code, advice) in cases {
        let mut command = Command::new(format!("{ROOT}/ci-examples/shell/gate.sh"));
        command.env_clear().envs(scene.cluster.environment()).arg(scene.write("job.hcl", jobspec));
        command.env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()));
        command.args((code == 2).then_some("--placement-timeout=1s"));
        let output = run(command).exits(code);
        assert!(output.stdout.contains(advice), "{output}");
    }
}
