//! `deploy --rollback`.

use serde_json::json;

use crate::helpers::{GOOD, PERIODIC, mortal, registered_release};
use crate::support::{Job, Scene, eventually};

#[test]
fn a_rollback_skips_a_stable_version_that_had_crashed() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    scene.establish(&mortal(&scene), 1);
    scene.write("die", "");
    eventually("v1 to crash", || scene.running(1) == 0);
    assert_eq!(scene.job()["Stable"], true);
    scene
        .deploy(&scene.service().crashing())
        .args(&["--rollback"])
        .run()
        .exits(1)
        .says("reverted to v0 (as v3)");
}

#[test]
fn a_rollback_finds_a_good_version_that_was_never_stable() {
    let scene = Scene::shared();
    let job = scene.service().update("max_parallel", 0);
    scene.establish(&job, 1);
    assert_eq!(scene.job()["Stable"], false);
    scene
        .deploy(&job.too_big())
        .args(&["--rollback", "--placement-timeout", "1s"])
        .run()
        .exits(2)
        .says("reverted to v0 (as v2)");
    assert_eq!(scene.running(2), 1);
}

#[test]
fn a_rollback_follows_a_timeout() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let slow = scene.service().release("2").update("min_healthy_time", "90s");
    scene
        .deploy(&slow)
        .args(&["--rollback", "--timeout", "8s"])
        .run()
        .exits(3)
        .says("reverted to v0 (as v2)");
    assert_eq!(scene.deployment(2)["Status"], "successful");
}

#[test]
fn a_rollback_that_fails_says_why() {
    let scene = Scene::shared();
    let schema = scene.path("schema-changed");
    scene.establish(
        &scene.service().script(&format!("[ ! -e {schema} ] && {GOOD}; echo unknown column >&2; exit 4")),
        1,
    );
    let output = scene
        .deploy(&scene.service().script(&format!("touch {schema}; exit 3")))
        .args(&["--rollback"])
        .run()
        .exits(1);
    assert_eq!(
        (output.check("rollback"), &output.subject()["rollback"]["outcome"], scene.version()),
        ("failed", &json!("failed"), 2)
    );
    assert!(output.subject()["message"].as_str().unwrap().contains("code 3"));
    output.finds("rollback-failed").says("unknown column");
}

#[test]
fn auto_revert_is_not_reverted_twice() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let output = scene
        .deploy(&scene.service().crashing().update("auto_revert", true))
        .args(&["--rollback"])
        .run()
        .exits(1);
    assert_eq!((&output.subject()["rollback"]["by"], scene.version()), (&json!("auto_revert"), 2));
}

#[test]
fn a_rollback_never_stops_a_first_deploy_or_reruns_a_batch_job() {
    let scene = Scene::shared();
    scene.deploy(&scene.service().crashing()).args(&["--rollback"]).run().exits(1).says("first deploy");
    assert_eq!((scene.version(), &scene.job()["Stop"]), (0, &json!(false)));
    let scene = Scene::shared();
    scene.deploy(&scene.batch()).run().exits(0);
    scene
        .deploy(&scene.batch().crashing())
        .args(&["--rollback"])
        .run()
        .exits(1)
        .says("would run old work again");
    assert_eq!(scene.version(), 1);
}

#[test]
fn a_failed_deploy_takes_periodic_and_parameterized_jobs_back_and_launches_nothing() {
    let (periodic, parameterized, api) = (Scene::shared(), Scene::shared(), Scene::shared());
    let deploy = |name, last: Job| {
        let one = periodic.jobspec(&periodic.batch().in_job(PERIODIC).release(name));
        let other = parameterized.jobspec(&parameterized.batch().in_job("parameterized {}").release(name));
        api.gate(&["deploy", &one, &other, &api.jobspec(&last), "--rollback"]).run()
    };
    deploy("a", api.service()).exits(0);
    assert_eq!(deploy("b", api.service().crashing()).exits(1).check("rollback"), "passed");
    for scene in [&periodic, &parameterized] {
        assert_eq!((scene.version(), registered_release(scene)), (2, "a".into()));
        assert_eq!(scene.api.list(&format!("/v1/jobs?prefix={}", scene.id)).len(), 1);
    }
}
