//! `rollback JOB`: the version that it chooses, and the state that it leaves.

use crate::helpers::{PERIODIC, assert_live, registered_release, ship};
use crate::support::{Action, Gate, Job, Proxy, Scene, eventually};

fn rollback(scene: &Scene) -> Gate {
    scene.gate(&["rollback", &scene.id])
}

fn release(scene: &Scene, name: &str) -> Job {
    scene.service().release(name)
}

#[test]
fn it_goes_back_once_however_often_it_is_pressed() {
    let scene = Scene::shared();
    for name in ["a", "b", "c"] {
        ship(&scene, &release(&scene, name));
    }
    let dry = rollback(&scene).args(&["--dry-run"]).run().exits(0).says("would go back from v2 to v1");
    assert_eq!((scene.version(), &dry.result["changed"]), (2, &false.into()));

    let first = rollback(&scene).run().exits(0).says("chose v1");
    assert_eq!((&first.result["changed"], first.check("health")), (&true.into(), "passed"));
    assert_live(&scene, "b", 1);
    let second = rollback(&scene).run().exits(0).says("v3 is already a return to v1");
    assert_eq!(
        (scene.version(), &second.result["changed"], second.check("health")),
        (3, &false.into(), "passed")
    );

    for _ in 0..2 {
        rollback(&scene).args(&["--to", "0"]).run().exits(0).never_says("not known to be good");
        assert_eq!(scene.version(), 4);
    }
    assert_live(&scene, "a", 1);
}

#[test]
fn a_stable_version_that_crashed_later_is_passed_over() {
    let scene = Scene::shared();
    ship(&scene, &release(&scene, "good"));
    let script = format!("{}; exit 3", scene.until_file("die"));
    ship(&scene, &release(&scene, "crashes").script(&script));
    scene.write("die", "");
    eventually("the crash", || scene.allocations().iter().any(|one| one["ClientStatus"] == "failed"));
    assert_eq!(scene.job()["Stable"], true);
    ship(&scene, &release(&scene, "latest"));

    rollback(&scene).run().exits(0).says("passing over v1, which was failing on node").says("chose v0");
    assert_live(&scene, "good", 1);
    rollback(&scene).args(&["--to", "1"]).run().exits(1).finds("not-known-good").finds("task-exited");
}

#[test]
fn a_version_that_was_replaced_between_two_restarts_is_passed_over() {
    let scene = Scene::shared();
    ship(&scene, &release(&scene, "good"));
    let script = format!("{}; exit 3", scene.until_file("die"));
    ship(&scene, &release(&scene, "loops").script(&script).restarts(1000));
    scene.write("die", "");
    let restarts = |one: &serde_json::Value| one["TaskStates"]["app"]["Restarts"].as_u64().unwrap_or(0);
    eventually("a crash loop", || scene.allocations().iter().any(|one| restarts(one) >= 2));
    ship(&scene, &release(&scene, "latest"));
    rollback(&scene).run().exits(0).says("passing over v1");
    assert_live(&scene, "good", 1);
}

#[test]
fn scalings_and_restarts_are_one_release_and_a_scaled_count_is_kept() {
    let scene = Scene::shared();
    ship(&scene, &release(&scene, "a"));
    ship(&scene, &release(&scene, "b"));
    scene.scale(2);
    scene.gate(&["wait", &scene.id]).run().exits(0);
    scene.gate(&["restart", &scene.id]).run().exits(0);
    rollback(&scene).run().exits(0).says("chose v0").says("2 of 2 healthy");
    assert_live(&scene, "a", 2);
}

#[test]
fn a_count_that_the_undone_release_set_is_restored() {
    let scene = Scene::shared();
    ship(&scene, &release(&scene, "a"));
    ship(&scene, &release(&scene, "b").count(2));
    rollback(&scene).run().exits(0);
    assert_live(&scene, "a", 1);
}

