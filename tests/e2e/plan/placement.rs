//! Whether a job would fit.

use crate::support::{Job, Scene};

#[test]
fn says_whether_it_would_fit() {
    let scene = Scene::shared();
    for (job, code, text) in [
        (scene.service().too_big(), 2, "memory exhausted"),
        (scene.service().memory(1), 5, "minimum MemoryMB"),
        (scene.batch().too_big().in_job("parameterized {}"), 0, "a new job"),
        (scene.system(), 0, "a new job"),
        (scene.system().on_node("node1"), 0, "a new job"),
        (scene.system().on_node("node9"), 2, "node9"),
        (scene.system().too_big(), 2, "memory exhausted"),
        (scene.system().in_job("datacenters = [\"atlantis\"]"), 2, "atlantis"),
    ] {
        scene.gate(&["plan", &scene.jobspec(&job)]).run().exits(code).says(text);
    }
    assert!(scene.job().is_null());
}

#[test]
fn a_running_system_job_fits_where_it_runs() {
    let scene = Scene::shared();
    let job = scene.system().on_node("node1");
    scene.establish(&job, 1);
    let plan = |job: &Job| scene.gate(&["plan", &scene.jobspec(job)]).run();
    plan(&job).exits(0).says("no changes");
    plan(&job.release("2")).exits(0).says("has changes");
    plan(&scene.system().on_node("node9")).exits(2);
    plan(&scene.service()).exits(5).says("cannot update job from type");
}
