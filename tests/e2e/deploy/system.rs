//! From Nomad 1.11, a system job whose deployment has failed gets no other, and Nomad stops after each
//! batch. Earlier versions roll on by themselves, and have to end in the same state.

use serde_json::json;

use crate::helpers::{Fault, collect_until};
use crate::support::{Action, Cluster, Job, Proxy, Scene, Shape, eventually, nomad_is_at_least};

fn release(scene: &Scene, name: &str) -> Job {
    scene.system().release(name).update("max_parallel", 1)
}

/// Leaves every node running, and from 1.11 with a failed deployment behind it.
fn after_a_failed_deployment(scene: &Scene, nodes: usize) {
    abandon_an_update(scene, nodes, |name| release(scene, name));
}

fn abandon_an_update(scene: &Scene, nodes: usize, release: impl Fn(&str) -> Job) {
    scene.establish(&release("good"), nodes);
    if nomad_is_at_least(1, 11) {
        scene.register(&release("abandoned").update("min_healthy_time", "90s"));
        scene.until_running(1, 1);
        scene.steer_deployment(1, "fail");
        scene.until_evaluated();
        eventually("every node to run", || scene.live().len() == nodes);
    }
}

#[track_caller]
fn assert_everywhere(scene: &Scene, nodes: usize) {
    assert_eq!((scene.running(scene.version()), scene.live().len()), (nodes, nodes));
}

fn evaluations(proxy: &Proxy) -> usize {
    proxy.writes().iter().filter(|path| path.ends_with("/evaluate")).count()
}

