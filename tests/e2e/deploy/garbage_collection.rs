//! What was seen stays known, whatever Nomad collects.

use serde_json::json;

use super::CRASH;
use crate::helpers::collect_until;
use crate::support::{Action, Cluster, Proxy, Scene};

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
    scene.deploy(&scene.service().crashing().update("canary", 1)).args(&["--rollback=false"]).run().exits(1);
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
