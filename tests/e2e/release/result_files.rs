//! The files in `tests/fixtures/results` were written by the release that their name starts with.

use serde_json::Value;

use crate::helpers::{assert_live, ship};
use crate::support::{Action, Job, Proxy, Scene};

/// Writes the fixture as `old.json`, about this scene's job as it is now.
fn released(name: &str, scene: &Scene) {
    let path = format!("{}/tests/fixtures/results/9f6af6f-{name}.json", env!("CARGO_MANIFEST_DIR"));
    let mut file: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let job = &mut file["jobs"][0];
    job["id"] = scene.id.clone().into();
    if name == "plan" {
        job["check_index"] = scene.job()["JobModifyIndex"].clone();
    } else {
        job["deployment_id"] = scene.deployment(job["version"].as_u64().unwrap())["ID"].clone();
    }
    scene.write("old.json", file.to_string());
}

#[test]
fn a_released_plan_is_checked_by_its_indexes_and_a_released_deploy_can_be_undone() {
    let scene = Scene::shared();
    ship(&scene, &scene.service().release("a"));
    released("plan", &scene);
    let apply = |name| scene.deploy(&scene.service().release(name)).args(&["--plan", "old.json"]).run();
    apply("b").exits(0);
    apply("c").exits(4);

    released("deploy", &scene);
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

#[test]
fn released_results_of_a_hold_and_of_a_rollback_keep_opening() {
    let scene = Scene::shared();
    let release = |name| scene.service().release(name);
    for name in ["a", "b"] {
        ship(&scene, &release(name));
    }
    scene.deploy(&release("c").update("canary", 1)).run().exits(0);
    released("held", &scene);
    scene.gate(&["promote", "--from", "old.json"]).run().exits(0);
    assert_live(&scene, "c", 1);

    scene.deploy(&release("d")).args(&["--verify", "false", "--rollback"]).run().exits(1);
    released("rolled-back", &scene);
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
