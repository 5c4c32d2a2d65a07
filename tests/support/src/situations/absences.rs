//! Where Nomad shows nothing, or shows something that is no longer so.

use serde_json::json;

use super::{CRASH, FAILS, Ground, PASSES, Situation};
use crate::{Job, Scene, eventually, nomad_is_at_least};

/// The first allocation to start runs `first`, and the others `others`.
fn first_and_others(scene: &Scene, job: Job, first: &str, others: &str) -> Job {
    job.script(&format!("if mkdir {}; then {first}; else {others}; fi", scene.path("first")))
}

fn crash() -> String {
    format!("echo {CRASH} >&2; exit 3")
}

situations! {
    absence_tests;

    a_system_update_that_crashes_on_its_second_node_after_a_failed_deployment: Situation {
        arrange: |scene| {
            let release = |name| scene.system().release(name).update("max_parallel", 1);
            scene.establish(&release("good"), 2);
            if nomad_is_at_least(1, 11) {
                scene.register(&release("abandoned").update("min_healthy_time", "90s"));
                scene.until_running(1, 1);
                scene.steer_deployment(1, "fail");
                eventually("every node to run", || scene.live().len() == 2);
            }
            first_and_others(scene, release("next"), "exec sleep 3600", &crash())
        },
        after: |_, output| drop(output.finds("task-exited")),
        ..FAILS
    },
    one_of_two_sysbatch_allocations_on_a_node_fails: Situation {
        arrange: |scene| first_and_others(scene, scene.sysbatch().count(2), &crash(), "echo done"),
        after: |_, output| assert_eq!(output.subject()["groups"][0]["healthy"], 3),
        ..FAILS
    },
    an_unchanged_service_whose_failed_rollout_nomad_has_collected: Situation {
        ground: Ground::Own,
        cause: &[CRASH],
        arrange: |scene| {
            scene.establish(&scene.service(), 1);
            let job = scene.service().crashing().update("canary", 1);
            scene.register(&job);
            eventually("the canary to fail", || scene.allocations().iter().any(|one| one["ClientStatus"] == "failed"));
            // Some versions have failed it already.
            let id = scene.deployment(1)["ID"].as_str().unwrap().to_owned();
            let _ = scene.api.send("POST", &format!("/v1/deployment/fail/{id}"), &json!({"DeploymentID": id}));
            eventually("the rollout to be collected", || {
                scene.api.put("/v1/system/gc", json!({}));
                scene.deployment(1).is_null() && scene.allocations().len() == 1
            });
            job
        },
        after: |scene, _| assert_eq!(scene.running(scene.version()), 1),
        ..FAILS
    },
    another_count_registered_mid_rollout: Situation {
        arrange: |scene| scene.service().update("min_healthy_time", "8s"),
        meanwhile: |scene| {
            scene.until_running(0, 1);
            scene.register(&scene.service().update("min_healthy_time", "8s").count(2));
        },
        after: |scene, _| assert_eq!(scene.version(), 1),
        ..PASSES
    },
}
