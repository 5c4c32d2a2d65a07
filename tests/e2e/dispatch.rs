//! `dispatch` and `wait`.

use serde_json::json;

use crate::support::{Action, Cluster, Job, Proxy, Scene, eventually};

fn export(scene: &Scene) -> Job {
    let script = format!(
        "echo $NOMAD_META_day $(cat $NOMAD_TASK_DIR/in) >> {}; exit $NOMAD_META_code",
        scene.path("runs")
    );
    let job = scene
        .batch()
        .script(&script)
        .in_task("dispatch_payload {\nfile = \"in\"\n}")
        .in_job("meta {\ncode = \"0\"\n}");
    job.in_job(
        "parameterized {\npayload = \"required\"\nmeta_required = [\"day\"]\nmeta_optional = [\"code\"]\n}",
    )
}

fn children(scene: &Scene) -> usize {
    scene.api.list(&format!("/v1/jobs?prefix={}/", scene.id)).len()
}

#[test]
fn the_child_is_judged_and_its_exit_code_reported() {
    let scene = Scene::shared();
    scene.register(&export(&scene));
    let dispatch = |meta: &str| {
        scene
            .gate(&["dispatch", &scene.id, "-meta", "day=mon", "--meta", meta, "--payload", "-"])
            .stdin("sql")
            .run()
    };
    let output = dispatch("code=0").exits(0);
    assert!(output.subject()["id"].as_str().unwrap().starts_with(&format!("{}/dispatch-", scene.id)));
    assert_eq!(scene.read("runs"), "mon sql\n");
    assert_eq!(dispatch("code=42").exits(1).subject()["task_exit_code"], 42);
}

#[test]
fn bad_parameters_run_nothing() {
    let scene = Scene::shared();
    scene.register(&export(&scene));
    let (small, large) = (scene.write("small", "x"), scene.write("large", [b'x'; 16 * 1024 + 1]));
    for (arguments, cause) in [
        (&["--payload", &small][..], "needs --meta for: day"),
        (&["--meta", "day=1"], "needs a --payload"),
        (&["--meta", "day=1", "--meta", "year=2", "--payload", &small], "does not take the meta year"),
        (&["--meta", "day=1", "--payload", &large], "16 KiB"),
        (&["--meta", "day=1", "--payload", "missing"], "missing"),
        (&["--meta", "day"], "KEY=VALUE"),
    ] {
        scene.gate(&["dispatch", &scene.id]).args(arguments).run().exits(5).says(cause);
    }
    scene.gate(&["dispatch", "no-such-job"]).run().exits(5).finds("not-found");
    assert_eq!(children(&scene), 0);
}

#[test]
fn a_lost_reply_or_a_reused_token_does_not_run_it_twice() {
    let scene = Scene::shared();
    scene.register(&export(&scene));
    let dispatch =
        || scene.gate(&["dispatch", &scene.id, "--meta", "day=mon", "--payload", "-"]).stdin("sql");
    let proxy = Proxy::once(&scene.api.address, |request| request.is_write(), Action::LoseReply(Some(504)));
    dispatch().env("NOMAD_ADDR", &proxy.address).run().exits(0);
    assert_eq!(children(&scene), 1);
    dispatch().args(&["--idempotency-token", "build-7"]).run().exits(0).never_says("already-ran");
    dispatch().args(&["--idempotency-token", "build-7"]).run().exits(0).finds("already-ran");
    assert_eq!((children(&scene), scene.read("runs").lines().count()), (2, 2));
}

#[test]
fn a_periodic_job_is_launched_once_even_when_the_reply_is_lost() {
    let scene = Scene::shared();
    scene.register(&scene.batch().crashing().in_job("periodic {\ncron = \"0 0 29 2 *\"\n}"));
    let proxy = Proxy::once(&scene.api.address, |request| request.is_write(), Action::LoseReply(None));
    scene
        .gate(&["dispatch", &scene.id])
        .env("NOMAD_ADDR", &proxy.address)
        .run()
        .exits(1)
        .says("password authentication failed");
    assert_eq!((children(&scene), proxy.writes().len()), (1, 1));
    scene.gate(&["dispatch", &scene.id, "--meta", "a=b"]).run().exits(5).says("periodic");
}

#[test]
fn wait_judges_and_never_writes() {
    let scene = Scene::shared();
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    let wait =
        |arguments: &[&str]| scene.gate(&["wait"]).args(arguments).env("NOMAD_ADDR", &proxy.address).run();
    wait(&[&scene.id]).exits(5).says("there is no job");

    let batch = Job::new(&format!("{}-batch", scene.id), "batch");
    scene.register(&batch);
    scene.register(&scene.service());
    wait(&[&scene.id, &batch.id]).exits(0);
    wait(&[&scene.id, "no-such-job"]).exits(5);

    scene.register(&scene.service().crashing().reschedules(20));
    wait(&[&scene.id]).exits(1).says("password authentication failed").says("goes on in Nomad");
    assert_eq!(scene.deployment(1)["Status"], json!("running"));
    wait(&[&scene.id, "--job-version", "0"]).exits(4);
    wait(&[&scene.id, "--job-version", "9"]).exits(5);
    scene.stop();
    wait(&[&scene.id]).exits(4).says("stopped");
    assert!(proxy.requests().iter().all(|request| request.method == "GET"));
}

#[test]
fn wait_does_not_pass_on_nomads_revert_of_a_failed_version() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    scene.register(&scene.service().crashing().update("auto_revert", true));
    eventually("the revert", || scene.deployment(2)["Status"] == "successful");
    for command in ["wait", "promote"] {
        assert_eq!(
            scene.gate(&[command, &scene.id]).run().exits(1).says("--job-version 2").subject()["version"],
            1
        );
    }
    scene.gate(&["wait", &scene.id, "--job-version", "2"]).run().exits(0);
}

#[test]
fn wait_explains_a_lack_of_room_after_a_collection() {
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    scene.register(&scene.service().too_big());
    eventually("only the blocked evaluation to be left", || {
        scene.api.send("PUT", "/v1/system/gc", &json!({})).unwrap();
        scene
            .api
            .list(&format!("/v1/job/{}/evaluations", scene.id))
            .iter()
            .all(|one| one["Status"] == "blocked")
    });
    scene.gate(&["wait", &scene.id, "--placement-timeout", "1s"]).run().exits(2).says("memory exhausted");
}
