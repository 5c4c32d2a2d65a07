use serde_json::json;

use super::{FAILS, IS_UNPLACED, PASSES, Situation};
use crate::{Job, Scene, eventually};

fn without_deployment(job: Job) -> Job {
    job.update("max_parallel", 0)
}

/// Its first allocation is healthy until the test writes the file `die`.
fn mortal(scene: &Scene) -> Job {
    let crash =
        format!("{}; echo 'FATAL: password authentication failed' >&2; exit 3", scene.until_file("die"));
    scene.service().script(&format!("[ $NOMAD_ALLOC_INDEX = 0 ] || exec sleep 3600; {crash}"))
}

situations! {
    service_tests;

    a_healthy_service: Situation {
        arrange: |scene| scene.service().count(2).checked("/nonexistent"),
        after: |scene, output| {
            assert_eq!((scene.running(0), scene.deployment(0)["Status"].as_str()), (2, Some("successful")));
            let job = output.subject();
            assert_eq!((&job["version"], &job["changed"], &job["type"]), (&json!(0), &json!(true), &json!("service")));
            assert_eq!(job["deployment_id"], scene.deployment(0)["ID"]);
            assert_eq!(job["groups"], json!([{"name": "web", "desired": 2, "healthy": 2}]));
            assert_eq!([output.check("evaluation"), output.check("canary")], ["passed", "skipped"]);
            assert_eq!(output.stdout, "");
        },
        ..PASSES
    },
    a_rolling_update: Situation {
        arrange: |scene| {
            scene.establish(&scene.service().count(2).update("max_parallel", 2), 2);
            scene.service().count(2).release("2")
        },
        after: |scene, output| {
            assert_eq!((scene.running(0), scene.running(1)), (0, 2));
            output.says("1 of 2 healthy");
        },
        ..PASSES
    },
    an_update_in_place: Situation {
        arrange: |scene| {
            scene.establish(&scene.service(), 1);
            scene.service().count(2)
        },
        after: |scene, _| assert_eq!((scene.running(1), scene.allocations().len()), (2, 2)),
        ..PASSES
    },
    a_service_that_crashes: Situation {
        arrange: |scene| scene.service().crashing(),
        after: |scene, output| {
            assert_eq!(scene.deployment(0)["Status"], "failed");
            let finding = output.finding("task-exited");
            assert_eq!((&finding["group"], &finding["task"], &finding["exit_code"]), (&json!("web"), &json!("app"), &json!(3)));
            output.says("| starting").says("nothing is running; the rollout of v0 has stopped");
        },
        ..FAILS
    },
    a_crash_loop: Situation {
        arrange: |scene| scene.service().crashing().restarts(1).reschedules(20),
        after: |scene, output| {
            assert!(scene.deployment(0)["StatusDescription"].as_str().unwrap().contains("marked as failed"));
            assert_eq!(output.subject()["findings"].as_array().unwrap().len(), 1, "like findings are folded");
            output.says("2 allocations of web[0] failed in a row").says("  warning  web/app ");
        },
        ..FAILS
    },
    one_restart_within_the_policy: Situation {
        arrange: |scene| {
            let once = scene.path("once");
            scene.service().restarts(2).script(&format!("[ -e {once} ] && exec sleep 3600; touch {once}; echo cold cache >&2; exit 7"))
        },
        after: |scene, output| {
            assert_eq!((scene.running(0), &output.finding("task-exited")["severity"]), (1, &json!("warning")));
            output.says("exited with code 7").says("| cold cache");
        },
        ..PASSES
    },
    one_failed_allocation_then_a_good_one: Situation {
        arrange: |scene| {
            let once = scene.path("once");
            scene.service().reschedules(3).script(&format!("[ -e {once} ] && exec sleep 3600; touch {once}; exit 7"))
        },
        after: |scene, _| assert_eq!((scene.running(0), scene.allocations().len()), (1, 2)),
        ..PASSES
    },
    one_bad_group_of_two: Situation {
        arrange: |scene| scene.service().and_group("worker", &scene.service().crashing()),
        after: |scene, output| {
            assert_eq!(scene.deployment(0)["Status"], "failed");
            assert_eq!(output.finding("task-exited")["group"], "worker");
        },
        ..FAILS
    },
    lifecycle_tasks: Situation {
        arrange: |scene| {
            let hook = |hook: &str, sidecar: bool| format!("lifecycle {{\nhook = {hook:?}\nsidecar = {sidecar}\n}}");
            let job = scene.service().task("init", "true", &hook("prestart", false));
            job.task("proxy", "exec sleep 3600", &hook("prestart", true)).task("tidy", "true", &hook("poststop", false))
        },
        after: |scene, output| assert_eq!((scene.running(0), &output.subject()["findings"]), (1, &json!([]))),
        ..PASSES
    },
    a_count_of_zero: Situation {
        arrange: |scene| {
            scene.establish(&scene.service(), 1);
            scene.service().count(0)
        },
        after: |scene, output| {
            assert_eq!(scene.allocations()[0]["ClientStatus"], "complete");
            output.says("nothing runs").finds("scale-down");
        },
        ..PASSES
    },
    a_service_with_no_deployment: Situation {
        arrange: |scene| without_deployment(scene.service().count(2).checked("/nonexistent")),
        after: |scene, output| {
            assert_eq!((scene.running(0), scene.deployment(0).is_null()), (2, true));
            assert_eq!((output.check("canary"), output.subject()["deployment_id"].is_null()), ("skipped", true));
        },
        ..PASSES
    },
    no_deployment_and_a_crash_after_starting: Situation {
        arrange: |scene| without_deployment(mortal(scene)).update("min_healthy_time", "60s"),
        meanwhile: |scene| {
            scene.until_running(0, 1);
            scene.write("die", "");
        },
        after: |scene, _| assert_eq!(scene.running(0), 0),
        ..FAILS
    },
    no_deployment_and_a_failing_check: Situation {
        cause: &["the database is away", "connection refused"],
        arrange: |scene| without_deployment(scene.service().failing_its_check()).update("healthy_deadline", "15s"),
        after: |scene, output| assert_eq!((scene.running(0), &output.finding("check-failing")["severity"]), (1, &json!("error"))),
        ..FAILS
    },
    no_deployment_and_a_check_that_is_green_now_and_then: Situation {
        cause: &["the database is away", "connection refused"],
        arrange: |scene| {
            let job = scene.service().checked(&scene.path("sick")).update("min_healthy_time", "12s").update("healthy_deadline", "30s");
            without_deployment(job).task("flap", &format!("while :; do touch {0}; sleep 7; rm {0}; sleep 3; done", scene.path("sick")), "")
        },
        after: |_, output| _ = output.finds("check-failing"),
        ..FAILS
    },
    an_unchanged_service_in_a_slow_crash_loop: Situation {
        arrange: |scene| {
            let script = format!("{}; sleep 4; echo password authentication failed >&2; exit 3", scene.until_file("die"));
            let job = scene.service().script(&script).restarts(3).update("min_healthy_time", "3s");
            scene.establish(&job, 1);
            scene.write("die", "");
            eventually("a crash", || scene.allocations()[0]["TaskStates"]["app"]["Restarts"] != 0);
            job
        },
        after: |scene, _| assert_eq!(scene.running(0), 0),
        ..FAILS
    },
    a_scale_up_past_an_allocation_that_had_died: Situation {
        arrange: |scene| {
            scene.establish(&mortal(scene), 1);
            scene.write("die", "");
            eventually("the crash", || scene.running(0) == 0);
            mortal(scene).count(2)
        },
        after: |scene, _| assert!(scene.running(1) < 2),
        ..FAILS
    },
    an_unchanged_healthy_service: Situation {
        arrange: |scene| {
            scene.establish(&scene.service(), 1);
            scene.service()
        },
        after: |scene, output| assert_eq!((scene.version(), &output.subject()["changed"]), (0, &json!(false))),
        ..PASSES
    },
    an_unchanged_service_that_has_since_crashed: Situation {
        arrange: |scene| {
            scene.establish(&mortal(scene), 1);
            scene.write("die", "");
            eventually("the crash", || scene.running(0) == 0);
            mortal(scene)
        },
        after: |scene, _| assert_eq!((scene.version(), scene.live().len()), (1, 0)),
        ..FAILS
    },
    an_unchanged_service_whose_check_has_since_failed: Situation {
        cause: &["the database is away"],
        arrange: |scene| {
            let job = scene.service().checked(&scene.path("sick")).update("healthy_deadline", "25s");
            scene.establish(&job, 1);
            scene.write("sick", "");
            let checks = format!("/v1/client/allocation/{}/checks", scene.live()[0]["ID"].as_str().unwrap());
            eventually("the check to fail", || scene.api.get(&checks).to_string().contains("failure"));
            job
        },
        after: |scene, _| assert_eq!(scene.deployment(0)["Status"], "successful"),
        ..FAILS
    },
    an_unchanged_service_whose_rollout_had_failed: Situation {
        arrange: |scene| {
            scene.register(&scene.service().crashing());
            eventually("the rollout to fail", || scene.deployment(0)["Status"] == "failed");
            scene.service().crashing()
        },
        after: |scene, output| assert_eq!((scene.version(), output.finds("retried").code), (1, Some(1))),
        ..FAILS
    },
    a_job_that_was_purged_after_failing: Situation {
        arrange: |scene| {
            scene.register(&scene.service().crashing());
            eventually("the rollout to fail", || scene.deployment(0)["Status"] == "failed");
            scene.purge();
            scene.service()
        },
        after: |scene, output| assert_eq!((scene.running(0), &output.subject()["findings"]), (1, &json!([]))),
        ..PASSES
    },
    canaries_that_need_a_promotion: Situation {
        arrange: |scene| {
            scene.establish(&scene.service(), 1);
            scene.service().release("2").update("canary", 1)
        },
        after: |scene, output| {
            let group = &scene.deployment(1)["TaskGroups"]["web"];
            assert_eq!((&group["HealthyAllocs"], &group["Promoted"], scene.running(0)), (&json!(1), &json!(false), 1));
            assert_eq!((output.result["outcome"].as_str(), output.check("canary")), (Some("awaiting_promotion"), "passed"));
            output.says(&format!("nomad-gate promote {} --job-version 1", scene.id));
        },
        ..PASSES
    },
    canaries_that_promote_themselves: Situation {
        arrange: |scene| {
            scene.establish(&scene.service(), 1);
            scene.service().release("2").update("canary", 1).update("auto_promote", true)
        },
        after: |scene, output| assert_eq!((&scene.deployment(1)["Status"], &output.result["outcome"]), (&json!("successful"), &json!("passed"))),
        ..PASSES
    },
    canaries_on_a_first_deploy: Situation {
        arrange: |scene| scene.service().update("canary", 1),
        after: |_, output| assert_eq!((output.result["outcome"].as_str(), output.check("canary")), (Some("passed"), "skipped")),
        ..PASSES
    },
    a_canary_that_crashes: Situation {
        arrange: |scene| {
            scene.establish(&scene.service(), 1);
            scene.service().crashing().update("canary", 1)
        },
        after: |scene, output| {
            assert_eq!((scene.running(2), &scene.deployment(1)["Status"], output.check("canary")), (1, &json!("failed"), "failed"));
        },
        ..FAILS
    },
    a_bad_update_that_reverts_itself: Situation {
        arrange: |scene| {
            scene.establish(&scene.service().update("auto_revert", true), 1);
            scene.service().crashing().update("auto_revert", true)
        },
        after: |scene, output| {
            assert_eq!((scene.running(2), &scene.deployment(2)["Status"], output.check("rollback")), (1, &json!("successful"), "passed"));
            let fields = ["by", "to_version", "as_version", "outcome", "groups"].map(|field| &output.subject()["rollback"][field]);
            assert_eq!(json!(fields), json!(["auto_revert", 0, 2, "passed", [{"name": "web", "desired": 1, "healthy": 1}]]));
            output.says("reverted to v0 (as v2), 1 of 1 healthy");
        },
        ..FAILS
    },
    a_service_too_big_for_any_node: Situation {
        cause: &["memory"],
        arrange: |scene| scene.service().too_big(),
        after: |scene, output| {
            assert_eq!(scene.deployment(0)["Status"], "running", "unplaced writes nothing more");
            output.finds("resources-exhausted").says("the rollout of v0 goes on");
        },
        ..IS_UNPLACED
    },
    a_rollout_that_nomad_fails_for_lack_of_room: Situation {
        cause: &["distinct_hosts"],
        flags: &[],
        arrange: |scene| {
            let job = scene.service().count(3).in_group("constraint {\ndistinct_hosts = true\n}");
            job.update("healthy_deadline", "24s").update("progress_deadline", "25s")
        },
        after: |scene, _| assert_eq!((scene.running(0), &scene.deployment(0)["Status"]), (2, &json!("failed"))),
        ..IS_UNPLACED
    },
    capacity_that_arrives_late: Situation {
        arrange: |scene| scene.service().constraint(&format!("${{meta.{}}}", scene.id), "here"),
        meanwhile: |scene| {
            let evaluations = format!("/v1/job/{}/evaluations", scene.id);
            eventually("a blocked evaluation", || scene.api.list(&evaluations).iter().any(|one| one["Status"] == "blocked"));
            scene.cluster.set_node_meta("node2", &scene.id, "here");
        },
        after: |scene, _| assert_eq!(scene.running_on("node2"), 1),
        ..PASSES
    },
}
