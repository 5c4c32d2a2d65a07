//! Tasks that crash or are killed during a rollout.

use serde_json::json;

use super::CRASH;
use crate::support::{Cluster, Scene, eventually};

#[test]
fn exit_code_137_points_to_the_memory_limit() {
    let scene = Scene::shared();
    let output = scene.deploy(&scene.batch().script("exit 137").memory(48)).run().exits(1);
    output.finds("task-exited").says("out of memory (memory = 48 MB)");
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
fn a_replacement_has_to_outlast_the_allocation_that_crashed() {
    let scene = Scene::shared();
    scene.establish(&scene.service().script(&format!("sleep 12; {CRASH}")).reschedules(20), 1);
    eventually("the crash", || scene.allocations().iter().any(|one| one["ClientStatus"] == "failed"));
    scene.gate(&["wait", &scene.id]).run().exits(1).says("out of connections");
}
