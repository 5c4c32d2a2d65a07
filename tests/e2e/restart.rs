//! `restart`: the verdict, and the state that it leaves.

use crate::helpers::{assert_live, live_ids, registered_release, ship};
use crate::support::{Action, Gate, Job, Proxy, Scene};

fn restart(scene: &Scene) -> Gate {
    scene.gate(&["restart", &scene.id])
}

/// It reads its secret once, at the start, and crashes if that is `bad`.
fn with_secret(scene: &Scene, job: Job) -> Job {
    scene.write("secret", "good");
    job.script(&format!("grep -q good {} || exit 3; exec sleep 3600", scene.path("secret"))).release("a")
}

#[test]
fn it_replaces_every_allocation_and_keeps_the_counts_and_the_source() {
    let scene = Scene::shared();
    let job = scene.service().release("a");
    ship(&scene, &job);
    scene.scale(2);
    scene.gate(&["wait", &scene.id]).run().exits(0);
    let before = live_ids(&scene);
    restart(&scene).args(&["--dry-run"]).run().exits(0).says("would restart v1, which has 2 allocations");
    assert_eq!(scene.version(), 1);

    let output = restart(&scene).args(&["--soak", "1s", "--verify", "true"]).run().exits(0);
    assert_eq!((output.check("soak"), output.check("verify"), scene.version()), ("passed", "passed", 2));
    assert_live(&scene, "a", 2);
    assert!(live_ids(&scene).iter().all(|id| !before.contains(id)));
    assert_eq!(scene.api.get(&format!("/v1/job/{}/submission?version=2", scene.id))["Source"], job.hcl());
    assert_eq!(scene.deploy(&job.count(2)).run().exits(0).result["changed"], false);
}

#[test]
fn a_bad_secret_costs_one_batch_and_the_restart_can_be_tried_again() {
    let scene = Scene::shared();
    ship(
        &scene,
        &with_secret(
            &scene,
            scene.service().count(3).update("max_parallel", 1).update("min_healthy_time", "4s"),
        ),
    );
    scene.write("secret", "bad");
    restart(&scene).run().exits(1).finds("task-exited");
    assert_eq!((scene.running(0), &scene.deployment(1)["Status"]), (2, &"failed".into()));
    scene.write("secret", "good");
    restart(&scene).run().exits(0);
    assert_live(&scene, "a", 3);
}

#[test]
fn its_canaries_are_held_or_promoted() {
    let scene = Scene::shared();
    ship(&scene, &scene.service().release("a").update("canary", 1));
    assert_eq!(
        restart(&scene).args(&["--canary", "hold"]).run().exits(0).result["outcome"],
        "awaiting_promotion"
    );
    assert_eq!(restart(&scene).run().exits(0).result["outcome"], "passed");
    assert_live(&scene, "a", 1);
}

#[test]
fn a_system_job_is_restarted_on_every_node() {
    let scene = Scene::shared();
    ship(&scene, &scene.system().release("a").update("max_parallel", 1));
    let before = live_ids(&scene);
    restart(&scene).run().exits(0);
    assert_live(&scene, "a", 2);
    assert!(live_ids(&scene).iter().all(|id| !before.contains(id)));
}

#[test]
fn it_never_ships_a_release_that_was_not_approved() {
    let (scene, healthy) = (Scene::shared(), Scene::shared());
    ship(&healthy, &healthy.service());
    let release = |name| scene.service().release(name).update("canary", 1);
    ship(&scene, &release("a"));
    let refuses = |why: &str, hint: &str| {
        let version = scene.version();
        restart(&healthy).args(&[&scene.id]).run().exits(5).says(why).hints("not-approved", hint);
        assert_eq!((scene.version(), healthy.version()), (version, 0));
    };
    scene.deploy(&release("held")).run().exits(0);
    refuses("v1 is held at its canaries", "nomad-gate promote");
    scene.deploy(&release("bad").crashing()).args(&["--rollback=false"]).run().exits(1);
    refuses("v2 has failed", "nomad-gate rollback");
    // This makes a version just as a restart does.
    scene.deploy(&release("bad").crashing()).args(&["--rerun", "--rollback=false"]).run().exits(1);
    refuses("v3 has failed", "nomad-gate rollback");
    scene.register(&scene.service().release("slow").update("min_healthy_time", "90s"));
    refuses("v4 is still under way", "nomad-gate promote");
}

#[test]
fn batch_and_stopped_jobs_are_refused() {
    let (batch, stopped) = (Scene::shared(), Scene::shared());
    ship(&batch, &batch.batch());
    restart(&batch).run().exits(5).says("is a batch job");
    ship(&stopped, &stopped.service());
    stopped.stop();
    restart(&stopped).run().exits(5).says("is stopped");
    assert_eq!((batch.version(), stopped.version()), (0, 1));
}

#[test]
fn a_lost_reply_restarts_once() {
    let scene = Scene::shared();
    ship(&scene, &scene.service().release("a"));
    let proxy = Proxy::once(&scene.api.address, |request| request.is_write(), Action::LoseReply(None));
    restart(&scene).env("NOMAD_ADDR", &proxy.address).run().exits(0);
    assert_eq!((scene.version(), proxy.writes().len()), (1, 1));
    assert_live(&scene, "a", 1);
}

#[test]
fn a_deploy_just_before_the_write_is_not_undone() {
    let scene = Scene::shared();
    ship(&scene, &scene.service().release("a"));
    let proxy = scene.rival_before(|request| request.is_write(), &scene.service().release("hotfix"));
    restart(&scene).env("NOMAD_ADDR", &proxy.address).run().exits(4);
    assert_eq!((scene.version(), registered_release(&scene)), (1, "hotfix".into()));
}

#[test]
fn it_says_beforehand_that_everything_would_go_down() {
    for job in [|scene: &Scene| scene.service(), |scene: &Scene| scene.system().without_update_block()] {
        let scene = Scene::shared();
        ship(&scene, &job(&scene));
        restart(&scene).args(&["--dry-run"]).run().exits(0).finds("will-be-down");
    }
}
