//! Docker tasks. These need the namespaces of `scripts/test-containers`.

use super::{CRASH, FAILS, Ground, PASSES, Situation};
use crate::{Image, Job, Scene, Stack};

/// Pushes the image under the job's own name, and gives a service that runs its entrypoint.
fn running(scene: &Scene, image: &Image) -> Job {
    let (registry, name) = (&Stack::shared().registry, format!("{}:stable", scene.id));
    registry.push(&name, image);
    scene.service().image(&registry.name(&name)).script("").in_task("kill_timeout = \"1s\"")
}

fn shell(script: &str) -> Image {
    Image::busybox().entrypoint(&["/bin/sh", "-c", script])
}

situations! {
    docker_tests;

    a_docker_service: Situation {
        ground: Ground::Docker,
        arrange: |scene| running(scene, &shell("exec sleep 3600")),
        after: |scene, _| assert_eq!(scene.running(0), 1),
        ..PASSES
    },
    an_image_tag_that_does_not_exist: Situation {
        ground: Ground::Docker,
        cause: &["manifest unknown"],
        arrange: |scene| scene.service().image(&Stack::shared().registry.name("busybox:typo")),
        after: |_, output| drop(output.finds("driver-failure")),
        ..FAILS
    },
    a_mistyped_tag_for_a_running_service: Situation {
        truth: 5,
        ground: Ground::Docker,
        cause: &["no such tag", "manifest unknown"],
        arrange: |scene| {
            let job = running(scene, &shell("exec sleep 3600"));
            scene.establish(&job, 1);
            job.image(&Stack::shared().registry.name(&format!("{}:typo", scene.id)))
        },
        after: |scene, _| assert_eq!((scene.version(), scene.running(0)), (0, 1)),
        ..FAILS
    },
    a_private_image_with_no_login: Situation {
        ground: Ground::Docker,
        cause: &["no basic auth credentials"],
        arrange: |scene| scene.service().image(&Stack::shared().private_registry.name("busybox:1")),
        after: |_, output| drop(output.finds("driver-failure")),
        ..FAILS
    },
    an_image_without_its_entrypoint: Situation {
        ground: Ground::Docker,
        cause: &["/start.sh"],
        arrange: |scene| running(scene, &Image::busybox().entrypoint(&["/start.sh"])),
        after: |_, output| drop(output.finds("driver-failure")),
        ..FAILS
    },
    a_container_that_runs_out_of_memory: Situation {
        ground: Ground::Docker,
        cause: &["raise resources.memory", "OOM"],
        arrange: |scene| {
            let job = running(scene, &shell("sleep 1; exec tail /dev/zero"));
            job.memory(24).restarts(2).update("min_healthy_time", "60s")
        },
        after: |scene, _| assert_eq!(scene.deployment(0)["Status"], "failed"),
        ..FAILS
    },
    a_broken_image_pushed_to_the_same_tag: Situation {
        ground: Ground::Docker,
        arrange: |scene| {
            scene.establish(&running(scene, &shell("exec sleep 3600")).update("min_healthy_time", "5s"), 1);
            running(scene, &shell(&format!("sleep 2; echo {CRASH} >&2; sleep 1; exit 3"))).update("min_healthy_time", "5s")
        },
        after: |scene, _| assert_eq!(scene.deployment(1)["Status"], "failed"),
        ..FAILS
    },
}