#[test]
fn a_deploy_carries_the_rollout_to_every_node_without_reading_nodes() {
    let cluster = Cluster::start(Shape { clients: 3, acl: true, ..Shape::default() });
    let scene = Scene::on(&cluster);
    let token = cluster.token(r#"namespace "default" { capabilities = ["submit-job", "read-job"] }"#);
    after_a_failed_deployment(&scene, 3);
    let output = scene.deploy(&release(&scene, "next")).env("NOMAD_TOKEN", &token).run().exits(0);
    assert_everywhere(&scene, 3);
    assert_eq!(output.stderr.contains("asking for the next"), nomad_is_at_least(1, 11));

    // It works on two nodes and crashes on the third, so the rollback has two batches to undo.
    let script = format!("mkdir {0}1 || mkdir {0}2 || exit 3; exec sleep 3600", scene.path("slot"));
    let bad = scene.deploy(&release(&scene, "bad").script(&script)).args(&["--rollback"]);
    assert_eq!(bad.env("NOMAD_TOKEN", &token).run().exits(1).check("rollback"), "passed");
    assert_everywhere(&scene, 3);
}

#[test]
fn an_auto_revert_is_carried_to_every_node() {
    let scene = Scene::shared();
    scene.establish(&release(&scene, "good").update("auto_revert", true), 2);
    let script = format!("mkdir {} || exit 3; exec sleep 3600", scene.path("first"));
    let bad = release(&scene, "bad").script(&script).update("auto_revert", true);
    let output = scene.deploy(&bad).args(&["--rollback"]).run().exits(1);
    let by = if nomad_is_at_least(1, 11) { "auto_revert" } else { "nomad-gate" };
    assert_eq!((output.subject()["rollback"]["by"].as_str(), output.check("rollback")), (Some(by), "passed"));
    assert_everywhere(&scene, 2);
}

#[test]
fn a_bad_batch_stops_the_rollout_and_a_retry_does_not_spread_it() {
    let scene = Scene::shared();
    after_a_failed_deployment(&scene, 2);
    // It keeps running, since Nomad itself evaluates the job again when an allocation fails.
    let bad = release(&scene, "bad").failing_its_check().update("healthy_deadline", "8s");
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    for _ in 0..2 {
        scene
            .deploy(&bad)
            .args(&["--rollback=false", "--retry-failed=false"])
            .env("NOMAD_ADDR", &proxy.address)
            .run()
            .exits(1)
            .finds("check-failing");
    }
    if nomad_is_at_least(1, 11) {
        assert_eq!((proxy.writes(), scene.running(scene.version())), (vec!["/v1/jobs".to_owned()], 1));
    }
}

#[test]
fn a_failure_that_was_collected_is_not_blamed_on_the_nodes() {
    let cluster = Cluster::with_clients(2);
    // Nomad sometimes evaluates a job again when it fails. Those evaluations are taken away.
    let fail_and_collect = |scene: &Scene, job: &Job, reached: usize, left: usize| {
        scene.register(job);
        scene.until_running(scene.version(), reached);
        cluster.pause_scheduler(true);
        scene.write("die", "");
        eventually("the failures", || scene.live().len() == left);
        let pending = json!({"Filter": r#"Status == "pending""#});
        scene.api.send("DELETE", "/v1/evaluations", &pending).unwrap();
        cluster.pause_scheduler(false);
        collect_until(scene, "the failures to be collected", || scene.allocations().len() == left);
    };
    let script = |scene: &Scene| format!("{}; exit 3", scene.until_file("die"));

    let scene = Scene::on(&cluster);
    fail_and_collect(&scene, &scene.system().without_update_block().script(&script(&scene)), 2, 0);
    let wait = scene.gate(&["wait", &scene.id, "--placement-timeout", "0s"]);
    wait.run().exits(2).says("it failed and Nomad has collected it, or no eligible node");

    if nomad_is_at_least(1, 11) {
        let scene = Scene::on(&cluster);
        after_a_failed_deployment(&scene, 2);
        let bad = release(&scene, "bad").script(&script(&scene));
        fail_and_collect(&scene, &bad, 1, 1);
        for gate in [scene.gate(&["wait", &scene.id]), scene.deploy(&bad).args(&["--retry-failed=false"])] {
            let output = gate.args(&["--timeout", "20s"]).run();
            output.exits(1).says("no node runs v2, and Nomad has stopped").never_says("no eligible node");
        }
        std::fs::remove_file(scene.path("die")).unwrap();
        scene.deploy(&bad).run().exits(0);
        assert_everywhere(&scene, 2);
    }
}

#[test]
fn the_first_batch_is_held_as_the_canary() {
    let scene = Scene::shared();
    after_a_failed_deployment(&scene, 2);
    let job = release(&scene, "next").update("canary", 50);
    if nomad_is_at_least(1, 11) {
        for gate in [scene.deploy(&job), scene.deploy(&job), scene.gate(&["wait", &scene.id])] {
            let output = gate.args(&["--verify", "echo $NOMAD_GATE_ALLOCATIONS | wc -w"]).run().exits(0);
            assert_eq!(
                (output.result["outcome"].as_str(), scene.running(2)),
                (Some("awaiting_promotion"), 1)
            );
            output.says("1 of 1 canaries healthy").says("] | 1");
        }
    } else {
        scene.deploy(&job).run().exits(0);
    }
    assert_eq!(scene.gate(&["promote", &scene.id]).run().exits(0).result["outcome"], "passed");
    assert_everywhere(&scene, 2);
    assert_eq!(scene.deploy(&job).run().exits(0).result["changed"], false);
}

#[test]
fn wait_names_the_stall_and_the_way_out() {
    let scene = Scene::shared();
    after_a_failed_deployment(&scene, 2);
    scene.register(&release(&scene, "next"));
    let waited = scene.gate(&["wait", &scene.id]).run();
    if nomad_is_at_least(1, 11) {
        waited
            .exits(1)
            .finds("rollout-stalled")
            .says("1 of 2 nodes")
            .says(&format!("nomad-gate promote {}", scene.id));
        scene.gate(&["promote", &scene.id]).run().exits(0);
    } else {
        waited.exits(0);
    }
    assert_everywhere(&scene, 2);
}

#[test]
fn an_evaluation_is_asked_for_again_only_if_none_appeared() {
    let scene = Scene::shared();
    after_a_failed_deployment(&scene, 2);
    let is_evaluate = |request: &crate::support::Request| request.path().ends_with("/evaluate");
    let lost_reply = Fault::new(&scene, Action::LoseReply(Some(504)), is_evaluate);
    scene.deploy(&release(&scene, "a")).env("NOMAD_ADDR", lost_reply.set(true).address()).run().exits(0);
    assert_everywhere(&scene, 2);
    assert!(evaluations(&lost_reply.proxy) <= 1);

    let lost_request = Proxy::once(&scene.api.address, is_evaluate, Action::Drop);
    let output = scene.deploy(&release(&scene, "b")).env("NOMAD_ADDR", &lost_request.address).run().exits(0);
    assert_everywhere(&scene, 2);
    assert_eq!(evaluations(&lost_request), 2 * output.stderr.matches("asking for the next").count());
}

#[test]
fn a_group_with_a_count_of_zero_is_no_obstacle() {
    let scene = Scene::shared();
    let job = |name: &str| scene.system().release(name).and_group("idle", &scene.system().count(0));
    // The second evaluation stores `null` for that group in the finished deployment.
    for name in ["1", "1", "2"] {
        scene.deploy(&job(name)).args(&["--retry-for", "5s"]).run().exits(0);
    }
    // Older versions turn a system group's count of 0 into 1.
    assert_everywhere(&scene, if scene.job()["TaskGroups"][1]["Count"] == 0 { 2 } else { 4 });
}

#[test]
fn a_node_whose_old_allocation_fails_before_its_turn_still_gets_the_release() {
    let scene = Scene::shared();
    let script = format!("{}; exit 3", scene.until_file("die"));
    abandon_an_update(&scene, 2, |name| release(&scene, name).script(&script));
    let running = scene.deploy(&release(&scene, "next").update("min_healthy_time", "5s")).spawn();
    let running = running.until_it_says(" healthy");
    scene.write("die", "");
    running.finish().exits(0).says("2 of 2 healthy");
    assert_everywhere(&scene, 2);
}

#[test]
fn a_promotion_reaches_a_node_whose_old_allocation_failed_while_the_canary_was_held() {
    let scene = Scene::shared();
    let script = format!("{}; exit 3", scene.until_file("die"));
    abandon_an_update(&scene, 2, |name| release(&scene, name).script(&script));
    let job = release(&scene, "next").update("canary", 50).update("min_healthy_time", "5s");
    let running = scene.deploy(&job).spawn().until_it_says(" healthy");
    scene.write("die", "");
    // Nomad may fill the empty node by itself, and then nothing is left to hold.
    let outcome = running.finish().exits(0).result["outcome"].clone();
    assert!(outcome == "awaiting_promotion" || scene.running(scene.version()) == 2, "{outcome}");
    assert_eq!(scene.gate(&["promote", &scene.id]).run().exits(0).result["outcome"], "passed");
    assert_everywhere(&scene, 2);
}
