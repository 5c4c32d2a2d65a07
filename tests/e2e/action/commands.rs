//! The commands through the action, and the outputs that they set.

use std::collections::BTreeMap;

use rustix::process::Signal;

use super::{BINARY, Inputs, METADATA, declared, outputs, run, with_binary};
use crate::support::{ConsulCluster, Job, Running, Scene};

/// Runs a step that has to end with this exit code, and returns its outputs.
#[track_caller]
fn ends(scene: &Scene, code: i32, inputs: Inputs) -> BTreeMap<String, String> {
    run(with_binary(scene, BINARY, inputs)).exits(code);
    outputs(scene)
}

#[test]
fn a_good_job_and_a_broken_one_both_set_the_outputs() {
    let scene = Scene::shared();
    let variable = "variable \"release\" {}\n";
    let job = scene.service().in_task("env {\n RELEASE = var.release\n}");
    scene.write("jobs/my job.hcl", format!("{variable}{}", job.hcl()));
    let inputs = [
        ("working-directory", "jobs"),
        ("jobspec", "my job.hcl\n"),
        ("var", "release=$(touch pwned) `touch pwned`; \"'\n"),
        ("rollback", "false"),
        ("junit", "report.xml"),
    ];
    run(with_binary(&scene, BINARY, &inputs)).exits(0);
    let release = scene.job()["TaskGroups"][0]["Tasks"][0]["Env"]["RELEASE"].clone();
    assert_eq!(release, "$(touch pwned) `touch pwned`; \"'");
    assert!(scene.has("jobs/report.xml") && !scene.has("pwned") && !scene.has("jobs/pwned"));
    let passed = outputs(&scene);
    assert_eq!([&passed["outcome"], &passed["job-id"], &passed["changed"]], ["passed", &scene.id, "true"]);
    assert_eq!(scene.deployment(0)["ID"], passed["deployment-id"]);
    for name in declared("outputs") {
        assert!(passed.contains_key(name) && METADATA.contains(&format!("steps.gate.outputs.{name} ")));
    }

    scene.write("jobs/my job.hcl", format!("{variable}{}", job.crashing().hcl()));
    let output = run(with_binary(&scene, BINARY, &inputs)).exits(1);
    assert!(output.stdout.contains("::error file=jobs/my job.hcl,line="), "{output}");
    assert_eq!([&outputs(&scene)["outcome"], &outputs(&scene)["job-version"]], ["failed", "1"]);
}

#[test]
fn cancelling_the_step_reaches_the_binary() {
    let scene = Scene::shared();
    let jobspec = scene.jobspec(&scene.batch().script("exec sleep 3600"));
    let running = Running::start(&mut with_binary(&scene, BINARY, &[("jobspec", &jobspec)]), Vec::new());
    scene.until_running(0, 1);
    running.signal(Signal::INT);
    running.finish().exits(130);
    assert_eq!(outputs(&scene)["outcome"], "interrupted");
}

#[test]
fn a_plans_index_guards_a_deploy_and_a_failure_says_that_it_was_rolled_back() {
    let scene = Scene::shared();
    let good = scene.write("good.hcl", scene.service().hcl());
    let bad = scene.write("bad.hcl", scene.service().crashing().hcl());
    let planned = ends(&scene, 1, &[("command", "plan"), ("jobspec", &good), ("fail-on-changes", "true")]);
    assert_eq!([&planned["check-index"], &planned["url"]], ["0", ""]);
    let passed = ends(&scene, 0, &[("jobspec", &good), ("check-index", "0")]);
    assert_eq!(passed["url"], format!("{}/ui/jobs/{}@default", scene.api.address, scene.id));
    assert_eq!([&passed["rolled-back"], &passed["check-index"]], ["false", ""]);
    assert_eq!(ends(&scene, 4, &[("jobspec", &bad), ("check-index", "0")])["outcome"], "superseded");

    let index = &ends(&scene, 0, &[("command", "plan"), ("jobspec", &bad)])["check-index"];
    let inputs =
        [("jobspec", &*bad), ("check-index", index), ("rollback", "true"), ("rollback-timeout", "3m")];
    let failed = ends(&scene, 1, &inputs);
    assert_eq!(failed["rolled-back"], "true");
    assert!(failed["message"].contains("exited with code 3"), "{failed:?}");
}

#[test]
fn a_job_is_rolled_back_restarted_and_stopped() {
    let scene = Scene::shared();
    for release in ["a", "b"] {
        ends(&scene, 0, &[("jobspec", &scene.jobspec(&scene.service().release(release)))]);
    }
    let job = ("job", scene.id.as_str());
    let rollback = |dry_run| ends(&scene, 0, &[("command", "rollback"), job, ("dry-run", dry_run)]);
    for (dry_run, went_back, version) in [("true", "false", 1), ("false", "true", 2), ("false", "false", 2)] {
        assert_eq!(rollback(dry_run)["rolled-back"], went_back);
        assert_eq!(scene.version(), version);
    }
    assert_eq!(ends(&scene, 0, &[("command", "restart"), job])["job-version"], "3");
    for changed in ["true", "false"] {
        let stopped = ends(&scene, 0, &[("command", "stop"), job, ("purge", "true"), ("if-exists", "true")]);
        assert_eq!(stopped["changed"], changed);
        assert!(scene.job().is_null());
    }
}

#[test]
fn a_folder_is_planned_applied_promoted_and_undone() {
    let scene = Scene::shared();
    let service = scene.service().update("canary", 1);
    scene.establish(&service, 1);
    scene.write("jobs/api.nomad.hcl", service.release("b").hcl());
    scene.write("jobs/migrate.nomad.hcl", Job::new(&format!("{}-migrate", scene.id), "batch").hcl());
    ends(&scene, 0, &[("command", "plan"), ("jobspec", "jobs/"), ("result", "plan.json")]);
    let inputs = [
        ("jobspec", "jobs/"),
        ("plan", "plan.json"),
        ("first", "jobs/migrate.nomad.hcl"),
        ("parallel", "true"),
        ("retry-failed", "true"),
        ("rollback", "true"),
        ("verify", "echo $NOMAD_GATE_JOB >>verified"),
        ("verify-job", &scene.id),
        ("result", "held.json"),
    ];
    let held = ends(&scene, 0, &inputs);
    assert_eq!(
        [&held["outcome"], &held["message"]],
        ["awaiting_promotion", "1 awaiting promotion, 1 changed"]
    );
    assert_eq!(scene.read("verified").trim(), scene.id);
    assert_eq!(ends(&scene, 0, &[("command", "promote"), ("from", "held.json")])["changed"], "true");
    assert_eq!(ends(&scene, 0, &[("command", "rollback"), ("from", "held.json")])["rolled-back"], "true");
    assert_eq!(scene.running(2), 1);
}

#[test]
fn consuls_inputs_let_it_judge_consul_checks() {
    let cluster = ConsulCluster::shared();
    let scene = Scene::on(&cluster.nomad);
    let jobspec = scene.jobspec(&scene.service().checked_in_consul("/nonexistent"));
    let [(_, address), (_, token)] = cluster.consul.environment();
    let required = [("jobspec", jobspec.as_str()), ("checks", "required")];
    ends(&scene, 5, &required);
    let consul = [("consul-address", address.as_str()), ("consul-token", &token)];
    let mut step = with_binary(&scene, BINARY, &[required, consul].concat());
    step.env("CONSUL_HTTP_TOKEN_FILE", scene.write("token", "for-another-tool"));
    run(step).exits(0).never_says(&token);
}
