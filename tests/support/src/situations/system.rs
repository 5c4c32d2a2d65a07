use serde_json::json;

use super::{FAILS, Ground, IS_UNPLACED, PASSES, Situation};
use crate::{Job, Scene, eventually, nomad_is_at_least};

const ON_NODE2: &str = "[ ${node.unique.name} = node2 ]";

fn crashed_on_node2(scene: &Scene) -> Job {
    let crash = format!("{}; echo password authentication failed >&2; exit 3", scene.until_file("die"));
    let job = scene.system().script(&format!("{ON_NODE2} || exec sleep 3600; {crash}"));
    scene.deploy(&job).run().exits(0);
    scene.write("die", "");
    eventually("the crash", || scene.running_on("node2") == 0);
    job
}

situations! {
    system_tests;

    a_healthy_system_job: Situation {
        arrange: |scene| scene.system().checked("/nonexistent"),
        after: |scene, output| {
            assert_eq!((scene.running_on("node1"), scene.running_on("node2"), output.check("canary")), (1, 1, "skipped"));
            assert_eq!(output.subject()["groups"], json!([{"name": "web", "desired": 2, "healthy": 2}]));
        },
        ..PASSES
    },
    a_system_job_with_no_update_block: Situation {
        arrange: |scene| scene.system().without_update_block(),
        after: |scene, _| assert_eq!(scene.running(0), 2),
        ..PASSES
    },
    a_system_job_updated_a_node_at_a_time: Situation {
        arrange: |scene| {
            scene.establish(&scene.system(), 2);
            scene.system().release("2").in_job("update {\nmax_parallel = 1\nstagger = \"4s\"\n}")
        },
        after: |scene, _| assert_eq!((scene.running(0), scene.running(1)), (0, 2)),
        ..PASSES
    },
    a_system_job_with_canaries: Situation {
        arrange: |scene| {
            scene.establish(&scene.system(), 2);
            scene.system().release("2").update("canary", 50)
        },
        after: |scene, output| {
            let expected = if nomad_is_at_least(1, 11) { ("awaiting_promotion", "passed", 1) } else { ("passed", "skipped", 2) };
            assert_eq!((output.result["outcome"].as_str().unwrap(), output.check("canary"), scene.running(1)), expected);
        },
        ..PASSES
    },
    an_unchanged_system_job: Situation {
        arrange: |scene| {
            scene.establish(&scene.system(), 2);
            scene.system()
        },
        after: |scene, output| assert_eq!((scene.running(0), &output.subject()["changed"]), (2, &json!(false))),
        ..PASSES
    },
    an_unchanged_system_job_that_has_since_crashed_on_one_node: Situation {
        arrange: crashed_on_node2,
        // The retry replaces the other node's allocation too, and the verdict does not wait for that.
        after: |scene, _| eventually("the good node alone to run it", || (scene.running_on("node1"), scene.running_on("node2")) == (1, 0)),
        ..FAILS
    },
    an_unchanged_system_job_that_crashed_on_a_node_now_out_of_service: Situation {
        ground: Ground::Own,
        arrange: |scene| {
            let job = crashed_on_node2(scene);
            scene.cluster.set_eligible("node2", false);
            job
        },
        after: |_, output| assert_eq!(output.subject()["groups"], json!([{"name": "web", "desired": 1, "healthy": 1}])),
        ..PASSES
    },
    a_system_job_for_some_nodes: Situation {
        arrange: |scene| scene.system().on_node("node1").and_group("other", &scene.system().on_node("node9")),
        after: |scene, output| assert_eq!((scene.running(0), &output.subject()["findings"]), (1, &json!([]))),
        ..PASSES
    },
    a_system_job_that_crashes_on_one_node: Situation {
        arrange: |scene| scene.system().script(&format!("{ON_NODE2} || exec sleep 3600; echo password authentication failed >&2; exit 3")),
        after: |scene, output| assert_eq!((scene.running_on("node2"), &output.finding("task-exited")["node"]), (0, &json!("node2"))),
        ..FAILS
    },
    a_system_job_whose_check_fails: Situation {
        cause: &["the database is away"],
        arrange: |scene| scene.system().failing_its_check().update("healthy_deadline", "15s"),
        after: |_, output| _ = output.finds("check-failing"),
        ..FAILS
    },
    a_system_job_that_no_node_suits: Situation {
        cause: &["plan9"],
        arrange: |scene| scene.system().constraint("${attr.kernel.name}", "plan9"),
        after: |scene, _| assert!(scene.allocations().is_empty()),
        ..IS_UNPLACED
    },
    a_system_job_in_a_datacenter_that_does_not_exist: Situation {
        cause: &["atlantis"],
        arrange: |scene| scene.system().in_job("datacenters = [\"atlantis\"]"),
        after: |scene, output| assert_eq!((scene.allocations().len(), output.finds("no-nodes").code), (0, Some(2))),
        ..IS_UNPLACED
    },
    a_system_job_too_big_for_any_node: Situation {
        cause: &["memory"],
        arrange: |scene| scene.system().too_big(),
        after: |scene, _| assert!(scene.allocations().is_empty()),
        ..IS_UNPLACED
    },
    a_system_job_with_no_room_on_one_node: Situation {
        cause: &["memory"],
        ground: Ground::Own,
        arrange: |scene| {
            let squatter = Job::new(&format!("{}-squatter", scene.id), "service").on_node("node2").memory(5000);
            scene.deploy(&squatter).run().exits(0);
            scene.system().memory(5000)
        },
        after: |scene, _| assert_eq!(scene.allocations().iter().map(|one| &one["NodeName"]).collect::<Vec<_>>(), ["node1"]),
        ..IS_UNPLACED
    },
    a_system_update_with_an_ineligible_node: Situation {
        ground: Ground::Own,
        arrange: |scene| {
            scene.establish(&scene.system(), 2);
            scene.cluster.set_eligible("node2", false);
            scene.system().release("2")
        },
        after: |scene, output| {
            assert_eq!(scene.running(1), 1);
            assert_eq!(output.stderr.contains("an older version still runs"), scene.running(0) == 1);
        },
        ..PASSES
    },
    a_sysbatch_job: Situation {
        arrange: |scene| scene.sysbatch(),
        after: |scene, output| assert_eq!((&scene.job()["Status"], output.says("2 of 2 completed").code), (&json!("dead"), Some(0))),
        ..PASSES
    },
    a_sysbatch_job_that_fails_on_one_node: Situation {
        arrange: |scene| scene.sysbatch().script(&format!("{ON_NODE2} || exit 0; echo password authentication failed >&2; exit 3")),
        after: |_, output| assert_eq!(output.subject()["groups"], json!([{"name": "web", "desired": 2, "healthy": 1}])),
        ..FAILS
    },
    a_sysbatch_job_that_no_node_suits: Situation {
        cause: &["plan9"],
        arrange: |scene| scene.sysbatch().constraint("${attr.kernel.name}", "plan9"),
        after: |scene, _| assert!(scene.allocations().is_empty()),
        ..IS_UNPLACED
    },
}
