//! Consul agents that die, and drains of services with Consul checks. Each has a cluster of its own.

use super::{UNJUDGED, reading};
use crate::support::{Action, ConsulCluster, Job, Proxy, Scene, eventually};

#[test]
fn a_dead_agent_fails_a_soak_and_a_dead_server_leaves_it_without_a_verdict() {
    let ConsulCluster { nomad, consul } = &ConsulCluster::with_clients(1);
    let scene = Scene::on(nomad);
    let job = scene.service().checked_in_consul("/nonexistent");
    scene.establish(&job, 1);
    let soak = |arguments: &[&str]| {
        reading(consul, scene.deploy(&job)).args(arguments).spawn().until_it_says("soak")
    };

    let running = soak(&["--soak", "10m", "--rollback=false"]);
    consul.kill_agent(1);
    running.finish().exits(1).says("the node's Consul agent is dead");
    assert_eq!(consul.statuses(&scene.id), ["passing"]);

    consul.start_agent(1);
    eventually("the agent to be back", || {
        consul.api.list(&format!("/v1/health/service/{}?passing", scene.id)).len() == 1
    });
    let strict = soak(&["--soak", "10m", "--retry-for", "3s"]);
    let lenient = soak(&["--soak", "10s", "--checks", "optional"]);
    consul.kill_agent(0);
    lenient.finish().exits(0).says(UNJUDGED).says("cannot reach Consul");
    strict.finish().exits(6).finds("checks-unreadable");
}

#[test]
fn checks_that_never_reach_consul_point_to_the_nodes_agent() {
    let ConsulCluster { nomad, consul } = &ConsulCluster::with_clients(1);
    let scene = Scene::on(nomad);
    let job = scene.service().checked_in_consul("/nonexistent").update("healthy_deadline", "10s");
    consul.kill_agent(1);
    let output = reading(consul, scene.deploy(&job)).run().exits(1).never_says("fails its check");
    output.says("Consul agent");
}

/// Starts the job on node1. On node2 its check fails while the file `sick-on-node2` exists.
fn on_node1(scene: &Scene, count: usize, healthy_deadline: &str) -> Job {
    let migrate =
        format!("migrate {{\nmin_healthy_time = \"2s\"\nhealthy_deadline = {healthy_deadline:?}\n}}");
    let sick = scene.path("sick-on-${node.unique.name}");
    let job = scene
        .service()
        .checked_in_consul(&sick)
        .count(count)
        .update("max_parallel", count)
        .in_group(&migrate);
    scene.cluster.set_eligible("node2", false);
    scene.establish(&job, count);
    scene.cluster.set_eligible("node2", true);
    job
}

#[test]
fn a_drain_whose_only_replacement_is_critical_fails_with_or_without_access() {
    let ConsulCluster { nomad, consul } = &ConsulCluster::with_clients(2);
    for has_access in [false, true] {
        let scene = Scene::on(nomad);
        nomad.set_eligible("node1", true);
        on_node1(&scene, 1, "20s");
        scene.write("sick-on-node2", "");
        let drain = scene.gate(&["drain", "node1"]);
        if has_access {
            reading(consul, drain).run().exits(1).says("critical in Consul");
        } else {
            drain.run().exits(1).says(&format!("look in Consul at ready of service {}", scene.id));
        }
    }
}

#[test]
fn a_drain_is_cancelled_before_the_next_allocation_moves_with_or_without_access() {
    let ConsulCluster { nomad, consul } = &ConsulCluster::with_clients(2);
    let silent = Proxy::serving(|_| Action::Hang);
    for (address, cause) in [
        ("", "no Consul address was given"),
        (&silent.address, "cannot reach Consul"),
        (&consul.api.address, "critical in Consul"),
    ] {
        let scene = Scene::on(nomad);
        on_node1(&scene, 2, "15s");
        scene.write("sick-on-node2", "");
        let drain = reading(consul, scene.gate(&["drain", "node1"])).env("CONSUL_HTTP_ADDR", address);
        drain.run().exits(1).says("the drain was cancelled").says(cause);
        assert_eq!(scene.running_on("node1"), 1);
    }
}

#[test]
fn with_no_access_a_drain_passes_on_nomads_mark_and_not_before() {
    let cluster = ConsulCluster::with_clients(2);
    let scene = Scene::on(&cluster.nomad);
    on_node1(&scene, 1, "100s");
    let sick = scene.write("sick-on-node2", "");
    // The replacement outlasts its min_healthy_time, which is all that can be seen without Consul.
    let drain = || scene.gate(&["drain", "node1"]);
    let first = drain().spawn();
    eventually("the replacement to run", || scene.running_on("node2") == 1);
    drain().args(&["--timeout", "5s"]).run().exits(3).says("Nomad has yet to mark");
    std::fs::remove_file(sick).unwrap();
    first.finish().exits(0).never_says("were not judged");
    assert_eq!(scene.live()[0]["DeploymentStatus"]["Healthy"], true);
}
