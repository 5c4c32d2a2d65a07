//! Consul checks count as Nomad's own do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{UNJUDGED, reading, scene, sicken};
use crate::support::{Action, ConsulCluster, Job, Proxy, Response, Scene, eventually};

/// With no deployment, only nomad-gate applies the deadline, so it can be short on any machine.
fn without_deployment(job: Job) -> Job {
    job.update("max_parallel", 0).update("healthy_deadline", "4s")
}

#[test]
fn a_failing_check_is_on_screen_while_the_rollout_is_still_on() {
    let (consul, scene, job) = scene();
    let sick = scene.write("sick", "");
    let headline = format!("web fails its check ready of service {}: critical in Consul on node1", scene.id);
    let running = reading(consul, scene.deploy(&job)).spawn().until_it_says(&headline);
    std::fs::remove_file(sick).unwrap();
    let output = running.finish().exits(0).never_says(UNJUDGED);
    let line = job.hcl().lines().position(|line| line == "check {").unwrap() + 1;
    assert_eq!(output.finding("check-failing")["line"], line);
    assert_eq!(output.subject()["basis"], "checks");
    output.says(&format!(".nomad.hcl:{line}"));
}

#[test]
fn an_unchanged_job_is_judged_by_its_checks_now() {
    let (consul, scene, job) = scene();
    scene.establish(&job, 1);
    let output = reading(consul, scene.deploy(&job)).run().exits(0).never_says(UNJUDGED);
    assert_eq!(output.subject()["basis"], "checks");

    sicken(consul, &scene);
    let running = reading(consul, scene.deploy(&job)).spawn().until_it_says("the database is away");
    std::fs::remove_file(scene.path("sick")).unwrap();
    running.finish().exits(0);
}

#[test]
fn a_job_with_no_deployment_fails_at_its_deadline() {
    let (consul, scene, job) = scene();
    let job = without_deployment(job);
    scene.establish(&job, 1);
    sicken(consul, &scene);
    let output = reading(consul, scene.deploy(&job)).run().exits(1).says("the database is away");
    output.hints("check-failing", "the task answers, with an error").says("consul watch");
}

#[test]
fn a_soak_fails_on_a_check_and_holds_one_blocking_query_for_the_service() {
    let (consul, scene, job) = scene();
    let job = job.count(3).update("max_parallel", 3);
    scene.establish(&job, 3);
    let proxy = Proxy::start(&consul.api.address, |_| Action::Pass);
    let deploy = reading(consul, scene.deploy(&job)).env("CONSUL_HTTP_ADDR", &proxy.address);
    let running = deploy.args(&["--soak", "10m"]).spawn().until_it_says("soak");
    eventually("a blocking query", || proxy.requests().iter().any(|request| request.is_long_poll()));
    let quiet = proxy.requests();
    scene.write("sick", "");
    running.finish().exits(1).says("failed check ready during the soak").says("the database is away");

    assert_eq!(quiet.iter().filter(|request| request.is_long_poll()).count(), 1);
    let path = format!("/v1/health/service/{}", scene.id);
    assert!(proxy.requests().iter().all(|request| request.path() == path));
}

#[test]
fn a_critical_canary_is_not_promoted_unless_checks_are_optional() {
    let (consul, scene, job) = scene();
    let job = job.update("canary", 1);
    scene.establish(&job, 1);
    scene.deploy(&job.release("next")).run().exits(0).never_says(UNJUDGED);
    sicken(consul, &scene);
    let promote = || scene.gate(&["promote", &scene.id]);
    reading(consul, promote())
        .args(&["--timeout", "5s", "--rollback=false"])
        .run()
        .exits(3)
        .says("critical in Consul");
    assert_eq!(scene.deployment(1)["TaskGroups"]["web"]["Promoted"], false);

    promote().run().exits(6).finds("checks-unreadable");
    promote()
        .args(&["--checks", "optional"])
        .run()
        .exits(0)
        .says(UNJUDGED)
        .says(&format!("service {}", scene.id))
        .says("no Consul address");
}

#[test]
fn a_version_that_is_critical_is_not_one_to_roll_back_to() {
    let (consul, scene, job) = scene();
    scene.establish(&job, 1);
    sicken(consul, &scene);
    let deploy = reading(consul, scene.deploy(&job.crashing())).args(&["--rollback"]);
    deploy.run().exits(1).finds("not-rolled-back");
    assert_eq!(scene.version(), 1);
}

