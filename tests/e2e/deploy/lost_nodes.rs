//! Work on a dead node is lost, whatever Nomad lists.

use crate::support::{Cluster, Scene};

#[test]
fn a_sysbatch_job_does_not_wait_for_a_dead_node() {
    let cluster = Cluster::with_clients(2);
    let scene = Scene::on(&cluster);
    let running = scene.deploy(&scene.sysbatch().script(&scene.until_file("go"))).spawn();
    scene.until_running(0, 2);
    cluster.kill_agent("node2");
    scene.write("go", "");
    running.finish().exits(1).finds("node-lost");
}

/// After an election Nomad gives its nodes five minutes.
#[test]
fn a_soak_with_no_check_needs_its_nodes_heard_from() {
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    let flags = ["--soak", "10s", "--retry-for", "25s", "--rollback=false"];
    let running = scene.deploy(&scene.service()).args(&flags).spawn().until_it_says("soaking");
    let server = cluster.leader();
    cluster.kill_agent("node1");
    cluster.kill_agent(&server);
    cluster.start_agent(&server);
    let output = running.finish().says("node1");
    assert!(matches!(output.code, Some(1 | 6)), "{output}");
}
