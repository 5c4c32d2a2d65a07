//! Flags, where the job comes from, and bad input.

use serde_json::json;

use crate::helpers::plan;
use crate::support::{Action, Gate, Job, Proxy, Scene};

#[test]
fn detach_registers_and_does_not_judge() {
    let scene = Scene::shared();
    let output = scene.deploy(&scene.service().crashing()).args(&["-detach"]).run().exits(0);
    assert_eq!((&output.result["outcome"], scene.version()), (&json!("detached"), 0));
}

#[test]
fn the_namespace_flag_beats_the_environment() {
    let scene = Scene::shared();
    let names = ["env", "flag"].map(|name| format!("{}-{name}", scene.id));
    names.iter().for_each(|name| _ = scene.api.post("/v1/namespace", json!({"Name": name})));
    let namespace_of = |job: &Job, flags: &[&str]| {
        scene.deploy(job).env("NOMAD_NAMESPACE", &names[0]).args(flags).run().exits(0).subject()["namespace"]
            .clone()
    };
    assert_eq!(namespace_of(&scene.batch(), &[]), names[0]);
    assert_eq!(namespace_of(&scene.batch(), &["-namespace", &names[1]]), names[1]);
    assert!(scene.job().is_null());
}

#[test]
fn json_deploys_from_stdin_and_from_a_url_without_credentials() {
    let scene = Scene::shared();
    let rendered = scene.gate(&["run", "-output", &scene.jobspec(&scene.batch())]).run().exits(0).stdout;
    assert!(scene.job().is_null());
    scene.gate(&["run", "-json", "-"]).stdin(rendered.clone()).run().exits(0);
    let host = Proxy::serving(move |_| Action::Reply(200, rendered.clone()));
    scene
        .gate(&["run", &format!("{}/job", host.address)])
        .env("NOMAD_TOKEN", "not-for-strangers")
        .run()
        .exits(0);
    assert_eq!((scene.version(), host.requests()[0].header("X-Nomad-Token")), (0, None));
}

#[test]
fn a_source_that_needs_variables_is_stored_only_on_request() {
    let scene = Scene::shared();
    let source =
        format!("variable \"pw\" {{}}\n{}", scene.batch().script("echo pw is ${var.pw} >&2; exit 1").hcl());
    let path = scene.write("job.hcl", &source);
    let submission = |version| scene.api.get(&format!("/v1/job/{}/submission?version={version}", scene.id));
    scene
        .gate(&["deploy", &path, "-var", "pw=hunter22", "--sensitive-var", "pw"])
        .run()
        .exits(1)
        .says("pw is ***")
        .never_says("hunter22");
    assert!(submission(0).is_null());
    scene.gate(&["deploy", &path, "-var=pw=hunter23", "--submit-vars"]).run().exits(1);
    assert_eq!(submission(1)["Source"], source);
    assert!(submission(1).to_string().contains("hunter23"));
    scene.gate(&["deploy", &path, "-var=pw=hunter24"]).run().exits(1);
    let source = submission(2).to_string();
    assert!(source.contains("hunter24") && !source.contains("hunter23"), "the old source is left: {source}");
}

#[test]
fn nomads_own_warnings_are_shown() {
    let scene = Scene::shared();
    scene.deploy(&scene.service().update("max_parallel", 5)).args(&["--detach"]).run().exits(0);
    let job = scene.service().count(2).update("max_parallel", 5);
    scene
        .deploy(&job)
        .args(&["--detach"])
        .run()
        .exits(0)
        .finds("nomad-warning")
        .says("max parallel count is greater");
}