#[test]
fn a_rollback_is_judged_by_its_checks() {
    let (consul, scene, job) = scene();
    let job = job.update("max_parallel", 0).update("healthy_deadline", "30s");
    scene.establish(&job, 1);
    consul.until_all_are(&scene.id, "passing");
    let spoiler = job.script(&format!("touch {}; exit 3", scene.path("sick")));
    let output = reading(consul, scene.deploy(&spoiler)).args(&["--rollback"]).run().exits(1);
    assert_eq!(output.check("rollback"), "failed", "{output}");
    output.says("critical in Consul");
}

#[test]
fn on_update_says_which_statuses_pass() {
    // A script's exit code 1 is `warning`, and 2 is `critical`.
    for (code, status, on_update, exit) in [
        (1, "warning", "require_healthy", 1),
        (1, "warning", "ignore_warnings", 0),
        (2, "critical", "ignore_warnings", 1),
        (2, "critical", "ignore", 0),
    ] {
        let (consul, scene, job) = scene();
        let name = format!("{}-script", scene.id);
        let check = format!(
            "check {{\ntype = \"script\"\ntask = \"app\"\ncommand = \"/bin/sh\"\nargs = [\"-c\", \"exit {code}\"]\n\
             interval = \"1s\"\ntimeout = \"10s\"\non_update = {on_update:?}\n}}"
        );
        let job = without_deployment(job).in_group(&format!("service {{\nname = {name:?}\n{check}\n}}"));
        scene.establish(&job, 1);
        consul.until_all_are(&scene.id, "passing");
        consul.until_all_are(&name, status);
        reading(consul, scene.deploy(&job)).args(&["--checks", "required"]).run().exits(exit);
    }
}

#[test]
fn a_service_that_the_client_names_is_found_and_told_from_another_jobs() {
    let (consul, scene, _) = scene();
    let named_by_client = |scene: &Scene, shared: &str| {
        let job = scene.service().serving(&scene.path("sick")).in_group("network {\nport \"http\" {}\n}");
        without_deployment(job.consul_service(&format!("{shared}-${{NOMAD_GROUP_NAME}}"), ""))
    };
    let neighbour = Scene::on(scene.cluster);
    let (well, sick) = (named_by_client(&scene, &scene.id), named_by_client(&neighbour, &scene.id));
    neighbour.write("sick", "");
    scene.establish(&well, 1);
    neighbour.establish(&sick, 1);
    eventually("one check to pass, of two", || {
        let statuses = consul.statuses(&format!("{}-web", scene.id));
        statuses.len() == 2 && statuses.contains(&"passing".into())
    });
    reading(consul, scene.deploy(&well)).args(&["--checks", "required"]).run().exits(0);
    reading(consul, neighbour.deploy(&sick)).run().exits(1).says(&format!("of service {}-web", scene.id));
}

#[test]
fn an_instance_in_maintenance_is_named_and_the_last_one_fails_the_job() {
    let ConsulCluster { nomad, consul } = &ConsulCluster::with_clients(1);
    let scene = Scene::on(nomad);
    scene.establish(&scene.service().checked_in_consul("/nonexistent").count(2), 2);
    let instances = || consul.api.list(&format!("/v1/health/service/{}?passing", scene.id));
    for (left, code) in [(1, 0), (0, 1)] {
        let id = instances()[0]["Service"]["ID"].as_str().unwrap().to_owned();
        consul
            .agent(1)
            .put(&format!("/v1/agent/service/maintenance/{id}?enable=true"), serde_json::json!({}));
        eventually("the maintenance", || instances().len() == left);
        reading(consul, scene.gate(&["wait", &scene.id])).run().exits(code).finds("in-maintenance");
    }
}

#[test]
fn checks_that_vanish_are_no_pass() {
    let (consul, scene, job) = scene();
    scene.establish(&job, 1);
    let is_gone = Arc::new(AtomicBool::new(false));
    let proxy = Proxy::start(&consul.api.address, {
        let is_gone = is_gone.clone();
        move |_| match is_gone.load(Ordering::SeqCst) {
            true => Action::Serve(Response::ok("[]").header("X-Consul-Index", 1)),
            false => Action::Pass,
        }
    });
    let wait = reading(consul, scene.gate(&["wait", &scene.id, "--soak", "10s", "--retry-for", "3s"]));
    let running = wait.env("CONSUL_HTTP_ADDR", &proxy.address).spawn().until_it_says("soaking");
    is_gone.store(true, Ordering::SeqCst);
    proxy.cut_connections();
    let output = running.finish();
    assert!(matches!(output.code, Some(1 | 6)), "{output}");
}

#[test]
fn a_namespace_that_this_consul_does_not_have_is_not_asked_for() {
    let (consul, scene, job) = scene();
    let job = job.in_group("consul {\nnamespace = \"team\"\n}");
    reading(consul, scene.deploy(&job)).args(&["--checks", "required", "--retry-for", "5s"]).run().exits(0);
}
