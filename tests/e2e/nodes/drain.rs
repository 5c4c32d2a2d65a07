//! `drain` and `undrain`, each on a cluster of its own.

use rustix::process::Signal;
use serde_json::json;

use crate::helpers::{documented_policy, live_ids};
use crate::support::{Action, Cluster, Job, Proxy, Scene, Shape, eventually};

fn movable(job: Job) -> Job {
    let migrate = "migrate {\nmax_parallel = 1\nmin_healthy_time = \"3s\"\nhealthy_deadline = \"20s\"\n}";
    job.update("max_parallel", 3).in_group(migrate)
}

/// Starts the job on node1, and then opens node2 to it.
fn on_node1(scene: &Scene, job: &Job, count: usize) {
    scene.cluster.set_eligible("node2", false);
    scene.establish(job, count);
    scene.cluster.set_eligible("node2", true);
}

/// Leaves node2 no room, until the job is stopped.
pub fn fill_node2(cluster: &Cluster) -> Scene<'_> {
    let (scene, node) = (Scene::on(cluster), cluster.node("node2"));
    let memory = node["NodeResources"]["Memory"]["MemoryMB"].as_u64().unwrap();
    scene.establish(&scene.service().on_node("node2").memory(memory as usize - 10), 1);
    scene
}

/// Whether it is draining, and whether it is eligible.
fn state(cluster: &Cluster, node: &str) -> (bool, bool) {
    let node = cluster.node(node);
    (!node["DrainStrategy"].is_null(), node["SchedulingEligibility"] == "eligible")
}

const DRAINED: (bool, bool) = (false, false);

const IN_SERVICE: (bool, bool) = (false, true);

#[test]
fn work_moves_with_its_disk_and_system_jobs_can_stay() {
    let cluster = Cluster::with_clients(2);
    let (scene, system) = (Scene::on(&cluster), Scene::on(&cluster));
    let script = format!(
        "d=$NOMAD_ALLOC_DIR/data/born; [ -e $d ] || echo ${{node.unique.name}} > $d; cp $d {}-${{node.unique.name}}; exec sleep 3600",
        scene.path("on")
    );
    on_node1(
        &scene,
        &movable(scene.service())
            .script(&script)
            .in_group("ephemeral_disk {\nmigrate = true\nsticky = true\n}"),
        1,
    );
    system.establish(&system.system(), 2);

    let dry =
        scene.gate(&["drain", "node1", "--dry-run", "-ignore-system"]).run().exits(0).finds("briefly-down");
    dry.says(&format!("{}/web: 1 allocation would move", scene.id))
        .says(&format!("{}/web: 1 allocation would stay", system.id));
    assert_eq!(state(&cluster, "node1"), IN_SERVICE);

    let output = scene
        .gate(&["drain", "-enable", "-yes", "-ignore-system", "-m", "kernel", "-meta", "by=ci", "node1"])
        .run()
        .exits(0);
    assert_eq!(
        (scene.running_on("node2"), scene.read("on-node2"), system.running_on("node1")),
        (1, "node1\n".into(), 1)
    );
    assert_eq!(
        (state(&cluster, "node1"), &cluster.node("node1")["LastDrain"]["Meta"]),
        (DRAINED, &json!({"message": "kernel", "by": "ci"}))
    );
    assert_eq!(
        (output.check("system"), &output.subject()["name"], &output.subject()["eligible"]),
        ("passed", &json!("node1"), &json!(false))
    );

    let prefix = cluster.node("node1")["ID"].as_str().unwrap()[..8].to_owned();
    scene.gate(&["drain", &prefix]).run().exits(0);
    assert!(
        system
            .allocations()
            .iter()
            .all(|one| one["NodeName"] != "node1" || one["ClientStatus"] == "complete")
    );
    scene.gate(&["undrain", "node1", "--keep-ineligible"]).run().exits(0);
    assert_eq!(state(&cluster, "node1"), DRAINED);
    scene.gate(&["undrain", "node1"]).run().exits(0).says("ready and eligible");
    assert_eq!(state(&cluster, "node1"), IN_SERVICE);
}

