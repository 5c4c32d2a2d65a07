//! Services whose checks are in Consul, where Nomad's API does not show them.

use super::{FAILS, Ground, PASSES, Situation};
use crate::{ConsulCluster, Job, Scene};

const CHECK: &[&str] = &["fails its check ready"];

fn checked(scene: &Scene) -> Job {
    scene.service().checked_in_consul(&scene.path("sick"))
}

situations! {
    consul_tests;

    a_service_with_a_consul_check: Situation {
        ground: Ground::Consul,
        arrange: checked,
        after: |_, output| assert_eq!(output.subject()["basis"], "checks"),
        ..PASSES
    },
    a_consul_check_that_fails: Situation {
        ground: Ground::Consul,
        cause: CHECK,
        arrange: |scene| {
            scene.write("sick", "");
            checked(scene).update("healthy_deadline", "15s")
        },
        after: |scene, _| assert_eq!(scene.deployment(0)["Status"], "failed"),
        ..FAILS
    },
    no_deployment_and_a_failing_consul_check: Situation {
        ground: Ground::Consul,
        cause: CHECK,
        arrange: |scene| {
            scene.write("sick", "");
            checked(scene).update("max_parallel", 0).update("healthy_deadline", "15s")
        },
        after: |scene, _| assert_eq!(scene.running(0), 1),
        ..FAILS
    },
    an_unchanged_service_whose_consul_check_has_since_failed: Situation {
        ground: Ground::Consul,
        cause: CHECK,
        arrange: |scene| {
            let job = checked(scene).update("healthy_deadline", "25s");
            scene.establish(&job, 1);
            scene.write("sick", "");
            ConsulCluster::shared().consul.until_all_are(&scene.id, "critical");
            job
        },
        after: |scene, _| assert_eq!(scene.deployment(0)["Status"], "successful"),
        ..FAILS
    },
}
