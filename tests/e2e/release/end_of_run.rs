//! A run passes as of its end.

use crate::helpers::{PERIODIC, checked, mortal, until_failing};
use crate::support::{Job, Running, Scene, eventually};

/// Deploys `first`, and then a batch job that lasts until the test writes the file `go`.
fn deploy_before_a_slow_job(scene: &Scene, first: &Job, flags: &[&str]) -> Running {
    let slow = Job::new(&format!("{}-slow", scene.id), "batch").script(&scene.until_file("go"));
    let gate = scene.gate(&["deploy", &scene.jobspec(first), &scene.jobspec(&slow)]).args(flags);
    gate.spawn().until_it_says("0 of 1 completed")
}

#[test]
fn a_job_that_dies_while_the_next_one_runs_fails_the_run_and_is_rolled_back() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let running = deploy_before_a_slow_job(&scene, &mortal(&scene), &["--rollback"]);
    scene.write("die", "");
    eventually("the crash", || scene.running(1) == 0);
    scene.write("go", "");
    let output = running.finish().exits(1).says("out of connections").says("reverted to v0 (as v2)");
    assert_eq!((output.subject()["outcome"].as_str(), output.check("health")), (Some("failed"), "failed"));
    assert_eq!(scene.running(2), 1);
}

#[test]
fn a_job_that_is_unwell_at_the_end_gets_its_time_to_recover() {
    let scene = Scene::shared();
    let running = deploy_before_a_slow_job(&scene, &scene.service().checked(&scene.path("sick")), &[]);
    scene.write("sick", "");
    let checks = format!("/v1/client/allocation/{}/checks", scene.live()[0]["ID"].as_str().unwrap());
    eventually("the check to fail", || scene.api.get(&checks).to_string().contains("failure"));
    scene.write("go", "");
    let running = running.until_it_says("no longer healthy");
    std::fs::remove_file(scene.path("sick")).unwrap();
    assert_eq!(running.finish().exits(0).check("health"), "passed");
}

#[test]
fn a_periodic_job_that_is_replaced_meanwhile_supersedes_the_run() {
    let scene = Scene::shared();
    let running = deploy_before_a_slow_job(&scene, &scene.batch().in_job(PERIODIC), &[]);
    scene.register(&scene.batch().in_job(PERIODIC).release("hotfix"));
    scene.write("go", "");
    running.finish().exits(4).says("v1 has replaced it");
}

#[test]
fn jobs_that_are_never_healthy_together_do_not_pass() {
    let (one, other) = (Scene::shared(), Scene::shared());
    let slow = Job::new(&format!("{}-slow", one.id), "batch").script(&one.until_file("go"));
    let gate = one.gate(&[
        "deploy",
        &one.jobspec(&checked(&one)),
        &other.jobspec(&checked(&other)),
        &one.jobspec(&slow),
    ]);
    let mut running = gate.spawn().until_it_says("0 of 1 completed");
    let (mut sick, mut well) = (&one, &other);
    sick.write("sick", "");
    until_failing(sick, 1);
    one.write("go", "");
    for relapses in [1, 1, 2, 2] {
        let relapse = format!("{} v0: no longer healthy", sick.id);
        eventually("a relapse", || running.times_said(&relapse) == relapses);
        well.write("sick", "");
        until_failing(well, 1);
        std::fs::remove_file(sick.path("sick")).unwrap();
        (sick, well) = (well, sick);
    }
    eventually("the end", || running.has_ended());
    running.finish().exits(1).says("stopped being healthy 3 times");
}