#[test]
fn a_task_that_ignores_its_kill_signal_is_waited_for() {
    for (flags, code) in [(&["--force"][..], 0), (&["--deadline", "1s"], 1)] {
        let cluster = Cluster::with_clients(1);
        let scene = Scene::on(&cluster);
        let script = format!("trap '' INT TERM; echo $$ > {}; while :; do sleep 1; done", scene.path("pid"));
        scene.establish(&scene.batch().script(&script).in_task("kill_timeout = \"8s\""), 1);
        eventually("the task to be deaf", || scene.has("pid") && scene.read("pid").ends_with('\n'));
        let output = scene.gate(&["drain", "node1"]).args(flags).run().exits(code);
        let pid = rustix::process::Pid::from_raw(scene.read("pid").trim().parse().unwrap()).unwrap();
        assert!(code == 1 || rustix::process::test_kill_process(pid).is_err(), "the task still runs");
        assert!(output.finding("task-killed")["message"].as_str().unwrap().contains(&scene.id));
    }
}

#[test]
fn with_no_room_elsewhere_the_drain_is_cancelled() {
    let cluster = Cluster::with_clients(2);
    let scene = Scene::on(&cluster);
    let _hog = fill_node2(&cluster);
    let job = movable(scene.service()).count(2);
    scene.establish(&job, 2);
    let drain = |flags: &[&str]| {
        scene
            .gate(&["drain", "node1", "--placement-timeout", "2s"])
            .args(flags)
            .run()
            .exits(2)
            .finds("resources-exhausted")
    };

    let output =
        scene.gate(&["drain", "node1", "node2"]).run().exits(2).says("can run on no other eligible node");
    assert_eq!(scene.running_on("node1"), 2);
    assert_eq!(
        (state(&cluster, "node1"), state(&cluster, "node2"), &output.result["nodes"][1]["outcome"]),
        (IN_SERVICE, IN_SERVICE, &json!("skipped"))
    );
    drain(&[]).says("the drain was cancelled");
    assert!(state(&cluster, "node1") == IN_SERVICE && scene.running_on("node1") >= 1);

    scene.deploy(&job).run().exits(0);
    drain(&["--keep-ineligible"]);
    assert_eq!((state(&cluster, "node1"), scene.running_on("node1")), (DRAINED, 1));
}

#[test]
fn no_abort_leaves_it_draining_and_a_second_run_joins() {
    let cluster = Cluster::with_clients(2);
    let scene = Scene::on(&cluster);
    let hog = fill_node2(&cluster);
    scene.establish(&movable(scene.service()).count(2), 2);
    scene
        .gate(&["drain", "node1", "--placement-timeout", "1s", "--no-abort"])
        .run()
        .exits(2)
        .finds("resources-exhausted")
        .says("draining");
    let deadline = cluster.node("node1")["DrainStrategy"]["ForceDeadline"].clone();
    assert!(deadline.is_string());

    let running =
        scene.gate(&["drain", "node1", "--deadline", "5h"]).spawn().until_it_says("joining the drain");
    assert_eq!(cluster.node("node1")["DrainStrategy"]["ForceDeadline"], deadline);
    hog.stop();
    running.finish().exits(0).says("2 of 2 healthy elsewhere");
    assert_eq!(scene.running_on("node2"), 2);
}

#[test]
fn unhealthy_replacements_cancel_the_drain_and_the_rest_survive() {
    let cluster = Cluster::with_clients(2);
    let scene = Scene::on(&cluster);
    scene.write("sick-node2", "");
    on_node1(&scene, &movable(scene.service()).count(3).checked(&scene.path("sick-${node.unique.name}")), 3);
    scene.gate(&["drain", "node1"]).run().exits(1).finds("check-failing").says("the database is away");
    assert_eq!((state(&cluster, "node1"), scene.running_on("node1")), (IN_SERVICE, 2));
}

