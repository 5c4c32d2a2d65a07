//! `--verify`: its jobs, its addresses and its limits.

use rustix::process::Signal;

use crate::helpers::Folder;
use crate::support::{Job, Scene};

#[test]
fn verify_gets_a_tasks_own_ports_and_fails_if_it_reads_a_list_that_is_empty() {
    let scene = Scene::shared();
    let verify =
        |job: &Job| scene.deploy(job).args(&["--verify", "echo \"got [$NOMAD_GATE_ADDRESSES_ADMIN]\""]).run();
    verify(&scene.service()).exits(1).finds("no-addresses").never_says("got [");
    scene
        .deploy(&scene.service())
        .args(&["--verify", "test -n \"$NOMAD_GATE_ALLOCATIONS\""])
        .run()
        .exits(0)
        .never_says("warning");
    let task = "task \"old\" {\ndriver = \"raw_exec\"\nconfig {\ncommand = \"/bin/sleep\"\nargs = [\"3600\"]\n}\n\
        resources {\ncpu = 10\nmemory = 32\nnetwork {\nport \"admin\" {}\n}\n}\n}";
    let output = verify(&scene.service().in_group(task)).exits(0).never_says("no-addresses");
    assert!(output.to_string().contains("got [127.0.0.1:"), "{output}");
}

#[test]
fn a_soak_that_no_job_can_use_refuses_the_run() {
    let scene = Scene::shared();
    scene.deploy(&scene.batch()).args(&["--soak", "1m"]).run().exits(5).says("this run has none");
    assert!(scene.api.list(&format!("/v1/jobs?prefix={}", scene.id)).is_empty());
}

#[test]
fn a_command_runs_for_a_batch_job_that_is_alone_or_named() {
    let (migrate, api) = (Scene::shared(), Scene::shared());
    migrate.deploy(&migrate.batch()).args(&["--verify", "false"]).run().exits(1).finds("verify-failed");
    let both = migrate.deploy(&migrate.batch()).args(&[&api.jobspec(&api.service())]);
    let output = both.args(&["--verify", "false", "--verify-job", &migrate.id]).run().exits(1);
    assert_eq!((output.check("verify"), &output.result["jobs"][1]["outcome"]), ("failed", &"skipped".into()));
}

#[test]
fn each_command_runs_for_its_own_jobs_and_has_a_check_of_its_own() {
    let (api, web) = (Scene::shared(), Scene::shared());
    let log = |label: &str| format!("echo {label} $NOMAD_GATE_JOB >> ran");
    let gate = api.deploy(&api.service()).args(&[&web.jobspec(&web.service())]);
    let gate = gate.args(&["--verify", &log("one"), "--verify-job", &api.id, "--verify", &log("each")]);
    let output = gate.args(&["--verify", "false", "--verify-job", &web.id]).run().exits(1);
    assert_eq!(api.read("ran"), format!("one {0}\neach {0}\neach {1}\n", api.id, web.id));
    let checks = output.result["jobs"][1]["checks"].as_array().unwrap().iter();
    let statuses = checks.filter(|check| check["name"] == "verify").map(|check| &check["status"]);
    assert_eq!(Vec::from_iter(statuses), ["passed", "failed"]);
}

#[test]
fn at_the_canaries_a_command_also_gets_the_groups_that_have_none() {
    let scene = Scene::shared();
    let job = |release| {
        let group = scene.service().release(release).in_group("network {\nport \"http\" {}\n}");
        group.clone().count(2).update("canary", 1).and_group("api", &group)
    };
    scene.deploy(&job("a")).run().exits(0);
    scene.deploy(&job("b")).args(&["--verify", "echo $NOMAD_GATE_ADDRESSES_HTTP > got"]).run().exits(0);
    assert_eq!(scene.read("got").split_whitespace().count(), 2);
}

#[test]
fn the_job_is_watched_while_the_command_runs() {
    let scene = Scene::shared();
    let command = format!("echo begun; {}", scene.until_file("never"));
    let running = scene.deploy(&scene.service()).args(&["--verify", &command]).spawn().until_it_says("begun");
    scene.stop();
    running.finish().exits(4);
}

#[test]
fn verify_job_limits_the_command_to_those_jobs() {
    let folder = Folder::new();
    let (api, worker) = (Scene::shared(), Scene::shared());
    folder.put("api", &api.service());
    folder.put("worker", &worker.service());
    let deploy = |job: &str| {
        folder.deploy(&["--parallel", "--verify", "echo $NOMAD_GATE_JOB >> ran", "--verify-job", job])
    };
    deploy("tpyo").run().exits(5).says("--verify-job tpyo names no job of this run");
    assert!(api.job().is_null());
    assert_eq!(deploy(&worker.id).run().exits(0).check("verify"), "skipped");
    assert_eq!(folder.home.read("ran").trim(), worker.id);
}

#[test]
fn the_verify_command_has_a_timeout_and_gets_our_signals() {
    let scene = Scene::shared();
    let verify = |command: &str| scene.deploy(&scene.service()).args(&["--verify", command]);
    verify("sleep 3600").args(&["--verify-timeout", "1s"]).run().exits(1).says("did not finish within 1s");
    let running = verify("trap 'echo > got-it; exit 1' TERM; echo listening; sleep 3600 & wait")
        .spawn()
        .until_it_says("| listening");
    running.signal(Signal::TERM);
    running.finish().exits(143);
    assert!(scene.has("got-it"));
}
