//! Jobs of several groups, or with tasks beside the main one.

use super::{CRASH, FAILS, IS_UNPLACED, PASSES, Situation};
use crate::{Job, Scene, eventually};

fn with_seed(scene: &Scene, script: &str) -> Job {
    scene.service().task("seed", script, "lifecycle {\nhook = \"poststart\"\n}")
}

situations! {
    group_tests;

    a_poststart_task_that_fails_late: Situation {
        arrange: |scene| with_seed(scene, &format!("sleep 8; echo {CRASH} >&2; exit 3")),
        after: |_, output| assert_eq!(output.finding("task-exited")["task"], "seed"),
        ..FAILS
    },
    a_poststart_task_that_never_ends: Situation {
        arrange: |scene| with_seed(scene, "exec sleep 3600").update("healthy_deadline", "20s"),
        after: |_, output| drop(output.says("seed")),
        ..PASSES
    },
    a_dead_group_beside_a_canary: Situation {
        arrange: |scene| {
            let work = scene.service().script(&format!("{}; echo {CRASH} >&2; exit 3", scene.until_file("die")));
            let job = |name| scene.service().release(name).update("canary", 1).and_group("work", &work);
            scene.establish(&job("a"), 2);
            scene.write("die", "");
            eventually("the crash", || scene.live().len() == 1);
            job("b")
        },
        after: |_, output| assert_eq!(output.finding("task-exited")["group"], "work"),
        ..FAILS
    },
    a_system_group_whose_driver_no_node_has: Situation {
        cause: &["driver"],
        arrange: |scene| scene.system().and_group("agent", &scene.system().image("127.0.0.1:1/agent:1")),
        after: |_, output| assert_eq!(output.finding("driver-missing")["group"], "agent"),
        ..IS_UNPLACED
    },
}
