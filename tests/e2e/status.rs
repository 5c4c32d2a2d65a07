//! `status`: what runs, and who shipped it.

use serde_json::json;

use crate::helpers::{PERIODIC, ship};
use crate::support::{Action, Job, Proxy, Scene, eventually};

#[test]
fn it_credits_a_version_only_to_the_release_that_made_it() {
    let scene = Scene::shared();
    let job = |name| scene.service().release(name).update("canary", 1);
    let deploy = |job: &Job, commit| {
        scene.deploy(job).args(&["--commit", commit]).env("GITHUB_ACTOR", "ada").run().exits(0)
    };
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    let status = |flags: &[&str]| {
        scene.gate(&["status", &scene.id]).args(flags).env("NOMAD_ADDR", &proxy.address).run().exits(0)
    };
    deploy(&job("a"), "commit-a");
    deploy(&job("b"), "commit-b");
    let output = status(&["--history", "--summary", "status.md"]);
    for wanted in ["commit-a", "commit-b", "ada", "held"] {
        assert!(
            output.stdout.contains(wanted) && scene.read("status.md").contains(wanted),
            "{wanted}: {output}"
        );
    }
    assert_eq!(output.subject()["status"]["history"][1]["can_go_back"], true);

    scene.gate(&["rollback", &scene.id]).run().exits(0);
    assert_eq!(status(&[]).subject()["status"]["commit"], "commit-a");
    scene.register(&job("by hand"));
    assert_eq!(status(&[]).subject()["status"]["commit"], json!(null));
    scene.purge();
    scene.register(&job("a"));
    assert_eq!(status(&[]).subject()["status"]["release"], json!(null));
    assert!(proxy.requests().iter().all(|request| request.method == "GET"));
}

#[test]
fn it_lists_the_namespace_and_exits_0_though_a_launch_has_failed() {
    let scene = Scene::shared();
    let scene = {
        let name = scene.id.clone();
        scene.in_namespace(&name)
    };
    let in_namespace = format!("namespace = {:?}", scene.id);
    ship(&scene, &scene.batch().crashing().in_job(PERIODIC).in_job(&in_namespace));
    ship(&scene, &Job::new(&format!("{}-web", scene.id), "service").in_job(&in_namespace));
    scene.gate(&["dispatch", &scene.id, "--namespace", &scene.id]).run().exits(1);
    eventually("the launch to show", || {
        let output = scene.gate(&["status", "--namespace", &scene.id]).run().exits(0);
        assert_eq!(output.result["jobs"].as_array().unwrap().len(), 2, "{output}");
        assert!(output.stdout.contains("1 of 1"), "{output}");
        output.stdout.contains("failed")
    });
}
