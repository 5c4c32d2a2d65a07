//! `wait` judges a job and never writes.

use serde_json::json;

use crate::support::{Action, Cluster, Job, Proxy, Scene, eventually};

#[test]
fn wait_judges_and_never_writes() {
    let scene = Scene::shared();
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    let wait =
        |arguments: &[&str]| scene.gate(&["wait"]).args(arguments).env("NOMAD_ADDR", &proxy.address).run();
    wait(&[&scene.id]).exits(5).says("there is no job");

    let batch = Job::new(&format!("{}-batch", scene.id), "batch");
    scene.register(&batch);
    scene.register(&scene.service());
    wait(&[&scene.id, &batch.id]).exits(0);
    wait(&[&scene.id, "no-such-job"]).exits(5);

    scene.register(&scene.service().crashing().reschedules(20));
    wait(&[&scene.id]).exits(1).says("password authentication failed").says("goes on in Nomad");
    assert_eq!(scene.deployment(1)["Status"], json!("running"));
    wait(&[&scene.id, "--job-version", "0"]).exits(4);
    wait(&[&scene.id, "--job-version", "9"]).exits(5);
    scene.stop();
    wait(&[&scene.id]).exits(4).says("stopped");
    assert!(proxy.requests().iter().all(|request| request.method == "GET"));
}

#[test]
fn wait_does_not_pass_on_nomads_revert_of_a_failed_version() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    scene.register(&scene.service().crashing().update("auto_revert", true));
    eventually("the revert", || scene.deployment(2)["Status"] == "successful");
    for command in ["wait", "promote"] {
        assert_eq!(
            scene.gate(&[command, &scene.id]).run().exits(1).says("--job-version 2").subject()["version"],
            1
        );
    }
    scene.gate(&["wait", &scene.id, "--job-version", "2"]).run().exits(0);
}

#[test]
fn wait_explains_a_lack_of_room_after_a_collection() {
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    scene.register(&scene.service().too_big());
    eventually("only the blocked evaluation to be left", || {
        scene.api.send("PUT", "/v1/system/gc", &json!({})).unwrap();
        scene
            .api
            .list(&format!("/v1/job/{}/evaluations", scene.id))
            .iter()
            .all(|one| one["Status"] == "blocked")
    });
    scene.gate(&["wait", &scene.id, "--placement-timeout", "1s"]).run().exits(2).says("memory exhausted");
}
