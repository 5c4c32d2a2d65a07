//! `deploy`'s own flags, and bad input.

use serde_json::json;

use crate::support::{Action, Cluster, Gate, Job, Proxy, Scene, eventually};

#[test]
fn a_timeout_writes_nothing_more_and_says_what_goes_on() {
    let scene = Scene::shared();
    let output = scene
        .deploy(&scene.service().update("min_healthy_time", "90s"))
        .args(&["--timeout", "8s"])
        .run()
        .exits(3);
    assert_eq!((output.check("health"), &scene.deployment(0)["Status"]), ("failed", &json!("running")));
    output
        .says("waiting for web to be healthy")
        .says("goes on")
        .says(&format!("nomad-gate wait {} --job-version 0", scene.id));
}

#[test]
fn a_long_wait_says_what_it_waits_for() {
    let scene = Scene::shared();
    scene
        .deploy(&scene.service().too_big())
        .spawn()
        .until_it_says("memory exhausted")
        .until_it_says("waiting for room for web");
}

#[test]
fn detach_registers_and_does_not_judge() {
    let scene = Scene::shared();
    let output = scene.deploy(&scene.service().crashing()).args(&["-detach"]).run().exits(0);
    assert_eq!((&output.result["outcome"], scene.version()), (&json!("detached"), 0));
}

#[test]
fn max_failures_sets_how_many_allocations_may_fail() {
    let scene = Scene::shared();
    let job = scene.service().crashing().reschedules(20);
    scene
        .deploy(&job)
        .args(&["--max-failures", "3"])
        .run()
        .exits(1)
        .says("3 allocations of web[0] failed in a row");
}

#[test]
fn no_fail_fast_leaves_it_to_nomads_deadline() {
    let scene = Scene::shared();
    let job = scene
        .service()
        .crashing()
        .reschedules(20)
        .update("healthy_deadline", "11s")
        .update("progress_deadline", "12s");
    scene.deploy(&job).args(&["--no-fail-fast"]).run().exits(1).says("progress deadline");
    assert_eq!(scene.deployment(0)["StatusDescription"], "Failed due to progress deadline");
}

#[test]
fn a_crash_is_shown_while_the_rollout_is_still_on() {
    let scene = Scene::shared();
    let job = scene.service().script("seq 1 50 >&2; exit 3").reschedules(20);
    let running =
        scene.deploy(&job).args(&["--no-fail-fast", "--log-lines", "2"]).spawn().until_it_says("| 50");
    scene.stop();
    running.finish().says("| 49").never_says("| 48");
}

#[test]
fn a_batch_job_killed_by_a_drain_is_no_pass() {
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    let job = scene.batch().script("trap 'exit 0' INT TERM; sleep 3600 & wait");
    let running = scene.deploy(&job).args(&["--placement-timeout", "2s"]).spawn();
    scene.until_running(0, 1);
    cluster.post_to_node("node1", "drain", json!({"DrainSpec": {"Deadline": -1}}));
    // From 1.11 the job ends there; before, Nomad looks for another node.
    let output = running.finish();
    assert!(matches!(output.code, Some(1 | 2)), "{output}");
}

#[test]
fn a_deployment_that_nomad_has_collected_is_judged_on_what_runs() {
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    scene.establish(&scene.service(), 1);
    // Nomad keeps a deployment for as long as one of its allocations runs.
    scene.api.post(&format!("/v1/allocation/{}/stop", scene.live()[0]["ID"].as_str().unwrap()), json!({}));
    let proxy = Proxy::start(&scene.api.address, |request| match request.path().ends_with("/deployments") {
        true => Action::Reply(200, "[]".into()),
        false => Action::Pass,
    });
    let output = scene.deploy(&scene.service()).env("NOMAD_ADDR", &proxy.address).run().exits(0);
    assert_eq!((output.subject()["deployment_id"].is_null(), scene.running(0)), (true, 1));
}

#[test]
fn the_jobspecs_namespace_beats_the_flag_which_beats_the_environment() {
    let scene = Scene::shared();
    let names = ["env", "flag", "spec"].map(|name| format!("{}-{name}", scene.id));
    names.iter().for_each(|name| _ = scene.api.post("/v1/namespace", json!({"Name": name})));
    let namespace_of = |job: &Job, flags: &[&str]| {
        scene.deploy(job).env("NOMAD_NAMESPACE", &names[0]).args(flags).run().exits(0).subject()["namespace"]
            .clone()
    };
    assert_eq!(namespace_of(&scene.batch(), &[]), names[0]);
    assert_eq!(namespace_of(&scene.batch(), &["-namespace", &names[1]]), names[1]);
    assert_eq!(
        namespace_of(
            &scene.batch().in_job(&format!("namespace = {:?}", names[2])),
            &["-namespace", &names[1]]
        ),
        names[2]
    );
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
fn check_index_refuses_a_job_that_has_changed() {
    let scene = Scene::shared();
    let index = |job: &Job| {
        scene.gate(&["plan", &scene.jobspec(job)]).run().exits(0).subject()["check_index"].to_string()
    };
    scene.deploy(&scene.batch()).args(&["-check-index", &index(&scene.batch())]).run().exits(0);
    let planned = index(&scene.batch().release("ours"));
    scene.register(&scene.batch().release("theirs"));
    scene
        .deploy(&scene.batch().release("ours"))
        .args(&["-check-index", &planned])
        .run()
        .exits(4)
        .says("nothing was registered");
    assert_eq!(scene.version(), 1);
}

#[test]
fn counts_and_resources_can_be_preserved() {
    let scene = Scene::shared();
    scene.establish(&scene.service().count(2).memory(70), 2);
    let output = scene
        .deploy(&scene.service())
        .args(&["-preserve-counts", "-preserve-resources=true", "-eval-priority=70"])
        .run();
    let group = &scene.job()["TaskGroups"][0];
    assert_eq!((&group["Count"], &group["Tasks"][0]["Resources"]["MemoryMB"]), (&json!(2), &json!(70)));
    assert!(
        scene.api.list(&format!("/v1/job/{}/evaluations", scene.id)).iter().any(|one| one["Priority"] == 70)
    );
    output.exits(0).never_says("scales web down");
}

#[test]
fn the_source_is_submitted_and_variables_only_on_request() {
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
    assert_eq!(submission(0)["Source"], source);
    assert!(!submission(0).to_string().contains("hunter22"));
    scene.gate(&["deploy", &path, "-var=pw=hunter23", "--submit-vars"]).run().exits(1);
    assert!(submission(1).to_string().contains("hunter23"));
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
        (&[&good, "--soak", "1h"], "does not fit in --timeout"),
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
fn a_paused_deployment_is_waited_for() {
    let scene = Scene::shared();
    let job = scene.service().task("init", &scene.until_file("go"), "lifecycle {\nhook = \"prestart\"\n}");
    let running = scene.deploy(&job).spawn();
    eventually("the deployment", || !scene.deployment(0).is_null());
    scene.steer_deployment(0, "pause");
    scene.write("go", "");
    running.finish().exits(0);
}