#[test]
fn a_replacement_that_crashes_fails_the_drain() {
    let cluster = Cluster::with_clients(2);
    let scene = Scene::on(&cluster);
    on_node1(
        &scene,
        &movable(scene.service())
            .count(2)
            .script("[ ${node.unique.name} = node1 ] && exec sleep 3600; echo no GPU >&2; exit 3"),
        2,
    );
    scene.gate(&["drain", "node1"]).run().exits(1).says("| no GPU");
    assert_eq!((state(&cluster, "node1"), scene.running_on("node1")), (IN_SERVICE, 1));
}

#[test]
fn a_group_that_was_unhealthy_before_is_only_a_warning() {
    let cluster = Cluster::with_clients(2);
    let scene = Scene::on(&cluster);
    on_node1(&scene, &movable(scene.service()).checked(&scene.path("sick")), 1);
    scene.write("sick", "");
    let checks = format!("/v1/client/allocation/{}/checks", scene.live()[0]["ID"].as_str().unwrap());
    eventually("the check to fail", || scene.api.get(&checks).to_string().contains("failure"));
    scene.gate(&["drain", "node1"]).run().exits(0).finds("already-unhealthy");
    assert_eq!(state(&cluster, "node1"), DRAINED);
}

#[test]
fn a_drain_that_is_cancelled_interrupted_or_loses_its_node_is_no_pass() {
    let cluster = Cluster::with_clients(2);
    let scene = Scene::on(&cluster);
    on_node1(&scene, &scene.batch().script("sleep 3600"), 1);
    let drain = || scene.gate(&["drain", "node1"]).spawn().until_it_says("1 still on the node");

    let running = drain();
    cluster.post_to_node("node1", "drain", json!({"DrainSpec": null, "MarkEligible": true}));
    running.finish().exits(4).says("someone else cancelled");

    let running = drain();
    running.signal(Signal::TERM);
    running.finish().exits(143).says("draining, which goes on");
    scene.gate(&["drain", "node1", "--timeout", "3s", "--deadline", "1h"]).run().exits(3);
    assert_eq!(state(&cluster, "node1"), (true, false));

    let running = drain();
    cluster.kill_agent("node1");
    running.finish().exits(1).says("the node is down").finds("node-lost");

    let running = scene.gate(&["undrain", "node1"]).spawn().until_it_says("waiting for it to be ready");
    cluster.start_agent("node1");
    running.finish().exits(0);
}

#[test]
fn several_nodes_are_fenced_first_so_that_work_moves_once() {
    let cluster = Cluster::with_clients(3);
    let scene = Scene::on(&cluster);
    cluster.set_eligible("node3", false);
    let prefers_node2 = "affinity {\nattribute = \"${node.unique.name}\"\nvalue = \"node2\"\n}";
    on_node1(&scene, &movable(scene.service()).in_group(prefers_node2), 1);
    cluster.set_eligible("node3", true);
    scene.gate(&["drain", "node9"]).run().exits(5).finds("not-found");
    let twins = Proxy::start(&scene.api.address, |_| {
        Action::Rewrite(|reply| reply.replace("\"node2\"", "\"node1\""))
    });
    scene
        .gate(&["drain", "node1"])
        .env("NOMAD_ADDR", &twins.address)
        .run()
        .exits(5)
        .says(cluster.node("node2")["ID"].as_str().unwrap());

    let lossy = Proxy::start(&scene.api.address, |request| {
        if request.is_write() { Action::LoseReply(None) } else { Action::Pass }
    });
    scene.gate(&["drain", "node1", "node2"]).env("NOMAD_ADDR", &lossy.address).run().exits(0);
    assert_eq!((scene.allocations().len(), scene.running_on("node3"), lossy.writes().len()), (2, 1, 4));
}

