//! Someone else registers the job too.

use serde_json::json;

use crate::support::{Job, Request, Scene, eventually};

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
fn check_index_refuses_a_job_that_has_changed() {
    let scene = Scene::shared();
    let index = |job: &Job| {
        scene.gate(&["plan", &scene.jobspec(job)]).run().exits(0).subject()["check_index"].to_string()
    };
    scene.deploy(&scene.batch()).args(&["-check-index", &index(&scene.batch())]).run().exits(0);
    let planned = index(&scene.batch().release("ours"));
    scene.register(&scene.batch().release("theirs"));
    scene
        .deploy(&scene.batch().release("ours"))
        .args(&["-check-index", &planned])
        .run()
        .exits(4)
        .says("nothing was registered");
    assert_eq!(scene.version(), 1);
}
