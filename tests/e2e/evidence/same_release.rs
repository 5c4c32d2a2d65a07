//! A newer version that differs only in counts, or not at all, is still our release.

use serde_json::json;

use super::mortal;
use crate::support::{Request, Scene, eventually};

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
    assert_eq!(
        scene.api.get(&format!("/v1/job/{}/submission?version=3", scene.id))["Source"],
        scene.service().hcl()
    );
}

#[test]
fn a_twin_of_our_version_is_judged_in_its_place() {
    let scene = Scene::shared();
    // With a `scaling` block every register makes a version, as two that overlap do.
    let job = scene.service().in_group("scaling {\nmin = 1\nmax = 3\n}");
    let job = job.task("init", &scene.until_file("go"), "lifecycle {\nhook = \"prestart\"\n}");
    let running = scene.deploy(&job).spawn().until_it_says("0 of 1 healthy");
    scene.register(&job);
    scene.write("go", "");
    let output = running.finish().exits(0);
    assert_eq!((&output.subject()["version"], scene.running(1)), (&json!(1), 1));

    eventually("the deployment to end", || scene.deployment(1)["Status"] == "successful");
    scene.scale(2);
    let output = scene.gate(&["wait", &scene.id, "--job-version", "1"]).run().exits(0);
    assert_eq!(output.subject()["groups"], json!([{"name": "web", "desired": 2, "healthy": 2}]));
}

#[test]
fn a_twin_that_registers_first_is_judged_and_nothing_is_sent_again() {
    for (script, exit) in [("true", 0), ("exit 3", 1)] {
        let scene = Scene::shared();
        let job = scene.batch().script(script);
        let proxy = scene.rival_before(Request::is_register, &job);
        scene.deploy(&job).env("NOMAD_ADDR", &proxy.address).run().exits(exit).never_says("deploys over");
        assert_eq!(proxy.requests().into_iter().filter(Request::is_register).count(), 1);
        assert_eq!((scene.version(), scene.allocations().len()), (0, 1));
    }
}

#[test]
fn a_preserved_count_may_be_below_the_new_minimum() {
    let scene = Scene::shared();
    let job =
        |min: usize| scene.service().count(min).in_group(&format!("scaling {{\nmin = {min}\nmax = 5\n}}"));
    scene.establish(&job(1), 1);
    scene.gate(&["plan", &scene.jobspec(&job(2)), "--preserve-counts"]).run().exits(0);
    scene.deploy(&job(2)).args(&["--preserve-counts"]).run().exits(0);
    assert_eq!(scene.job()["TaskGroups"][0]["Count"], 1);
}

#[test]
fn failed_allocations_beyond_a_lowered_count_are_not_held_against_the_job() {
    let scene = Scene::shared();
    let job = || scene.service().update("max_parallel", 0);
    scene.register(&job().crashing().count(3));
    eventually("three failures", || {
        scene.allocations().iter().filter(|one| one["ClientStatus"] == "failed").count() == 3
    });
    scene.deploy(&job().count(1)).run().exits(0).says("1 of 1 healthy");
}
