//! What a run says about work that is still going on.

use crate::support::Scene;

#[test]
fn a_pass_notes_the_old_version_that_is_still_shutting_down() {
    let scene = Scene::shared();
    let job = scene.service().update("canary", 1).in_task("kill_timeout = \"30s\"");
    let job = job.script("trap '' INT TERM; exec sleep 3600");
    scene.establish(&job, 1);
    let output = scene.deploy(&job.release("new")).args(&["--canary", "promote"]).run().exits(0);
    output.says("1 allocation of v0 is still shutting down").finds("still-stopping");
}

#[test]
fn a_long_wait_says_what_it_waits_for() {
    let scene = Scene::shared();
    scene
        .deploy(&scene.service().too_big())
        .spawn()
        .until_it_says("memory exhausted")
        .until_it_says("waiting for room for web");
}
