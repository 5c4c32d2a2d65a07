//! What counts as a completed batch or sysbatch job.

use serde_json::json;

use crate::support::{Action, Proxy, Scene, eventually};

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
