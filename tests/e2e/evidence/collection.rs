//! What was seen stays known, whatever Nomad collects or relabels.

use serde_json::json;

use super::collect_until;
use crate::support::{Action, Cluster, Proxy, Scene, eventually};

const CRASH: &str = "echo out of connections >&2; exit 3";

#[test]
fn failures_that_nomad_has_collected_are_still_failures() {
    let cluster = Cluster::with_clients(2);
    let scene = Scene::on(&cluster);
    let script = format!("mkdir {} && {{ {CRASH}; }}; {}", scene.path("first"), scene.until_file("go"));
    let running = scene.deploy(&scene.sysbatch().script(&script)).spawn().until_it_says("out of connections");
    collect_until(&scene, "the failure to be collected", || scene.allocations().len() == 1);
    scene.write("go", "");
    running.finish().exits(1).finds("task-exited").says("out of connections");

    let scene = Scene::on(&cluster);
    scene.establish(&scene.service(), 1);
    scene.deploy(&scene.service().crashing().update("canary", 1)).run().exits(1);
    collect_until(&scene, "the rollout to be collected", || {
        scene.deployment(1).is_null() && scene.allocations().len() == 1
    });
    scene.gate(&["wait", &scene.id]).run().exits(1).says("Nomad is placing no more");

    let scene = Scene::on(&cluster);
    scene.establish(&scene.service(), 1);
    scene.deploy(&scene.service().crashing().update("auto_revert", true)).run().exits(1);
    collect_until(&scene, "the failed deployment to be collected", || scene.deployment(1).is_null());
    let output = scene.gate(&["wait", &scene.id]).run().exits(1).says("auto_revert went back to v0");
    assert_eq!((&output.subject()["version"], output.check("rollback")), (&json!(1), "passed"));
    scene.gate(&["wait", &scene.id, "--job-version", "2"]).run().exits(0);
}

#[test]
fn a_failed_drain_does_not_pass_once_its_allocations_are_collected() {
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    scene.establish(&scene.service(), 1);
    let drain = || scene.gate(&["drain", "node1", "--keep-ineligible", "--placement-timeout", "1s"]).run();
    drain().exits(2);
    collect_until(&scene, "the drained allocation to be collected", || scene.allocations().is_empty());
    drain().exits(2).says(&format!("{}/web", scene.id));
    scene.stop();
    drain().exits(0);
}

#[test]
fn each_sysbatch_allocation_on_a_node_counts() {
    let scene = Scene::shared();
    for failing in 0..2 {
        let job = scene
            .sysbatch()
            .on_node("node1")
            .count(2)
            .script(&format!("[ $NOMAD_ALLOC_INDEX != {failing} ]"));
        let output = scene.deploy(&job).run().exits(1).says(&format!("web[{failing}] on node1 failed"));
        assert_eq!(output.subject()["groups"], json!([{"name": "web", "desired": 2, "healthy": 1}]));
    }
}

#[test]
fn a_sysbatch_job_changed_in_place_keeps_its_result() {
    let scene = Scene::shared();
    scene.deploy(&scene.sysbatch()).run().exits(0);
    scene.deploy(&scene.sysbatch().in_job("priority = 60")).run().exits(0).says("2 of 2 completed");
    let elsewhere = scene.sysbatch().in_job("datacenters = [\"atlantis\"]");
    scene.deploy(&elsewhere).args(&["--placement-timeout", "1s"]).run().exits(2);
}

#[test]
fn a_replacement_has_to_outlast_the_allocation_that_crashed() {
    let scene = Scene::shared();
    scene.establish(&scene.service().script(&format!("sleep 12; {CRASH}")).reschedules(20), 1);
    eventually("the crash", || scene.allocations().iter().any(|one| one["ClientStatus"] == "failed"));
    scene.gate(&["wait", &scene.id]).run().exits(1).says("out of connections");
}

/// No Nomad that has `max_run_duration` can be had here, so real allocations are relabelled as the source
/// of 2.0.3 reports them: `complete` from the deadline on, whether their tasks have ended, run or wait.
#[test]
fn a_kill_at_max_run_duration_is_not_a_completion() {
    const NEVER_RENDERS: &str = r#"template {
        data        = "{{ with nomadVar \"nomad/jobs/absent\" }}{{ end }}"
        destination = "local/absent"
    }"#;
    let relabel = |mut reply: String| {
        for description in ["All tasks have completed", "Tasks are running", "No tasks have started"] {
            reply = reply.replace(description, "allocation exceeded max_run_duration");
        }
        for status in ["running", "pending"] {
            reply = reply.replace(&format!(r#""ClientStatus":"{status}""#), r#""ClientStatus":"complete""#);
        }
        reply.replace(r#""Status":"running""#, r#""Status":"dead""#)
    };
    for (description, script, in_task) in [
        ("All tasks have completed", "exit 0", ""),
        ("Tasks are running", "exec sleep 3600", ""),
        ("No tasks have started", "exit 0", NEVER_RENDERS),
    ] {
        for kind in [Scene::batch, Scene::sysbatch] {
            let scene = Scene::shared();
            scene.register(&kind(&scene).script(script).in_task(in_task).on_node("node1"));
            eventually(description, || {
                scene.allocations().iter().any(|one| one["ClientDescription"] == description)
            });
            let proxy = Proxy::start(&scene.api.address, move |_| Action::Rewrite(relabel));
            let output = scene.gate(&["wait", &scene.id]).env("NOMAD_ADDR", &proxy.address).run();
            output.exits(1).says("was killed at its max_run_duration");
        }
    }

    let scene = Scene::shared();
    let relabel =
        |reply: String| reply.replace("All tasks have completed", "allocation exceeded max_run_duration");
    let proxy = Proxy::start(&scene.api.address, move |_| Action::Rewrite(relabel));
    scene.deploy(&scene.batch()).env("NOMAD_ADDR", &proxy.address).run().exits(1).says("max_run_duration");
}

#[test]
fn a_reply_that_cannot_be_decoded_is_reported_as_that_at_once() {
    let scene = Scene::shared();
    scene.register(&scene.service());
    let garble = |reply: String| reply.replace("\"Stop\":false", "\"Stop\":\"no\"");
    let proxy = Proxy::start(&scene.api.address, move |_| Action::Rewrite(garble));
    let output = scene.gate(&["wait", &scene.id]).env("NOMAD_ADDR", &proxy.address).run().exits(6);
    output.says("cannot be decoded").never_says("cannot reach").never_says("retrying");
}
