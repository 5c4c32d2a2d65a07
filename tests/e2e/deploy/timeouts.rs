//! A deploy that waits, and what it says when its time is up.

use std::net::TcpListener;

use serde_json::json;

use crate::helpers::assert_live;
use crate::support::{Cluster, Output, Scene, eventually, nomad_is_at_least};

const SIDECAR: &str = "lifecycle {\nhook = \"prestart\"\nsidecar = true\n}";

/// Times out on a job that is already as far as it will get, so that the machine's speed has no say.
fn time_out(scene: &Scene) -> Output {
    scene.gate(&["wait", &scene.id, "--timeout", "2s"]).run().exits(3)
}

fn until_task_is(scene: &Scene, task: &str, state: &str) {
    eventually(task, || scene.allocations().iter().any(|one| one["TaskStates"][task]["State"] == state));
}

#[test]
fn a_download_that_hangs_beside_a_running_sidecar() {
    let scene = Scene::shared();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let artifact = format!("artifact {{\nsource = \"http://{}/app\"\n}}", silent.local_addr().unwrap());
    let job = scene.service().task("a-proxy", "exec sleep 3600", SIDECAR).in_task(&artifact);
    let output = scene.deploy(&job.update("healthy_deadline", "25s")).run().exits(1);
    let finding = output.finding("deadline-missed");
    assert_eq!(
        finding["message"], "web/app was still downloading artifacts at its healthy_deadline",
        "{output}"
    );
    assert!(!output.result.to_string().contains("still-downloading"), "{}", output.result);
    output.says("check the artifact's source");
}

#[test]
fn a_timeout_names_the_task_that_holds_a_batch_job_open() {
    let scene = Scene::shared();
    let job = scene.batch().script(&scene.until_file("started"));
    let report = format!("touch {}; exec sleep 3600", scene.path("started"));
    scene.register(&job.task("report", &report, "lifecycle {\nhook = \"poststart\"\n}"));
    until_task_is(&scene, "app", "dead");
    time_out(&scene).says("web/report is still running on node");
}

#[test]
fn a_timeout_names_manual_health() {
    let scene = Scene::shared();
    scene.register(&scene.service().update("health_check", "manual"));
    until_task_is(&scene, "app", "running");
    time_out(&scene).says("health_check = \"manual\"");
}

#[test]
fn a_timeout_names_a_disconnected_node() {
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    let away = if nomad_is_at_least(1, 8) {
        "disconnect {\nlost_after = \"1h\"\n}"
    } else {
        "max_client_disconnect = \"1h\""
    };
    scene.register(&scene.batch().script("exec sleep 3600").in_group(away));
    until_task_is(&scene, "app", "running");
    cluster.kill_agent("node1");
    eventually("the node to disconnect", || {
        scene.allocations().iter().any(|one| one["ClientStatus"] == "unknown")
    });
    time_out(&scene).says("the node node1 is disconnected");
}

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
fn a_rollout_that_makes_progress_may_outlast_the_limit() {
    let scene = Scene::shared();
    let job = scene.service().count(8);
    scene.establish(&job, 8);
    // One at a time, which takes 32 seconds at least.
    let slow = job.release("2").update("min_healthy_time", "4s");
    scene.deploy(&slow).args(&["--progress-timeout", "30s"]).run().exits(0);
    assert_live(&scene, "2", 8);
}

#[test]
fn a_rollout_that_makes_none_times_out_and_goes_back() {
    let scene = Scene::shared();
    scene.establish(&scene.service().release("1"), 1);
    let stuck = scene.service().release("2").update("health_check", "manual");
    let output = scene.deploy(&stuck).args(&["--progress-timeout", "20s"]).run().exits(3);
    assert_eq!(output.says("no progress for 20s while waiting for web").check("rollback"), "passed");
    assert_live(&scene, "1", 1);
}

#[test]
fn a_crash_loop_is_no_progress() {
    let scene = Scene::shared();
    let job = scene.service().script("sleep 1; exit 3").restarts(1000).update("min_healthy_time", "30s");
    let output = scene.deploy(&job).args(&["--progress-timeout", "8s", "--no-fail-fast"]).run();
    output.exits(3).says("no progress for 8s");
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
