//! Someone else gets in the way.

use super::{IS_SUPERSEDED, PASSES, Situation};
use crate::{Job, Scene, eventually};

fn slow(scene: &Scene) -> Job {
    scene.service().update("min_healthy_time", "90s")
}

situations! {
    rival_tests;

    a_rival_deploy: Situation {
        cause: &["v1 has replaced it", "newer version"],
        arrange: slow,
        meanwhile: |scene| {
            scene.until_running(0, 1);
            scene.register(&scene.service().release("rival"));
        },
        after: |scene, output| {
            assert_eq!((scene.version(), &output.subject()["version"]), (1, &0.into()));
            assert_ne!(scene.deployment(1)["Status"], "failed", "the rival's deployment is left alone");
        },
        ..IS_SUPERSEDED
    },
    a_service_stopped_mid_rollout: Situation {
        cause: &["stopped"],
        arrange: slow,
        meanwhile: |scene| {
            scene.until_running(0, 1);
            scene.stop();
        },
        after: |scene, _| assert_eq!(scene.job()["Stop"], true),
        ..IS_SUPERSEDED
    },
    a_service_purged_mid_rollout: Situation {
        cause: &["purged", "not found"],
        arrange: slow,
        meanwhile: |scene| {
            scene.until_running(0, 1);
            scene.purge();
        },
        after: |scene, _| assert!(scene.job().is_null()),
        ..IS_SUPERSEDED
    },
    a_service_purged_and_registered_anew: Situation {
        cause: &["purged", "not found"],
        arrange: slow,
        meanwhile: |scene| {
            scene.until_running(0, 1);
            scene.purge();
            scene.register(&scene.service());
        },
        after: |scene, _| assert_eq!(scene.version(), 0, "the same version number is not the same version"),
        ..IS_SUPERSEDED
    },
    a_deployment_failed_by_hand: Situation {
        cause: &["failed the deployment", "marked as failed"],
        arrange: slow,
        meanwhile: |scene| {
            scene.until_running(0, 1);
            scene.steer_deployment(0, "fail");
        },
        after: |_, output| _ = output.finds("superseded"),
        ..IS_SUPERSEDED
    },
    a_batch_job_stopped_before_its_end: Situation {
        cause: &["stopped"],
        arrange: |scene| scene.batch().script("trap 'exit 0' INT TERM; sleep 3600 & wait"),
        meanwhile: |scene| {
            scene.until_running(0, 1);
            scene.stop();
        },
        after: |scene, _| assert_eq!(scene.allocations()[0]["DesiredStatus"], "stop"),
        ..IS_SUPERSEDED
    },
    an_allocation_stopped_mid_rollout: Situation {
        arrange: |scene| {
            let job = scene.service().reschedules(3);
            job.task("init", &scene.until_file("go"), "lifecycle {\nhook = \"prestart\"\n}")
        },
        meanwhile: |scene| {
            scene.until_running(0, 1);
            scene.api.post(&format!("/v1/allocation/{}/stop", scene.live()[0]["ID"].as_str().unwrap()), serde_json::json!({}));
            eventually("its replacement", || scene.allocations().len() == 2);
            scene.write("go", "");
        },
        after: |scene, _| assert_eq!(scene.running(0), 1),
        ..PASSES
    },
}
