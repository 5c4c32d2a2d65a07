//! One situation for each cause that a finding can name.

use super::{FAILS, Ground, IS_UNPLACED, Situation};
use crate::{Job, Scene, eventually};

/// Long enough for a task to start on a busy machine, and no longer.
fn hurried(job: Job) -> Job {
    job.update("healthy_deadline", "15s")
}

fn line_of(scene: &Scene, text: &str) -> usize {
    scene.read(&format!("{}.nomad.hcl", scene.id)).lines().position(|line| line.contains(text)).unwrap() + 1
}

fn has_failed_deployment(scene: &Scene) -> bool {
    scene.deployment(0)["Status"] == "failed"
}

situations! {
    cause_tests;

    a_missing_binary: Situation {
        cause: &["/no/such/binary"],
        arrange: |scene| scene.service().in_group("task \"other\" {\ndriver = \"raw_exec\"\nconfig {\ncommand = \"/no/such/binary\"\n}\n}"),
        after: |scene, output| {
            assert!(has_failed_deployment(scene));
            assert_eq!(output.finding("driver-failure")["line"], line_of(scene, "task \"other\""));
            output.never_says("task-exited");
        },
        ..FAILS
    },
    a_task_that_kills_its_siblings: Situation {
        arrange: |scene| {
            let job = scene.service().script(&format!("touch {}; exec sleep 3600", scene.path("up")));
            let job = job.task("proxy", "exec sleep 3600", "lifecycle {\nhook = \"prestart\"\nsidecar = true\n}");
            job.task("culprit", &format!("{}; echo password authentication failed >&2; exit 3", scene.until_file("up")), "").update("min_healthy_time", "60s")
        },
        after: |_, output| {
            assert_eq!(output.subject()["findings"].as_array().unwrap().len(), 1, "{output}");
            assert_eq!(output.finding("task-exited")["task"], "culprit");
        },
        ..FAILS
    },
    a_service_task_that_exits_zero: Situation {
        cause: &["code 0"],
        arrange: |scene| scene.service().script("true"),
        after: |_, output| _ = output.says("belongs in a batch job"),
        ..FAILS
    },
    a_task_that_is_killed: Situation {
        cause: &["signal 9", "out of memory"],
        arrange: |scene| scene.service().script("kill -9 $$"),
        after: |scene, _| assert!(has_failed_deployment(scene)),
        ..FAILS
    },
    an_artifact_that_cannot_be_fetched: Situation {
        cause: &["nothing.tgz"],
        arrange: |scene| scene.service().in_task(&format!("artifact {{\nsource = \"{}/v1/nothing.tgz\"\n}}", scene.api.address)),
        after: |scene, output| assert_eq!(output.finding("artifact-failed")["line"], line_of(scene, "artifact {")),
        ..FAILS
    },
    a_template_that_waits_for_ever: Situation {
        truth: 5,
        cause: &["Missing: nomad.var", "would wait for the Nomad variable"],
        arrange: |scene| {
            let template = format!("template {{\ndestination = \"local/x\"\ndata = \"{{{{ with nomadVar \\\"nomad/jobs/{}\\\" }}}}{{{{ .x }}}}{{{{ end }}}}\"\n}}", scene.id);
            hurried(scene.service()).in_task(&template)
        },
        after: |scene, output| assert!(scene.job().is_null() && output.finding("variable-missing")["severity"] == "error"),
        ..FAILS
    },
    a_check_that_fails: Situation {
        cause: &["the database is away"],
        arrange: |scene| hurried(scene.service()).failing_its_check(),
        after: |scene, output| {
            assert!(has_failed_deployment(scene));
            assert_eq!(output.finding("check-failing")["line"], line_of(scene, "check {"));
            output.says("HTTP 503").never_says("Task not running");
        },
        ..FAILS
    },
    a_task_too_slow_to_start: Situation {
        cause: &["healthy_deadline"],
        arrange: |scene| scene.service().task("init", "sleep 3600", "lifecycle {\nhook = \"prestart\"\n}").update("healthy_deadline", "4s"),
        after: |scene, output| assert!(has_failed_deployment(scene) && output.finding("deadline-missed")["severity"] == "error"),
        ..FAILS
    },
    a_node_lost_under_a_batch_job: Situation {
        truth: 2,
        cause: &["lost"],
        flags: &["--placement-timeout", "2s"],
        ground: Ground::Own,
        arrange: |scene| scene.batch().script("sleep 3600").on_node("node1"),
        meanwhile: |scene| {
            scene.until_running(0, 1);
            scene.cluster.kill_agent("node1");
            eventually("the allocation to be lost", || scene.allocations()[0]["ClientStatus"] == "lost");
        },
        after: |_, output| assert_eq!(output.finding("node-lost")["node"], "node1"),
    },
    a_constraint_that_no_node_meets: Situation {
        cause: &["${attr.kernel.name} = plan9"],
        arrange: |scene| scene.service().constraint("${attr.kernel.name}", "plan9"),
        after: |scene, output| assert_eq!(output.finding("constraint-unmet")["line"], line_of(scene, "constraint {")),
        ..IS_UNPLACED
    },
    a_driver_that_no_node_has: Situation {
        cause: &["missing"],
        arrange: |scene| scene.service().in_group("task \"other\" {\ndriver = \"docker\"\nconfig {\nimage = \"127.0.0.1:1/app\"\n}\n}"),
        after: |_, output| _ = output.finds("driver-missing"),
        ..IS_UNPLACED
    },
    a_datacenter_that_does_not_exist: Situation {
        cause: &["atlantis", "No nodes were eligible"],
        arrange: |scene| scene.service().in_job("datacenters = [\"atlantis\"]"),
        after: |scene, output| assert_eq!(output.finding("no-nodes")["line"], line_of(scene, "datacenters")),
        ..IS_UNPLACED
    },
    a_static_port_that_is_taken: Situation {
        cause: &["port collision"],
        arrange: |scene| scene.service().count(7).in_group(&format!("network {{\nport \"http\" {{\nstatic = {}\n}}\n}}", fastrand::u16(2000..9000))),
        after: |scene, output| assert!((2..7).contains(&scene.allocations().len()), "{}", output.finds("port-collision")),
        ..IS_UNPLACED
    },
}
