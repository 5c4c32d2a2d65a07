//! The result file: what it holds when, and that later runs can use it. The files in
//! `tests/fixtures/results` were written by the release that their name starts with.

use rustix::process::Signal;
use serde_json::Value;

use crate::helpers::{assert_live, ship};
use crate::support::{Action, Gate, Job, Proxy, Scene, eventually};

fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/results/{name}.json", env!("CARGO_MANIFEST_DIR"))
}

/// Writes the fixture as `old.json`, about this scene's job as it is now.
fn released(release: &str, name: &str, scene: &Scene) {
    let mut file: Value =
        serde_json::from_slice(&std::fs::read(fixture(&format!("{release}-{name}"))).unwrap()).unwrap();
    let job = &mut file["jobs"][0];
    job["id"] = scene.id.clone().into();
    if let Some(version) = job["version"].as_u64().filter(|_| name != "plan") {
        job["deployment_id"] = scene.deployment(version)["ID"].clone();
        let versions = scene.api.get(&format!("/v1/job/{}/versions", scene.id));
        let made =
            versions["Versions"].as_array().unwrap().iter().find(|one| one["Version"] == version).unwrap();
        if let Some(index) = job.get_mut("modify_index") {
            *index = made["JobModifyIndex"].clone();
        }
    }
    scene.write("old.json", file.to_string());
}

#[test]
fn a_released_plan_applies_and_one_with_no_digest_is_refused() {
    let mut scene = Scene::shared();
    scene.id = "released".into();
    let jobspec = fixture("580e6fb-jobspec");
    released("9f6af6f", "plan", &scene);
    scene
        .gate(&["deploy", &jobspec, "--plan", "old.json"])
        .run()
        .exits(5)
        .says("no digest")
        .says("plan again");
    scene.gate(&["deploy", &jobspec, "--plan", &fixture("580e6fb-plan")]).run().exits(0);
    assert_live(&scene, "a", 1);
}

#[test]
fn results_of_9f6af6f_keep_opening() {
    a_deploy_can_be_undone("9f6af6f");
    a_hold_is_promoted_and_a_rollback_is_not_repeated("9f6af6f");
}

#[test]
fn results_of_580e6fb_keep_opening() {
    a_deploy_can_be_undone("580e6fb");
    a_hold_is_promoted_and_a_rollback_is_not_repeated("580e6fb");
}

fn a_deploy_can_be_undone(by: &str) {
    let scene = Scene::shared();
    ship(&scene, &scene.service().release("a"));
    ship(&scene, &scene.service().release("b"));
    released(by, "deploy", &scene);
    for _ in 0..2 {
        scene.gate(&["rollback", "--from", "old.json"]).run().exits(0);
        assert_eq!(scene.version(), 2);
    }
    assert_live(&scene, "a", 1);

    scene.purge();
    for name in ["x", "y"] {
        ship(&scene, &scene.service().release(name));
    }
    scene.gate(&["rollback", "--from", "old.json"]).run().exits(4);
}

fn a_hold_is_promoted_and_a_rollback_is_not_repeated(by: &str) {
    let scene = Scene::shared();
    let release = |name| scene.service().release(name);
    for name in ["a", "b"] {
        ship(&scene, &release(name));
    }
    scene.deploy(&release("c").update("canary", 1)).run().exits(0);
    released(by, "held", &scene);
    scene.gate(&["promote", "--from", "old.json"]).run().exits(0);
    assert_live(&scene, "c", 1);

    scene.deploy(&release("d")).args(&["--verify", "false", "--rollback"]).run().exits(1);
    released(by, "rolled-back", &scene);
    scene.gate(&["promote", "--from", "old.json"]).run().exits(5).says("ended as failed");
    scene.gate(&["rollback", "--from", "old.json"]).run().exits(0).finds("already-rolled-back");
    assert_eq!(scene.version(), 4);
}

