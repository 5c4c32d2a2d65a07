//! Warnings of what a changeover would lose. `diagnose::exposure` has the table of causes.

use super::{DELAY, site};
use crate::helpers::plan;
use crate::support::Scene;

#[test]
fn only_a_routed_or_probed_service_that_the_run_replaces_is_warned_of() {
    let scene = Scene::shared();
    let job = scene.service().routed(0).count(2);
    plan(&scene, &job).run().exits(0).never_says("may-lose-requests");
    scene.establish(&job, 2);
    plan(&scene, &job.clone().count(3)).run().exits(0).never_says("may-lose-requests");

    let next = job.clone().release("b");
    let output = plan(&scene, &next).run().exits(0).hints("may-lose-requests", "add shutdown_delay");
    let line = next.hcl().lines().position(|line| line == "service {").unwrap() + 1;
    assert_eq!(output.finding("may-lose-requests")["line"], line);
    plan(&scene, &next.in_task(DELAY)).run().exits(0).says("the running version has no shutdown_delay");
    scene.gate(&["restart", &scene.id, "--dry-run"]).run().exits(0).finds("may-lose-requests");
    let node = scene.live()[0]["NodeName"].as_str().unwrap().to_owned();
    scene
        .gate(&["drain", &node, "--dry-run", "--force"])
        .run()
        .exits(0)
        .says(&format!("{}/web may lose requests", scene.id));
    scene.deploy(&site(&scene, 0).release("c")).args(&["--detach"]).run().exits(0).finds("may-lose-requests");
}
