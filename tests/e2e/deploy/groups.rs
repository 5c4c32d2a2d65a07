//! Every group is judged, and only what was asked for is changed.

use crate::helpers::{live_ids, ship};
use crate::support::{Job, Scene};

fn of_group(scene: &Scene, name: &str) -> Vec<serde_json::Value> {
    scene.live().iter().filter(|one| one["TaskGroup"] == name).map(|one| one["ID"].clone()).collect()
}

#[test]
fn a_group_for_every_node_that_runs_on_none_is_unplaced_unless_its_own_constraints_say_so() {
    for kind in ["system", "sysbatch"] {
        let scene = Scene::shared();
        let job = || Job::new(&scene.id, kind);
        let deploy = |agent: Job| {
            scene
                .deploy(&job().and_group("agent", &agent))
                .args(&["--placement-timeout", "1s", "--rollback=false"])
                .run()
        };
        deploy(job().on_node("node9")).exits(0).says("agent");
        for agent in [job().image("127.0.0.1:1/agent:1"), job().too_big()] {
            deploy(agent).exits(2).says("agent");
        }
    }
}

#[test]
fn a_retry_and_a_way_back_leave_the_healthy_group_alone() {
    let scene = Scene::shared();
    let job = |web: Job| web.and_group("db", &scene.service());
    ship(&scene, &job(scene.service()));
    let db = of_group(&scene, "db");
    let next =
        job(scene.service().script(&format!("test -e {} || exit 3; exec sleep 3600", scene.path("fixed"))));
    scene.deploy(&next).args(&["--rollback=false"]).run().exits(1);
    scene.write("fixed", "");
    scene.deploy(&next).run().exits(0).finds("retried");
    assert_eq!(of_group(&scene, "db"), db);

    scene.gate(&["restart", &scene.id]).run().exits(0);
    let db = of_group(&scene, "db");
    scene.gate(&["rollback", &scene.id]).run().exits(0);
    assert_eq!(of_group(&scene, "db"), db);
    let before = live_ids(&scene);
    ship(&scene, &job(scene.service()));
    assert_eq!(live_ids(&scene), before);
}

#[test]
fn a_job_with_a_quote_in_its_id_can_be_verified() {
    let scene = Scene::shared();
    let job = Job::new(&format!("{}\"x", scene.id), "service").checked("/nonexistent");
    let deploy = scene.gate(&[
        "deploy",
        &scene.write("job.hcl", job.hcl()),
        "--verify",
        "echo at $NOMAD_GATE_ADDRESSES",
    ]);
    deploy.run().exits(0).says("at 127.0.0.1:");
    scene.gate(&["stop", "--purge", &job.id]).run().exits(0);
}
