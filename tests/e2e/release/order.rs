//! Several jobs in one run: which they are, and in what order they go out.

use serde_json::{Value, json};

use crate::helpers::{Folder, GOOD, script_now};
use crate::support::{Action, Job, Output, Proxy, Scene};

fn field(output: &Output, name: &str) -> Vec<Value> {
    output.result["jobs"].as_array().unwrap().iter().map(|job| job[name].clone()).collect()
}

#[test]
fn a_directory_stands_for_its_jobspecs_in_order() {
    let folder = Folder::new();
    let job = |name: &str| Job::new(&format!("{}-{name}", folder.home.id), "batch");
    folder.home.write("jobs/readme.md", "not a job");
    folder.deploy(&[]).run().exits(5).says("jobs has no *.nomad, *.nomad.hcl or *.nomad.json file");

    folder.put("b", &job("b"));
    folder.home.write("jobs/c.nomad", job("c").hcl());
    let rendered = folder.gate(&["render", &folder.home.jobspec(&job("a"))]).run().exits(0);
    folder.home.write("jobs/a.nomad.json", rendered.stdout);
    for ignored in ["prod.hcl", "old/d.nomad", "e.nomad/f.nomad", "._b.nomad.hcl", "b.nomad.hcl.bak"] {
        folder.home.write(&format!("jobs/{ignored}"), "\0 not a job");
    }
    let output = folder.deploy(&[]).run().exits(0);
    assert_eq!(field(&output, "jobspec"), ["jobs/a.nomad.json", "jobs/b.nomad.hcl", "jobs/c.nomad"]);
    assert_eq!((&output.result["message"], &output.result["changed"]), (&"3 changed".into(), &true.into()));

    folder.put("again", &job("b").release("other"));
    folder.deploy(&[]).run().exits(5).says("two jobspecs define the job");
}

#[test]
fn the_first_jobs_run_once_in_order_and_a_failure_among_them_stops_the_rest() {
    let folder = Folder::new();
    let [api, migrate, seed] = [(); 3].map(|()| Scene::shared());
    let log = folder.home.path("log");
    let step = |scene: &Scene, name: &str| scene.batch().script(&format!("echo {name} >> {log}"));
    folder.put("api", &step(&api, "api"));
    folder.put("migrate", &migrate.batch().crashing());
    folder.put("seed", &step(&seed, "seed"));
    let flags = ["--parallel", "--first", "jobs/seed.nomad.hcl", "--first", "./jobs/migrate.nomad.hcl"];

    let failed = folder.deploy(&flags).run().exits(1);
    assert_eq!(field(&failed, "outcome"), ["passed", "failed", "skipped"]);
    let message = failed.result["message"].as_str().unwrap();
    assert!(
        message.starts_with("1 failed, 1 changed, 1 skipped; ") && message.ends_with("code 3"),
        "{message}"
    );
    assert!(api.job().is_null());

    folder.put("migrate", &step(&migrate, "migrate"));
    folder.deploy(&flags).run().exits(0);
    assert_eq!(folder.home.read("log"), "seed\nmigrate\napi\n");
}

fn named(scene: &Scene, name: &str, kind: &'static str) -> Job {
    Job::new(&format!("{}-{name}", scene.id), kind)
}

fn outcomes(result: &Value) -> Vec<&str> {
    result["jobs"].as_array().unwrap().iter().map(|job| job["outcome"].as_str().unwrap()).collect()
}

#[test]
fn a_failed_migration_keeps_the_services_untouched() {
    let scene = Scene::shared();
    let (migrate, api) =
        (scene.jobspec(&named(&scene, "migrate", "batch").crashing()), scene.jobspec(&scene.service()));
    let output = scene.gate(&["deploy", &migrate, &api, "--rollback"]).run().exits(1).says("SKIPPED");
    assert_eq!((outcomes(&output.result), scene.job().is_null()), (vec!["failed", "skipped"], true));
}

#[test]
fn every_jobspec_is_validated_before_the_first_write() {
    let scene = Scene::shared();
    let last = named(&scene, "last", "service");
    for bad in [last.clone().memory(1), last.in_job("namespace = \"nowhere\"")] {
        let output =
            scene.gate(&["deploy", &scene.jobspec(&scene.service()), &scene.jobspec(&bad)]).run().exits(5);
        assert_eq!((outcomes(&output.result), scene.job().is_null()), (vec!["skipped", "invalid"], true));
    }
}

#[test]
fn a_third_jobs_failure_brings_the_second_back() {
    let scene = Scene::shared();
    let (migrate, web) = (named(&scene, "migrate", "batch"), named(&scene, "web", "service"));
    scene
        .gate(&["deploy", "--parallel", &scene.jobspec(&scene.service()), &scene.jobspec(&web)])
        .run()
        .exits(0);
    let api = scene.write(
        "api.hcl",
        format!("variable \"nap\" {{}}\n{}", scene.service().script("exec sleep ${var.nap}").hcl()),
    );
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    let gate = scene.gate(&[
        "deploy",
        &scene.jobspec(&migrate),
        &api,
        &scene.jobspec(&web.clone().crashing()),
        "--var",
        "nap=999",
        "--rollback",
    ]);
    let output = gate.env("NOMAD_ADDR", &proxy.address).run().exits(1);
    assert_eq!(outcomes(&output.result), ["passed", "passed", "failed"]);
    let reverts: Vec<String> = proxy.writes().into_iter().filter(|path| path.ends_with("/revert")).collect();
    assert_eq!(reverts, [&web.id, &scene.id].map(|id| format!("/v1/job/{id}/revert")));
    assert_eq!(
        (script_now(&scene, &scene.id), script_now(&scene, &web.id), scene.running(2)),
        (json!(GOOD), json!(GOOD), 1)
    );
}

#[test]
fn parallel_jobs_run_together() {
    let scene = Scene::shared();
    let meet = |me: &str, other: &str| {
        scene.jobspec(&named(&scene, me, "batch").script(&format!(
            "touch {}; {}",
            scene.path(me),
            scene.until_file(other)
        )))
    };
    let output = scene
        .gate(&[
            "deploy",
            "--parallel",
            &meet("a", "b"),
            &meet("b", "a"),
            &scene.jobspec(&scene.batch().crashing()),
        ])
        .run()
        .exits(1);
    assert_eq!(outcomes(&output.result), ["passed", "passed", "failed"]);
}

#[test]
fn a_job_that_follows_a_held_one_is_refused_before_any_write() {
    let (first, second) = (Scene::shared(), Scene::shared());
    first.establish(&first.service(), 1);
    let held = first.jobspec(&first.service().release("b").update("canary", 1));
    let deploy = || first.gate(&["deploy", "--first", &held, &first.jobspec(&second.batch())]);
    deploy().run().exits(5).says("would be held at its canaries");
    assert_eq!((first.version(), second.job().is_null()), (0, true));
    deploy().args(&["--canary", "promote"]).run().exits(0);
}
