//! The change beside the cause.

use serde_json::json;

use crate::consul;
use crate::support::{Scene, eventually};

#[test]
fn a_deploy_says_what_it_changed_with_no_value_but_counts() {
    let scene = Scene::shared();
    scene.establish(&scene.service().release("old-value"), 1);
    let deploy = || {
        scene
            .deploy(&scene.service().release("new-value").count(2))
            .args(&["--region", "global"])
            .run()
            .exits(0)
    };
    let output = deploy().says("changed  web: count 1 → 2").never_says("-value");
    let job = output.subject();
    assert_eq!(
        (&job["previous_version"], &job["changes"], &job["region"]),
        (&json!(0), &json!(["web: count 1 → 2", "web/app: Env[RELEASE]"]), &json!("global"))
    );
    assert_eq!(deploy().subject()["changes"], json!([]));
}

#[test]
fn a_failure_says_when_the_old_version_crashes_too() {
    let scene = Scene::shared();
    let job = scene.service().count(2).script(&format!("{}; exit 4", scene.until_file("outage")));
    scene.establish(&job, 2);
    scene.write("outage", "");
    eventually("the old version to fail", || {
        scene.allocations().iter().all(|one| one["ClientStatus"] == "failed")
    });
    scene
        .deploy(&job.release("2"))
        .run()
        .exits(1)
        .says("changed  web/app: Env[RELEASE]")
        .says("the old version, v0, ")
        .says("failing too: web/app exited with code 4 on 2 of 2 allocations");
}

#[test]
fn a_failure_says_when_the_old_version_fails_its_check_too_and_only_then() {
    let scene = Scene::shared();
    let job = scene.service().checked(&scene.path("sick")).update("canary", 1);
    scene.establish(&job, 1);
    let deploy =
        |name| scene.deploy(&job.clone().crashing().release(name)).args(&["--rollback=false"]).run().exits(1);
    deploy("2").never_says("failing too");

    scene.write("sick", "");
    let checks = format!("/v1/client/allocation/{}/checks", scene.live()[0]["ID"].as_str().unwrap());
    eventually("the check to fail", || scene.api.get(&checks).to_string().contains("failure"));
    deploy("3").says("the old version, v0, is failing too: check \"ready\" of web fails");
}

#[test]
fn a_failure_says_when_the_old_version_fails_its_consul_check_too_and_only_then() {
    let (consul, scene, job) = consul::scene();
    let job = job.update("canary", 1);
    scene.establish(&job, 1);
    let deploy = |name| {
        consul::reading(consul, scene.deploy(&job.clone().crashing().release(name)))
            .args(&["--rollback=false"])
            .run()
            .exits(1)
    };
    deploy("2").never_says("failing too");

    consul::sicken(consul, &scene);
    deploy("3").says("the old version, v0, is failing too: check \"ready\" of web fails");
}
