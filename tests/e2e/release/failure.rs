//! A release fails as one.

use crate::helpers::{Folder, assert_live, registered_release, ship};
use crate::support::{Action, Proxy, Scene, eventually};

fn two_jobs(canaries: usize) -> (Folder, Scene<'static>, Scene<'static>) {
    let (folder, api, web) = (Folder::new(), Scene::shared(), Scene::shared());
    for (name, scene) in [("api", &api), ("web", &web)] {
        let job = scene.service().update("canary", if name == "api" { canaries } else { 0 });
        ship(scene, &job.clone().release("a"));
        folder.put(name, &job.release("b"));
    }
    (folder, api, web)
}

#[test]
fn going_back_starts_at_once_and_nothing_is_promoted() {
    let (folder, api, web) = two_jobs(1);
    let proxy = Proxy::start(&api.api.address, |_| Action::Pass);
    let endless = format!("touch {}; {}", api.path("begun"), api.until_file("never"));
    let failing = format!("{}; false", api.until_file("begun"));
    let deploy =
        folder.deploy(&["--parallel", "--canary", "promote", "--rollback"]).env("NOMAD_ADDR", &proxy.address);
    let deploy = deploy.args(&[
        "--verify",
        &endless,
        "--verify-job",
        &api.id,
        "--verify",
        &failing,
        "--verify-job",
        &web.id,
    ]);
    let output = deploy.run().exits(1);
    assert_eq!(
        (&output.subject()["outcome"], &output.subject()["rollback"]["outcome"]),
        (&"skipped".into(), &"passed".into())
    );
    assert!(!proxy.writes().iter().any(|path| path.contains("promote")));
    assert_live(&api, "a", 1);
    assert_live(&web, "a", 1);
}

#[test]
fn jobs_that_went_out_together_go_back_together() {
    let (folder, api, web) = two_jobs(0);
    let (watcher, ids) = (api.api.clone(), [api.id.clone(), web.id.clone()]);
    // Nothing is heard of the first revert until the second has been made too.
    let proxy = Proxy::start(&api.api.address, move |request| {
        let versions =
            || ids.each_ref().map(|id| watcher.get(&format!("/v1/job/{id}"))["Version"].as_u64().unwrap());
        if ids.iter().zip(versions()).any(|(id, version)| version == 2 && request.path().contains(id)) {
            eventually("both reverts", || versions() == [2, 2]);
        }
        Action::Pass
    });
    let deploy = folder.deploy(&["--parallel", "--rollback", "--verify", "false", "--verify-job", &web.id]);
    deploy.env("NOMAD_ADDR", &proxy.address).run().exits(1);
    assert_live(&api, "a", 1);
    assert_live(&web, "a", 1);
}

#[test]
fn a_failure_is_printed_while_the_others_go_on() {
    let (folder, api, web) = two_jobs(0);
    let deploy = folder.deploy(&["--parallel", "--verify", &api.until_file("go"), "--verify-job", &api.id]);
    let running = deploy.args(&["--verify", "false", "--verify-job", &web.id]).spawn();
    let running = running.until_it_says(&format!("{} v1: failed, the verify command", web.id));
    api.write("go", "");
    assert_eq!(running.finish().exits(1).subject()["outcome"], "passed");
}

#[test]
fn a_release_that_is_overtaken_leaves_the_newer_one_whole() {
    let (folder, api, web) = two_jobs(0);
    let command = format!("echo begun; {}", api.until_file("go"));
    let running = folder
        .deploy(&["--rollback", "--verify", &command, "--verify-job", &api.id])
        .spawn()
        .until_it_says("begun");
    ship(&web, &web.service().release("newer"));
    api.write("go", "");
    running.finish().exits(4);
    assert_eq!((registered_release(&api), registered_release(&web)), ("b".into(), "newer".into()));
}

#[test]
fn a_job_that_is_scaled_meanwhile_is_still_deployed_and_one_that_is_stopped_is_not() {
    let (folder, api, web) = two_jobs(0);
    let during_api = |action: &dyn Fn(), go: &str| {
        let command = format!("echo begun; {}", api.until_file(go));
        let running =
            folder.deploy(&["--verify", &command, "--verify-job", &api.id]).spawn().until_it_says("begun");
        action();
        api.write(go, "");
        running.finish()
    };
    during_api(&|| web.scale(2), "scaled").exits(0);
    assert_eq!(registered_release(&web), "b");
    during_api(&|| web.stop(), "stopped").exits(4).says("stopped the job");
    assert_eq!(web.job()["Stop"], true);
}

#[test]
fn auto_revert_is_followed_for_the_rollback_timeout_and_not_for_what_is_left_of_the_run() {
    let scene = Scene::shared();
    let job = scene.service().update("auto_revert", true);
    ship(&scene, &job.clone().update("min_healthy_time", "6s"));
    let output =
        scene.deploy(&job.crashing()).args(&["--rollback-timeout", "1s", "--timeout", "0s"]).run().exits(1);
    assert_eq!(output.subject()["rollback"]["outcome"], "timed_out", "{output}");
}