#[test]
fn a_token_that_cannot_see_every_namespace_changes_nothing() {
    let cluster = Cluster::start(Shape { acl: true, ..Shape::default() });
    let scene = Scene::on(&cluster).in_namespace("secret");
    let policy = documented_policy("### Draining");
    let drain = |rules: &str| scene.gate(&["drain", "node1"]).env("NOMAD_TOKEN", cluster.token(rules)).run();
    drain(&policy.replace('*', "default")).exits(6).says("all namespaces");
    drain(&format!("{policy}\nnamespace \"sec*\" {{ policy = \"deny\" }}")).exits(6).says("sec*");
    drain(&policy.replace("write", "read")).exits(6).says("node:write");
    assert_eq!(state(&cluster, "node1"), IN_SERVICE);
    drain(&policy).exits(0);
    assert_eq!(state(&cluster, "node1"), DRAINED);
}

#[test]
fn a_canary_is_no_replacement_and_a_second_try_does_not_pass_on_the_empty_node() {
    let cluster = Cluster::with_clients(2);
    let scene = Scene::on(&cluster);
    on_node1(
        &scene,
        &movable(scene.service()).script("[ ${node.unique.name} = node1 ] && exec sleep 3600; exit 3"),
        1,
    );
    cluster.set_eligible("node1", false);
    scene.deploy(&movable(scene.service()).update("canary", 1)).run().exits(0);
    for _ in 0..2 {
        scene.gate(&["drain", "node1"]).run().exits(1).says("exited with code 3");
        assert_eq!(state(&cluster, "node1"), DRAINED, "it was out of scheduling before");
        eventually("the node to be empty", || {
            scene
                .allocations()
                .iter()
                .all(|one| one["NodeName"] != "node1" || one["ClientStatus"] == "complete")
        });
    }
}

#[test]
fn a_replacement_that_had_to_wait_for_room_has_left_its_disk_behind() {
    let cluster = Cluster::with_clients(2);
    let scene = Scene::on(&cluster);
    let hog = fill_node2(&cluster);
    let script = format!(
        "d=$NOMAD_ALLOC_DIR/data/born; [ -e $d ] || echo ${{node.unique.name}} > $d; cp $d {}; exec sleep 3600",
        scene.path("born")
    );
    let job = movable(scene.service()).script(&script);
    scene.establish(&job.in_group("ephemeral_disk {\nmigrate = true\nsticky = true\n}"), 1);
    let running = scene.gate(&["drain", "node1", "--no-deadline"]).spawn().until_it_says("cannot be placed");
    hog.stop();
    running.finish().exits(1).says("without its ephemeral disk");
    assert_eq!(scene.read("born"), "node2\n");
}

#[test]
fn with_no_deadline_given_a_drain_is_cancelled_before_it_kills_batch_work() {
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    scene.establish(&scene.batch().script("exec sleep 3600"), 1);
    // One that is under way, whose deadline is near.
    cluster.post_to_node("node1", "drain", json!({"DrainSpec": {"Deadline": 15_000_000_000_u64}}));
    scene.gate(&["drain", "node1"]).run().exits(3).says("the drain was cancelled");
    assert_eq!((state(&cluster, "node1"), scene.live().len()), (IN_SERVICE, 1));
}

#[test]
fn a_service_that_can_run_on_no_other_node_is_not_stopped_unless_by_force() {
    let cluster = Cluster::with_clients(2);
    let scene = Scene::on(&cluster);
    let by_pattern = "attribute = \"${node.unique.name}\"\nregexp = \"1$\"";
    for (constraint, count) in [("distinct_hosts = true", 2), (by_pattern, 1)] {
        scene.establish(
            &scene.service().count(count).in_group(&format!("constraint {{\n{constraint}\n}}")),
            count,
        );
        let output = scene.gate(&["drain", "node1"]).run().exits(2).says("can run on no other eligible node");
        assert_eq!((state(&cluster, "node1"), scene.running_on("node1")), (IN_SERVICE, 1), "{output}");
    }
    let before = live_ids(&scene);
    scene.gate(&["drain", "node1", "--force", "--placement-timeout", "0s"]).run().exits(2);
    // The node is back in service, so another may take its place at once.
    eventually("the allocation to be stopped", || live_ids(&scene) != before);
}