#[test]
fn held_canaries_are_rejected_each_time_they_are_tried() {
    let scene = Scene::shared();
    ship(&scene, &release(&scene, "a").update("canary", 1));
    for _ in 0..2 {
        let held = scene.deploy(&release(&scene, "b").update("canary", 1)).run().exits(0);
        assert_eq!(held.result["outcome"], "awaiting_promotion");
        assert_eq!(rollback(&scene).run().exits(0).result["outcome"], "passed");
        assert_live(&scene, "a", 1);
    }
}

#[test]
fn an_unfinished_rollout_of_a_system_job_is_taken_back_on_every_node() {
    let scene = Scene::shared();
    let system = |name| scene.system().release(name).update("max_parallel", 1);
    ship(&scene, &system("a"));
    scene.register(&system("b").update("min_healthy_time", "90s").update("stagger", "90s"));
    scene.until_running(1, 1);
    rollback(&scene).run().exits(0).says("chose v0");
    assert_live(&scene, "a", 2);
}

#[test]
fn a_periodic_job_goes_to_its_previous_version_that_was_not_a_stop() {
    let scene = Scene::shared();
    ship(&scene, &scene.batch().in_job(PERIODIC).release("a"));
    scene.stop();
    ship(&scene, &scene.batch().in_job(PERIODIC).release("b"));
    rollback(&scene).run().exits(0).says("chose v0");
    assert_eq!((registered_release(&scene), &scene.job()["Stop"]), ("a".into(), &false.into()));
}

#[test]
fn it_says_which_images_are_live() {
    let scene = Scene::shared();
    for image in ["shop/report:1", "shop/report:2"] {
        ship(&scene, &scene.batch().in_job("parameterized {}").image(image));
    }
    let output = rollback(&scene).run().exits(0);
    assert!(output.result["message"].as_str().unwrap().ends_with("on report:1"), "{output}");
}

#[test]
fn with_nowhere_to_go_for_one_job_none_is_touched() {
    let (scene, first, batch, stopped) = (Scene::shared(), Scene::shared(), Scene::shared(), Scene::shared());
    for name in ["a", "b"] {
        ship(&scene, &release(&scene, name));
        ship(&batch, &batch.batch().release(name));
        ship(&stopped, &stopped.batch().in_job(PERIODIC).release(name));
    }
    ship(&first, &first.service());
    stopped.stop();
    let prefix = &scene.id[..scene.id.len() - 1];
    for (other, code) in [
        (&*first.id, "nowhere-to-go"),
        (&batch.id, "invalid-usage"),
        (&stopped.id, "nowhere-to-go"),
        (prefix, "not-found"),
    ] {
        rollback(&scene).args(&[other]).run().exits(5).finds(code);
    }
    rollback(&scene).args(&["--to", "7"]).run().exits(5).hints("nowhere-to-go", "Nomad keeps v1, v0");
    rollback(&stopped).args(&["--to", "2"]).run().exits(5).says("v2 is a stop");
    assert_eq!((scene.version(), batch.version(), stopped.version()), (1, 1, 2));
}

#[test]
fn the_write_is_conditional_on_the_version_that_was_read() {
    let scene = Scene::shared();
    for name in ["a", "b"] {
        ship(&scene, &release(&scene, name));
    }
    let proxy = scene.rival_before(|request| request.is_write(), &release(&scene, "hotfix"));
    rollback(&scene).env("NOMAD_ADDR", &proxy.address).run().exits(4).says("someone else has registered v2");
    assert_eq!((scene.version(), registered_release(&scene)), (2, "hotfix".into()));
}

#[test]
fn a_lost_reply_goes_back_once() {
    for is_scaled in [false, true] {
        let scene = Scene::shared();
        for name in ["a", "b"] {
            ship(&scene, &release(&scene, name));
        }
        if is_scaled {
            scene.scale(2);
        }
        let before = scene.version();
        let proxy =
            Proxy::once(&scene.api.address, |request| request.is_write(), Action::LoseReply(Some(504)));
        rollback(&scene).env("NOMAD_ADDR", &proxy.address).run().exits(0);
        assert_eq!((scene.version(), proxy.writes().len()), (before + 1, 1));
        assert_live(&scene, "a", 1 + usize::from(is_scaled));
    }
}
