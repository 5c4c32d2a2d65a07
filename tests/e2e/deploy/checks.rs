//! Nomad's own checks. One that cannot be read is not one that passes.

use crate::helpers::{Fault, checked, on_checks, through, until_failing};
use crate::support::{Action, Job, Scene, eventually};

#[test]
fn only_a_mark_from_this_run_stands_in_for_a_reading() {
    let scene = Scene::shared();
    let fault = on_checks(&scene, 502, "");
    let deploy = || through(fault.set(true), scene.deploy(&checked(&scene)));
    let first = deploy().run().exits(0).says("rests on Nomad's healthy mark");
    assert_eq!(first.subject()["basis"], "checks");

    let node = scene.live()[0]["NodeName"].as_str().unwrap().to_owned();
    let unchanged = deploy().run().exits(6).finds("checks-unreadable");
    assert!(unchanged.subject()["basis"].is_null());
    unchanged.says(&format!("on {node} could not be read")).says("HTTP 502").says("--checks optional");

    let optional = deploy().args(&["--checks", "optional"]).run().exits(0).says("health checks not read");
    assert_eq!(optional.finding("not-everything-judged")["severity"], "warning");
    assert_eq!(optional.subject()["basis"], "running");
}

#[test]
fn a_proxy_that_forbids_the_path_passes_only_with_checks_optional() {
    let scene = Scene::shared();
    let job = checked(&scene).update("max_parallel", 0);
    for (status, body) in [(403, "<html>Forbidden</html>"), (404, "no route")] {
        let fault = on_checks(&scene, status, body);
        let deploy = || through(fault.set(true), scene.deploy(&job));
        deploy().args(&["--soak", "1s", "--checks", "optional"]).run().exits(0).says("were not judged");
        deploy().args(&["--soak", "1s"]).run().exits(6).finds("checks-unreadable");
    }
    // A mark made during the next run would stand in for a reading.
    eventually("Nomad's mark", || scene.live()[0]["DeploymentStatus"]["Healthy"] == true);
    for said in ["No path to node", "rpc error: Unknown node 0a1b2c3d"] {
        let nomads_own = on_checks(&scene, 404, said);
        through(nomads_own.set(true), scene.deploy(&job)).run().exits(6).says(said).never_says("let GET");
    }
}

#[test]
fn required_accepts_no_mark_for_a_reading() {
    let scene = Scene::shared();
    let deploy = || scene.deploy(&checked(&scene)).args(&["--checks", "required"]);
    through(on_checks(&scene, 502, "").set(true), deploy()).run().exits(6).finds("checks-unreadable");
    assert_eq!(deploy().run().exits(0).subject()["basis"], "checks");
}

#[test]
fn required_refuses_a_group_with_no_check_before_any_write() {
    let scene = Scene::shared();
    let first = scene.jobspec(&Job::new(&format!("{}-first", scene.id), "batch"));
    for job in [scene.service(), scene.system(), checked(&scene).update("health_check", "task_states")] {
        let output = scene.gate(&["deploy", &first, &scene.jobspec(&job), "--checks", "required"]).run();
        assert_eq!(output.exits(5).says("web has no check").finding("no-health-check")["line"], 3);
        assert!(scene.api.list(&format!("/v1/jobs?prefix={}", scene.id)).is_empty());
    }
    scene.register(&scene.service());
    scene.gate(&["wait", &scene.id, "--checks", "required"]).run().exits(5).finds("no-health-check");
}

#[test]
fn one_unreadable_allocation_hides_no_other() {
    let scene = Scene::shared();
    let job =
        scene.service().checked(&scene.path("sick$NOMAD_ALLOC_INDEX")).count(2).update("max_parallel", 2);
    scene.establish(&job.update("healthy_deadline", "20s"), 2);
    scene.write("sick1", "");
    until_failing(&scene, 1);
    let well = scene.live().into_iter().find(|one| one["Name"].as_str().unwrap().ends_with("[0]")).unwrap();
    let path = format!("{}/checks", well["ID"].as_str().unwrap());
    let fault =
        Fault::new(&scene, Action::Reply(500, String::new()), move |request| request.path().ends_with(&path));
    through(fault.set(true), scene.gate(&["wait", &scene.id])).run().exits(1).says("the database is away");
}

#[test]
fn a_pass_says_what_it_rests_on() {
    let scene = Scene::shared();
    let named = |name: &str, kind| Job::new(&format!("{}-{name}", scene.id), kind);
    let jobs = [
        checked(&scene),
        named("plain", "service"),
        named("mixed", "service").checked("/nonexistent").and_group("worker", &scene.service()),
        named("batch", "batch"),
        named("later", "batch").in_job("parameterized {}"),
    ];
    let paths = jobs.map(|job| scene.jobspec(&job));
    let output =
        scene.gate(&["deploy", "--parallel"]).args(&paths.each_ref().map(String::as_str)).run().exits(0);
    let bases: Vec<_> =
        output.result["jobs"].as_array().unwrap().iter().map(|job| job["basis"].clone()).collect();
    assert_eq!(bases, ["checks", "running", "running", "completed", "registered"]);
    assert_eq!(output.result["jobs"][2]["message"], "2 of 2 healthy (worker: running, no health check)");
    output.says("running, no health check");
}

#[test]
fn a_check_that_answers_is_told_from_one_that_cannot_connect() {
    for (script, hint) in
        [(None, "the task answers, with an error"), (Some("exec sleep 3600"), "the check cannot connect")]
    {
        let scene = Scene::shared();
        let job = scene.service().failing_its_check();
        scene.register(&script.map_or(job.clone(), |script| job.script(script)));
        eventually("the check to fail in that way", || {
            let Some(allocation) = scene.live().pop() else { return false };
            let checks = scene
                .api
                .get(&format!("/v1/client/allocation/{}/checks", allocation["ID"].as_str().unwrap()));
            checks.to_string().contains(if script.is_some() { "refused" } else { "the database is away" })
        });
        let running = scene.gate(&["wait", &scene.id]).spawn().until_it_says("fails its check");
        scene.steer_deployment(0, "fail");
        running.finish().hints("check-failing", hint);
    }
}

#[test]
fn a_check_that_failed_at_first_is_in_the_past_under_a_pass() {
    let scene = Scene::shared();
    let sick = scene.write("sick", "");
    let running = scene.deploy(&scene.service().checked(&sick)).spawn().until_it_says("fails its check");
    std::fs::remove_file(sick).unwrap();
    let output = running.finish().exits(0);
    let finding = output.finding("check-failing");
    assert_eq!(finding["message"], "web at first failed its check ready");
    assert_eq!(finding["severity"], "notice");
}
