//! `--soak`: a job has to stay healthy after its rollout.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::helpers::{Fault, GOOD, checked, mortal, on_checks, script_now, through};
use crate::support::{Action, Proxy, Scene, eventually};

#[test]
fn a_soak_with_unreadable_checks_is_unknown() {
    let scene = Scene::shared();
    let fault = on_checks(&scene, 502, "");
    let running = through(&fault, scene.deploy(&checked(&scene)))
        .args(&["--soak", "6s"])
        .spawn()
        .until_it_says("soaking");
    fault.set(true);
    assert_eq!(running.finish().exits(6).finds("checks-unreadable").check("soak"), "failed");
}

#[test]
fn an_outage_extends_a_soak() {
    const SOAK: Duration = Duration::from_secs(8);
    for job in [checked, |scene: &Scene| scene.service()] {
        let scene = Scene::shared();
        let outage = Fault::new(&scene, Action::Reply(502, String::new()), |_| true);
        let deploy = scene.deploy(&job(&scene)).args(&["--soak", "8s"]).env("NOMAD_ADDR", outage.address());
        let running = deploy.spawn().until_it_says("soaking");
        outage.set(true);
        let began = Instant::now();
        eventually("the outage to outlast the soak", || began.elapsed() > SOAK);
        outage.set(false);
        let ended = Instant::now();
        running.finish().exits(0);
        // A lower bound only, which no load can break: half of the soak was still to be watched.
        assert!(ended.elapsed() > SOAK / 2);
    }
}

#[test]
fn scaling_in_a_soak_is_followed_and_its_count_survives_the_rollback() {
    let scene = Scene::shared();
    scene.deploy(&scene.service()).run().exits(0);
    let running =
        scene.deploy(&mortal(&scene)).args(&["--soak", "5m", "--rollback"]).spawn().until_it_says("soaking");
    scene.scale(2);
    let running = running.until_it_says("differs in counts at most");
    scene.until_running(2, 2);
    scene.write("die", "");
    running.finish().exits(1).says("out of connections").says("reverted to v0 (as v3), 2 of 2 healthy");
    assert_eq!(scene.running(3), 2);
    // The old jobspec says a count of 1, so Nomad's UI must not start the job from it.
    let submission = scene.api.get(&format!("/v1/job/{}/submission?version=3", scene.id));
    let stored: Value = serde_json::from_str(submission["Source"].as_str().unwrap()).unwrap();
    let group = &stored["Job"]["TaskGroups"][0];
    assert_eq!(group["Count"], 2);
    assert_eq!(group["Tasks"][0]["Config"]["args"][1], GOOD);
}

#[test]
fn a_crash_after_nomads_success_fails_the_soak_and_is_rolled_back() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let running = scene
        .deploy(&mortal(&scene))
        .args(&["--soak", "5m", "--rollback"])
        .spawn()
        .until_it_says("soaking the rollout");
    assert_eq!(scene.job()["Stable"], true);
    scene.write("die", "");
    let output = running.finish().exits(1).says("out of connections").says("reverted to v0 (as v2)");
    assert_eq!((output.check("soak"), output.check("rollback"), scene.running(2)), ("failed", "passed", 1));
    assert_eq!(script_now(&scene, &scene.id), GOOD);
}

#[test]
fn a_check_that_starts_failing_fails_the_soak() {
    let scene = Scene::shared();
    let running = scene
        .deploy(&scene.service().checked(&scene.path("sick")))
        .args(&["--soak", "5m"])
        .spawn()
        .until_it_says("soaking");
    scene.write("sick", "");
    running.finish().exits(1).says("failed check ready during the soak").says("the database is away");
}

#[test]
fn a_check_that_fails_only_once_fails_the_soak() {
    let scene = Scene::shared();
    let flip = std::sync::Arc::new(AtomicBool::new(false));
    let armed = flip.clone();
    let proxy = Proxy::start(&scene.api.address, move |request| {
        match request.path().ends_with("/checks") && armed.swap(false, Ordering::SeqCst) {
            true => Action::Rewrite(|reply| reply.replace("success", "failure")),
            false => Action::Pass,
        }
    });
    let deploy = scene
        .deploy(&scene.service().checked("/nonexistent"))
        .args(&["--soak", "1m"])
        .env("NOMAD_ADDR", &proxy.address);
    let running = deploy.spawn().until_it_says("soaking");
    flip.store(true, Ordering::SeqCst);
    running.finish().exits(1).says("failed check ready during the soak");
}

#[test]
fn a_rival_deploy_during_the_soak_is_left_alone() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let running = scene
        .deploy(&scene.service().release("ours"))
        .args(&["--soak", "5m", "--rollback"])
        .spawn()
        .until_it_says("soaking");
    scene.register(&scene.service().release("theirs"));
    assert_eq!((running.finish().exits(4).check("rollback"), scene.version()), ("skipped", 2));
}
