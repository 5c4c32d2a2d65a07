//! Counts that are preserved or lowered.

use serde_json::json;

use crate::helpers::SCALING;
use crate::support::{Job, Scene, eventually};

#[test]
fn counts_and_resources_can_be_preserved() {
    let scene = Scene::shared();
    scene.establish(&scene.service().count(2).memory(70), 2);
    let output = scene
        .deploy(&scene.service().release("b"))
        .args(&["-preserve-counts", "-preserve-resources=true", "-eval-priority=70"])
        .run();
    let group = &scene.job()["TaskGroups"][0];
    assert_eq!((&group["Count"], &group["Tasks"][0]["Resources"]["MemoryMB"]), (&json!(2), &json!(70)));
    assert!(
        scene.api.list(&format!("/v1/job/{}/evaluations", scene.id)).iter().any(|one| one["Priority"] == 70)
    );
    output.exits(0).never_says("scales web down");
}

#[test]
fn a_preserved_count_is_raised_to_the_new_minimum() {
    let scene = Scene::shared();
    let job =
        |min: usize| scene.service().count(min).in_group(&format!("scaling {{\nmin = {min}\nmax = 5\n}}"));
    scene.establish(&job(1), 1);
    scene.gate(&["plan", &scene.jobspec(&job(2)), "--preserve-counts"]).run().exits(0);
    scene.deploy(&job(2)).args(&["--preserve-counts"]).run().exits(0);
    assert_eq!(scene.job()["TaskGroups"][0]["Count"], 2);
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

#[test]
fn only_a_group_with_a_scaling_block_keeps_its_count_unasked() {
    let scene = Scene::shared();
    let job = |name| scene.service().release(name).update("max_parallel", 3);
    let count_after = |job: Job, flags: &[&str]| {
        scene.scale(3);
        scene.gate(&["wait", &scene.id]).run().exits(0);
        let output = scene.deploy(&job).args(flags).run().exits(0);
        (scene.live().len(), output.stderr.contains("keeps its count of 3"))
    };
    scene.establish(&job("a").in_group(SCALING), 1);
    assert_eq!(count_after(job("b").in_group(SCALING), &[]), (3, true));
    assert_eq!(count_after(job("c").in_group(SCALING), &["--preserve-counts=false"]), (1, false));
    assert_eq!(count_after(job("d"), &[]), (1, false));
}

#[test]
fn a_stopped_jobs_count_of_0_is_not_kept() {
    let scene = Scene::shared();
    scene.establish(&scene.service().count(0), 0);
    scene.stop();
    scene.deploy(&scene.service()).args(&["--preserve-counts"]).run().exits(0);
    assert_eq!(scene.live().len(), 1);
}
