//! What a red run takes back with no flag, and what it leaves.

use crate::helpers::{assert_live, mortal, registered_release, ship};
use crate::support::{Cluster, Job, Scene, eventually, nomad_is_at_least};

#[test]
fn the_failed_job_goes_back_and_the_others_stay() {
    let (good, bad) = (Scene::shared(), Scene::shared());
    let deploy = |name, job: Job| {
        good.gate(&[
            "deploy",
            &good.jobspec(&good.service().release(name)),
            &good.jobspec(&job.release(name)),
        ])
    };
    deploy("a", bad.service()).run().exits(0);
    deploy("b", bad.service().crashing()).run().exits(1);
    assert_live(&good, "b", 1);
    assert_live(&bad, "a", 1);
    bad.deploy(&bad.service().release("c")).args(&["--verify", "false"]).run().exits(1);
    assert_live(&bad, "a", 1);
}

#[test]
fn not_over_new_data_or_against_the_jobspec_unless_asked() {
    let sticky: fn(Job) -> Job = |job| job.in_group("ephemeral_disk {\nsticky = true\n}");
    for (edit, why) in [(sticky, "sticky"), (|job| job.update("auto_revert", false), "auto_revert = false")] {
        let scene = Scene::shared();
        ship(&scene, &edit(scene.service().release("a")));
        let bad = edit(scene.service().release("b").crashing());
        scene.deploy(&bad).run().exits(1).says(why).says(&format!("nomad-gate rollback {} --to 0", scene.id));
        assert_eq!(registered_release(&scene), "b");
        scene.deploy(&bad).args(&["--rollback"]).run().exits(1);
        assert_live(&scene, "a", 1);
    }
}

#[test]
fn an_unchanged_job_that_was_failing_takes_nothing_back() {
    let (good, ill) = (Scene::shared(), Scene::shared());
    let deploy = |name| {
        good.gate(&[
            "deploy",
            "--rollback",
            &good.jobspec(&good.service().release(name)),
            &good.jobspec(&mortal(&ill)),
        ])
    };
    deploy("a").run().exits(0);
    ill.write("die", "");
    eventually("the crash", || ill.live().is_empty());
    deploy("b").run().exits(1);
    assert_live(&good, "b", 1);
}

#[test]
fn a_parked_version_is_one_to_go_back_to() {
    let scene = Scene::shared();
    ship(&scene, &scene.service().release("a"));
    ship(&scene, &scene.service().release("b").count(0));
    scene.deploy(&scene.service().release("c").crashing()).run().exits(1);
    assert_live(&scene, "b", 0);
}

#[test]
fn the_stable_version_is_not_blamed_for_the_failures_after_it() {
    let scene = Scene::shared();
    ship(&scene, &scene.service().release("good"));
    for number in 0..7 {
        scene
            .deploy(&scene.service().release(&number.to_string()).crashing())
            .args(&["--rollback=false"])
            .run()
            .exits(1);
    }
    scene.gate(&["rollback", &scene.id]).run().exits(0);
    assert_live(&scene, "good", 1);
}

#[test]
fn a_batch_job_that_has_started_is_never_killed() {
    let scene = Scene::shared();
    let running = scene
        .deploy(&scene.batch().script("exec sleep 3600").count(1).and_group("big", &scene.batch().too_big()));
    running.args(&["--timeout", "15s"]).run().exits(3).never_says("\"withdrawn\":true");
    assert_eq!((scene.job()["Stop"].as_bool(), scene.live().len()), (Some(false), 1));
}

#[test]
fn a_bad_system_job_does_not_stay_to_spread_and_keeps_its_canaries() {
    let cluster = Cluster::with_clients(3);
    let scene = Scene::on(&cluster);
    let canaries = if nomad_is_at_least(1, 11) { 30 } else { 0 };
    let job = |name| scene.system().release(name).update("max_parallel", 1).update("canary", canaries);
    ship(&scene, &job("a"));
    scene.deploy(&job("b").crashing()).run().exits(1);
    assert_live(&scene, "a", 3);
    let third_fails = format!("mkdir {0}1 || mkdir {0}2 || exit 3; exec sleep 3600", scene.path("started"));
    scene
        .deploy(&job("c").script(&third_fails))
        .args(&["--canary", "promote", "--rollback=false"])
        .run()
        .exits(1);
    assert_eq!(scene.job()["TaskGroups"][0]["Update"]["Canary"], canaries);
}

#[test]
fn nor_over_data_that_an_earlier_failed_version_has_had() {
    let scene = Scene::shared();
    let job = |name| scene.service().release(name).in_group("ephemeral_disk {\nsticky = true\n}");
    ship(&scene, &job("a"));
    scene.deploy(&job("b").crashing()).run().exits(1);
    let unplaced = scene.deploy(&job("c").too_big()).args(&["--placement-timeout", "0s"]);
    unplaced.run().exits(2).says("web of v1 has run over a sticky disk");
    assert_eq!(registered_release(&scene), "c");
}

#[test]
fn promote_knows_of_auto_revert_false_with_no_record() {
    let scene = Scene::shared();
    let job = |name| scene.service().release(name).update("canary", 1).update("auto_revert", false);
    ship(&scene, &job("a"));
    // The first stores no source, and the second leaves no result file.
    let path = scene.write("job.hcl", format!("variable \"unused\" {{}}\n{}", job("b").hcl()));
    let from_result =
        (vec!["deploy", &path, "--var", "unused=1", "--result", "run.json"], vec!["--from", "run.json"]);
    let spelt = scene.jobspec(&job("c"));
    for (deploy, operands) in [from_result, (vec!["deploy", &spelt], vec![&scene.id])] {
        scene.gate(&deploy).run().exits(0);
        let purge = ["var", "purge", &format!("nomad-gate/{}", scene.id)];
        assert!(scene.cluster.cli().args(purge).output().unwrap().status.success());
        scene
            .gate(&["promote", "--verify", "false"])
            .args(&operands)
            .run()
            .exits(1)
            .says("auto_revert = false");
    }
}

#[test]
fn a_job_that_fails_again_when_it_is_retried_takes_no_other_back() {
    let (good, bad) = (Scene::shared(), Scene::shared());
    ship(&good, &good.service().release("a"));
    bad.deploy(&bad.service().crashing()).run().exits(1);
    let deploy = good.deploy(&good.service().release("b")).args(&[&bad.jobspec(&bad.service().crashing())]);
    deploy.args(&["--rollback"]).run().exits(1).finds("retried");
    assert_live(&good, "b", 1);
}

#[test]
fn a_batch_version_that_waits_for_the_last_one_to_end_is_withdrawn() {
    let scene = Scene::shared();
    scene.establish(
        &scene.batch().script("trap '' INT TERM; sleep 3600").in_task("kill_timeout = \"30s\""),
        1,
    );
    scene.deploy(&scene.batch()).args(&["--timeout", "8s"]).run().exits(3).finds("withdrawn");
}