#[test]
fn a_file_that_is_not_a_whole_result_is_refused_with_its_cause() {
    let scene = Scene::shared();
    let jobspec = scene.jobspec(&Job::new(&scene.id, "batch"));
    scene.gate(&["plan", &jobspec, "--result", "plan.json"]).run().exits(0);
    scene.gate(&["stop", &scene.id, "--if-exists", "--result", "stop.json"]).run().exits(0);
    let whole = scene.read("plan.json");
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    for (name, content, cause) in [
        ("missing", None, "No such file"),
        ("empty", Some(String::new()), "it is empty"),
        ("cut", Some(whole[..whole.len() / 2].to_owned()), "it is truncated"),
        ("page", Some("<html>".into()), "it is not JSON"),
        ("terraform", Some(r#"{"format_version": "1.2"}"#.into()), "not a result file of nomad-gate"),
        ("newer", Some(whole.replace("\"schema\": 1", "\"schema\": 2")), "it has schema 2"),
        ("part", Some(r#"{"schema": 1, "command": "plan"}"#.into()), "missing field"),
        ("stop.json", None, "it is the result of `stop`"),
    ] {
        if let Some(content) = content {
            scene.write(name, content);
        }
        for command in [&["deploy", &jobspec, "--plan"][..], &["rollback", "--from"], &["promote", "--from"]]
        {
            scene
                .gate(&[command, &[name]].concat())
                .env("NOMAD_ADDR", &proxy.address)
                .run()
                .exits(5)
                .says(cause);
        }
    }
    scene.gate(&["rollback", "--from", "plan.json"]).run().exits(5).says("it is the result of `plan`");
    assert_eq!(proxy.writes(), [""; 0]);

    // As Windows PowerShell saves it, and then as the file that the run itself writes.
    let utf16 = "\u{feff}"
        .encode_utf16()
        .chain(whole.replace('\n', "\r\n").encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect::<Vec<_>>();
    scene.write("saved.json", utf16);
    scene.gate(&["deploy", &jobspec, "--plan", "saved.json"]).run().exits(0);
    scene.gate(&["deploy", &jobspec, "--plan", "plan.json", "--result", "plan.json"]).run().exits(0);
}

fn deploy_with_reports(scene: &Scene, release: &str) -> Gate {
    let jobspec = scene.jobspec(&scene.service().release(release));
    scene.gate(&["deploy", &jobspec, "--result", "run.json", "--junit", "run.xml"])
}

/// Starts a deploy of release `b` whose register is never answered, and may or may not reach Nomad.
fn with_register_in_flight(scene: &Scene, lands: bool, signal: Signal) {
    let api = scene.api.clone();
    let proxy = Proxy::start(&scene.api.address, move |request| {
        if request.path() != "/v1/jobs" {
            return Action::Pass;
        }
        if lands {
            api.post("/v1/jobs", serde_json::from_slice(&request.body).unwrap());
        }
        Action::Hang
    });
    let before = scene.version();
    let running = deploy_with_reports(scene, "b").env("NOMAD_ADDR", &proxy.address).spawn();
    eventually("the register", || !proxy.writes().is_empty() && (scene.version() > before) == lands);
    running.signal(signal);
    running.finish();
}

#[test]
fn a_register_whose_reply_never_came_is_settled_even_after_a_kill() {
    let scene = Scene::shared();
    let undo = || scene.gate(&["rollback", "--from", "run.json"]).run();
    deploy_with_reports(&scene, "a").run().exits(0);
    with_register_in_flight(&scene, false, Signal::KILL);
    assert!(scene.read("run.xml").contains("<error"), "the earlier run's report is gone");
    assert_eq!(undo().exits(0).says("never reached Nomad").result["changed"], false);

    for signal in [Signal::KILL, Signal::TERM] {
        with_register_in_flight(&scene, true, signal);
        assert_eq!(undo().exits(0).result["changed"], true);
        assert_live(&scene, "a", 1);
    }

    with_register_in_flight(&scene, false, Signal::KILL);
    scene.register(&scene.service().release("hotfix"));
    undo().exits(4);
}

#[test]
fn a_secret_that_is_part_of_the_jobs_id_does_not_spoil_the_way_back() {
    let scene = Scene::shared();
    for release in ["a", "b"] {
        let jobspec = scene
            .write("job.hcl", format!("variable \"pw\" {{}}\n{}", scene.service().release(release).hcl()));
        let secret = ["--var", &format!("pw={}", scene.id), "--sensitive-var", "pw"];
        let output = scene.gate(&["deploy", &jobspec, "--result", "run.json"]).args(&secret).run().exits(0);
        assert!(!output.stderr.contains(&scene.id), "{output}");
    }
    scene.gate(&["rollback", "--from", "run.json"]).run().exits(0);
    assert_live(&scene, "a", 1);
}