#[test]
fn bad_input_is_invalid_and_registers_nothing() {
    let scene = Scene::shared();
    let good = scene.write("good.hcl", scene.service().hcl());
    let refused = scene.write("refused.hcl", scene.service().memory(1).hcl());
    let homeless = scene.write("homeless.hcl", scene.service().in_job("namespace = \"nowhere\"").hcl());
    let (empty, garbled) =
        (scene.write("empty.hcl", ""), scene.write("garbled.hcl", "job \"a\" {\n  group {{\n"));
    for (arguments, cause) in [
        (&["missing.hcl"][..], "missing.hcl"),
        (&[&empty], "empty"),
        (&[&garbled], "garbled.hcl:2"),
        (&[&refused], "minimum MemoryMB"),
        (&[&homeless], "nonexistent namespace"),
        (&[&good, "--region", "mars"], "No path to region"),
        (&[&good, "--junit", "good.hcl/report.xml"], "good.hcl/report.xml"),
        (&[&good, "--junit", "."], "directory"),
        (&[&good, "--timeout", "90"], "needs a unit"),
        (&[&good, "--frobnicate"], "--frobnicate"),
        (&[&good, "-hcl1"], "hcl1"),
        (&[&good, "-ui"], "ui"),
        (&[&good, "--detach", "--soak", "1m"], "--soak"),
        (&[&good, "--soak", "1h", "--timeout", "30m"], "does not fit in --timeout"),
        (&[&good, "--verify-timeout", "1m"], "--verify"),
        (&[&good, &good], "two jobspecs"),
        (&[&good, &refused, "--check-index", "1"], "--check-index"),
        (&[], "<JOBSPEC>"),
    ] {
        let output = scene.gate(&["deploy"]).args(arguments).run().exits(5).says(cause);
        assert_eq!(output.result["outcome"], "invalid", "{output}");
        assert!(scene.job().is_null());
    }
}

#[test]
fn help_has_an_example_for_each_command_and_no_secret() {
    let dir = tempfile::tempdir().unwrap();
    for command in ["deploy", "wait", "dispatch", "promote", "plan", "render", "drain", "undrain", "prune"] {
        let gate =
            Gate::new(dir.path(), "http://ci:s3cret@127.0.0.1:1", &[command, "--help"]).writing_no_result();
        let output = gate
            .env("NOMAD_TOKEN", "s3cret")
            .env("NOMAD_CLIENT_KEY", "s3cret")
            .run()
            .exits(0)
            .never_says("s3cret");
        assert!(output.stdout.split_once("Example").unwrap().1.contains(&format!("nomad-gate {command} ")));
    }
    let completions = Gate::new(dir.path(), "http://127.0.0.1:1", &["completions", "bash"])
        .writing_no_result()
        .run()
        .exits(0);
    assert!(completions.stdout.contains("--placement-timeout"));
}

#[test]
fn the_last_use_of_a_switch_wins() {
    let scene = Scene::shared();
    scene.deploy(&scene.batch().crashing()).args(&["-detach", "-detach=false"]).run().exits(1);
}

#[test]
fn a_namespace_or_region_that_the_jobspec_contradicts_is_refused() {
    let scene = Scene::shared();
    let job = scene.batch().in_job("namespace = \"default\"\nregion = \"global\"");
    let deploy = || scene.deploy(&job);
    deploy()
        .args(&["--namespace", "staging"])
        .run()
        .exits(5)
        .says(r#""staging", but the jobspec says "default""#);
    deploy().args(&["-region", "eu"]).run().exits(5).says(r#""eu", but the jobspec says "global""#);
    deploy().env("NOMAD_NAMESPACE", "staging").run().exits(5);
    assert!(scene.job().is_null());
    plan(&scene, &job).args(&["--namespace", "default"]).run().exits(0);
    // A runner that is a Nomad task has its own job's namespace.
    deploy().env("NOMAD_NAMESPACE", "runners").env("NOMAD_ALLOC_ID", "a1").run().exits(0);
}

#[test]
fn the_short_help_leaves_the_rare_flags_to_the_long_one() {
    let dir = tempfile::tempdir().unwrap();
    for (flag, has_all) in [("-h", false), ("--help", true), ("-help", true)] {
        let help =
            Gate::new(dir.path(), "http://127.0.0.1:1", &["deploy", flag]).writing_no_result().run().exits(0);
        assert!(help.stdout.contains("--env"), "{help}");
        assert_eq!(help.stdout.contains("--eval-priority"), has_all, "{help}");
    }
}
