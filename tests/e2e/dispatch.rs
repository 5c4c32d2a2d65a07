//! `dispatch`, of parameterized and periodic jobs.

use crate::helpers::children;
use crate::support::{Action, Job, Proxy, Scene, eventually, nomad_is_at_least};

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
fn a_launch_waits_for_the_last_one_under_prohibit_overlap() {
    let scene = Scene::shared();
    let first_run_waits = format!("mkdir {}; {}", scene.path("first"), scene.until_file("go"));
    let job = scene.batch().script(&first_run_waits);
    scene.register(&job.in_job("periodic {\ncron = \"0 0 29 2 *\"\nprohibit_overlap = true\n}"));
    scene.gate(&["dispatch", &scene.id, "--detach"]).run().exits(0).never_says("overlap");
    eventually("the first run", || scene.has("first"));
    let running = scene.gate(&["dispatch", &scene.id]).spawn().until_it_says("as prohibit_overlap asks");
    assert_eq!(children(&scene), 1);
    scene.write("go", "");
    running.finish().exits(0);
    assert_eq!(children(&scene), 2);
}

#[test]
fn dispatch_takes_the_clis_priority_wait_and_payload() {
    let scene = Scene::shared();
    let job = scene.batch().script(&format!("cp $NOMAD_TASK_DIR/in {}", scene.path("got")));
    scene.register(&job.in_task("dispatch_payload {\nfile = \"in\"\n}").in_job("parameterized {}"));
    let payload = scene.write("payload", "sql");
    let output = scene
        .gate(&["dispatch", "-priority", "70", "-wait", "-insecure", &scene.id, &payload])
        .run()
        .exits(0);
    let child = scene.api.get(&format!("/v1/job/{}", output.subject()["id"].as_str().unwrap()));
    assert_eq!(scene.read("got"), "sql");
    assert_eq!(child["Priority"] == 70, nomad_is_at_least(1, 11));
    assert_eq!(child["Priority"] != 70, output.stderr.contains("--priority did nothing"));
}
