//! `--verify`: its jobs, its addresses and its limits.

use rustix::process::Signal;

use crate::helpers::Folder;
use crate::support::{Job, Scene};

#[test]
fn verify_gets_a_tasks_own_ports_and_a_warning_when_there_are_none() {
    let scene = Scene::shared();
    let verify =
        |job: &Job| scene.deploy(job).args(&["--verify", "echo \"got [$NOMAD_GATE_ADDRESSES_ADMIN]\""]).run();
    verify(&scene.service()).exits(0).finds("no-addresses");
    let task = "task \"old\" {\ndriver = \"raw_exec\"\nconfig {\ncommand = \"/bin/sleep\"\nargs = [\"3600\"]\n}\n\
        resources {\ncpu = 10\nmemory = 32\nnetwork {\nport \"admin\" {}\n}\n}\n}";
    let output = verify(&scene.service().in_group(task)).exits(0).never_says("no-addresses");
    assert!(output.to_string().contains("got [127.0.0.1:"), "{output}");
}

#[test]
fn a_gate_that_no_job_can_use_is_a_warning() {
    let scene = Scene::shared();
    let output = scene.deploy(&scene.batch()).args(&["--soak", "1m", "--verify", "false"]).run().exits(0);
    output.finds("flag-unused").says("--soak did nothing").says("--verify did nothing");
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
