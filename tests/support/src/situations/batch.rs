use serde_json::json;

use super::{FAILS, IS_UNPLACED, PASSES, Situation};
use crate::{Job, Scene, eventually};

fn run_to_its_end(scene: &Scene, job: Job) -> Job {
    scene.register(&job);
    eventually("the first run to end", || scene.job()["Status"] == "dead");
    job
}

situations! {
    batch_tests;

    a_batch_job: Situation {
        arrange: |scene| scene.batch().count(2).script(&format!("sleep 1; touch {}-$NOMAD_ALLOC_INDEX", scene.path("done"))),
        after: |scene, output| {
            assert!(scene.has("done-0") && scene.has("done-1"));
            assert_eq!((output.check("canary"), output.check("completion"), &output.subject()["task_exit_code"]), ("skipped", "passed", &json!(0)));
            output.never_says("did not run again");
        },
        ..PASSES
    },
    a_batch_job_that_crashes: Situation {
        arrange: |scene| scene.batch().crashing(),
        after: |scene, output| assert_eq!((&scene.job()["Status"], &output.subject()["task_exit_code"]), (&json!("dead"), &json!(3))),
        ..FAILS
    },
    a_batch_job_that_works_on_its_third_try: Situation {
        arrange: |scene| scene.batch().reschedules(2).script(&format!("echo >> {0}; [ $(wc -l < {0}) = 3 ]", scene.path("tries"))),
        after: |scene, output| assert_eq!((scene.allocations().len(), &output.finding("task-exited")["severity"]), (3, &json!("warning"))),
        ..PASSES
    },
    a_batch_job_that_uses_up_its_retries: Situation {
        arrange: |scene| scene.batch().crashing().reschedules(2),
        after: |scene, _| assert_eq!(scene.allocations().len(), 3),
        ..FAILS
    },
    one_of_three_batch_allocations_fails: Situation {
        arrange: |scene| scene.batch().count(3).script("[ $NOMAD_ALLOC_INDEX != 1 ] || { echo password authentication failed >&2; exit 3; }"),
        after: |_, output| _ = output.says("web[1] failed"),
        ..FAILS
    },
    a_batch_job_with_a_sidecar: Situation {
        arrange: |scene| scene.batch().task("proxy", "exec sleep 3600", "lifecycle {\nhook = \"prestart\"\nsidecar = true\n}"),
        after: |_, output| assert_eq!((&output.subject()["findings"], &output.subject()["task_exit_code"]), (&json!([]), &json!(0))),
        ..PASSES
    },
    a_batch_job_whose_poststop_task_fails: Situation {
        arrange: |scene| scene.batch().task("upload", "echo password authentication failed >&2; exit 3", "lifecycle {\nhook = \"poststop\"\n}"),
        after: |_, output| assert_eq!(output.finding("task-exited")["task"], "upload"),
        ..FAILS
    },
    a_batch_job_too_big_for_any_node: Situation {
        cause: &["memory"],
        arrange: |scene| scene.batch().too_big(),
        after: |scene, output| assert_eq!((&scene.job()["Stop"], output.finds("withdrawn").code), (&true.into(), Some(2))),
        ..IS_UNPLACED
    },
    an_unchanged_batch_job_that_had_succeeded: Situation {
        arrange: |scene| run_to_its_end(scene, scene.batch()),
        after: |scene, output| assert_eq!((scene.allocations().len(), output.says("did not run again").says("--rerun").code), (1, Some(0))),
        ..PASSES
    },
    an_unchanged_batch_job_that_had_failed: Situation {
        arrange: |scene| run_to_its_end(scene, scene.batch().crashing()),
        after: |scene, output| assert_eq!((scene.allocations().len(), output.finds("retried").code), (2, Some(1))),
        ..FAILS
    },
    a_mended_batch_job: Situation {
        arrange: |scene| {
            run_to_its_end(scene, scene.batch().crashing());
            scene.batch()
        },
        after: |scene, output| assert_eq!((scene.allocations().len(), &output.subject()["findings"]), (2, &json!([]))),
        ..PASSES
    },
    a_periodic_job: Situation {
        arrange: |scene| scene.batch().crashing().in_job("periodic {\ncron = \"0 0 29 2 *\"\n}"),
        after: |scene, output| {
            assert_eq!((scene.allocations().len(), output.check("evaluation"), output.check("canary")), (0, "skipped", "skipped"));
            output.says("nothing ran").says("-02-29T00:00:00Z");
        },
        ..PASSES
    },
    a_parameterized_job: Situation {
        arrange: |scene| scene.batch().crashing().in_job("parameterized {}"),
        after: |scene, output| assert_eq!((scene.allocations().len(), output.says("when it is dispatched").check("evaluation")), (0, "skipped")),
        ..PASSES
    },
}
