//! Canaries are judged before they are promoted.

use serde_json::json;

use crate::helpers::{checked, mortal, on_checks, through, until_failing};
use crate::support::{Job, Scene};

#[test]
fn a_canary_is_not_promoted_on_a_mark_from_before_its_gate() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let fault = on_checks(&scene, 502, "");
    let deploy =
        scene.deploy(&checked(&scene).update("canary", 1)).args(&["--canary", "promote", "--verify", "true"]);
    through(fault.set(true), deploy).run().exits(6).finds("checks-unreadable");
    through(&fault, scene.gate(&["promote", &scene.id])).run().exits(6).finds("checks-unreadable");
    assert_eq!(scene.deployment(1)["TaskGroups"]["web"]["Promoted"], false);
}

#[test]
fn a_held_canary_whose_check_has_since_failed_ends_the_promotion() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    scene.deploy(&checked(&scene).update("canary", 1).update("healthy_deadline", "20s")).run().exits(0);
    scene.write("sick", "");
    until_failing(&scene, 1);
    scene.gate(&["promote", &scene.id]).run().exits(1).says("the database is away");
    assert_eq!((scene.deployment(1)["Status"].as_str(), scene.running(2)), (Some("failed"), 1));
}

fn canary(scene: &Scene) -> Job {
    scene.establish(&scene.service(), 1);
    scene.service().release("2").update("canary", 1)
}

#[test]
fn canaries_are_verified_and_then_promoted() {
    let scene = Scene::shared();
    let job = canary(&scene).checked("/nonexistent");
    let verify = "env | grep ^NOMAD_GATE_ >> seen; curl -fsS http://$NOMAD_GATE_ADDRESSES_HTTP/";
    let output = scene
        .deploy(&job)
        .args(&["--canary", "promote", "--soak", "2s", "--verify", verify, "--junit", "junit.xml"])
        .run()
        .exits(0);
    assert_eq!(
        (&scene.deployment(1)["Status"], scene.running(0), scene.running(1)),
        (&json!("successful"), 0, 1)
    );
    assert_eq!([output.check("canary"), output.check("soak"), output.check("verify")], ["passed"; 3]);
    let seen = scene.read("seen");
    for variable in [
        format!("JOB={}", scene.id),
        "VERSION=1".into(),
        "STAGE=canary".into(),
        format!("ALLOCATIONS={}", scene.live()[0]["ID"].as_str().unwrap()),
    ] {
        assert_eq!(seen.matches(&format!("NOMAD_GATE_{variable}\n")).count(), 1, "{seen}");
    }
    assert!(scene.read("junit.xml").contains("| fine"));
    output.says("soaking the canaries").says("soaking the rollout").says("| fine");
}

#[test]
fn a_canary_that_fails_its_verification_is_never_promoted() {
    let scene = Scene::shared();
    let output = scene
        .deploy(&canary(&scene))
        .args(&["--canary", "promote", "--verify", "echo 500 on /login; exit 9"])
        .run()
        .exits(1);
    let deployment = scene.deployment(1);
    assert_eq!(
        (&deployment["Status"], &deployment["TaskGroups"]["web"]["Promoted"], scene.running(2)),
        (&json!("failed"), &json!(false), 1)
    );
    output.finds("verify-failed").says("exited with code 9").says("| 500 on /login");
}

#[test]
fn a_canary_that_dies_in_its_soak_is_never_promoted() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let running = scene
        .deploy(&mortal(&scene).update("canary", 1).restarts(5))
        .args(&["--canary", "promote", "--soak", "5m"])
        .spawn();
    let running = running.until_it_says("soaking the canaries");
    scene.write("die", "");
    running.finish().exits(1).says("restarted during the soak").says("| out of connections");
    assert_eq!((&scene.deployment(1)["Status"], scene.running(2)), (&json!("failed"), 1));
}

#[test]
fn promote_continues_in_a_later_step() {
    let scene = Scene::shared();
    scene.deploy(&canary(&scene)).run().exits(0).says("AWAITING PROMOTION");
    scene.gate(&["promote", &scene.id, "--job-version", "0"]).run().exits(4);
    assert_eq!(scene.deployment(1)["TaskGroups"]["web"]["Promoted"], false);
    scene.gate(&["promote", &scene.id, "--job-version", "1"]).run().exits(0).says("promoted the canaries");
    assert_eq!((&scene.deployment(1)["Status"], scene.running(0)), (&json!("successful"), 0));
    scene.gate(&["promote", &scene.id]).run().exits(0).says("no canary awaits promotion");
}

#[test]
fn a_promotion_is_not_followed_by_a_count_of_none() {
    let scene = Scene::shared();
    let job = scene.service().checked("/nonexistent").count(2).update("canary", 1);
    scene.establish(&job, 2);
    let output = scene.deploy(&job.release("2")).args(&["--canary", "promote"]).run().exits(0);
    let (_, after) = output.stderr.split_once("promoted the canaries").unwrap();
    assert!(!after.contains("0 of 2 healthy") && !after.contains("canaries healthy"), "{output}");
}

#[test]
fn canary_wait_waits_for_someone_else() {
    let scene = Scene::shared();
    let running = scene
        .deploy(&canary(&scene))
        .args(&["--canary", "wait"])
        .spawn()
        .until_it_says("waiting for someone to promote");
    assert_eq!(scene.deployment(1)["TaskGroups"]["web"]["Promoted"], false);
    scene.steer_deployment(1, "promote");
    assert_eq!(running.finish().exits(0).result["outcome"], "passed");
}

#[test]
fn with_a_gate_auto_promote_waits_for_it_and_the_job_is_left_as_its_jobspec_has_it() {
    let scene = Scene::shared();
    let job = canary(&scene).update("auto_promote", true);
    let deploy = |job: &Job, command| scene.deploy(job).args(&["--verify", command]).run();
    deploy(&job, "echo stage $NOMAD_GATE_STAGE").exits(0).says("stage canary").says("promoted the canaries");
    let (version, good) = (scene.version(), scene.live()[0]["ID"].clone());
    assert_eq!(scene.job()["TaskGroups"][0]["Update"]["AutoPromote"], true);
    assert_eq!(
        (deploy(&job, "true").exits(0).result["changed"].as_bool(), scene.version()),
        (Some(false), version)
    );

    deploy(&job.clone().script("exec sleep 3599"), "false").exits(1).never_says("promoted the canaries");
    assert_eq!(
        (&scene.live()[0]["ID"], &scene.job()["TaskGroups"][0]["Update"]["AutoPromote"]),
        (&good, &json!(true))
    );
}
