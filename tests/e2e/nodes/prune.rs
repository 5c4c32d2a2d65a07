//! `prune`: which nodes are removed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::{Action, Cluster, Output, Proxy, Scene, eventually, nomad_is_at_least};

fn depart(scene: &Scene, node: &str) {
    scene.gate(&["drain", node]).run().exits(0);
    scene.cluster.kill_agent(node);
}

fn until_status(cluster: &Cluster, node: &str, status: &str) {
    eventually(&format!("{node} to be {status}"), || cluster.node(node)["Status"] == status);
}

fn actions(output: &Output) -> Value {
    output.result["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|node| (node["name"].as_str().unwrap().to_owned(), node["action"].clone()))
        .collect()
}

#[test]
fn only_what_has_left_is_removed() {
    let cluster = Cluster::with_clients(4);
    let scene = Scene::on(&cluster);
    let prune = |flags: &[&str]| scene.gate(&["prune", "--down-for", "0s"]).args(flags).run();
    prune(&["--yes"]).exits(0).says("nothing to prune");

    // node1 departs; node2 was drained once, returned, and crashes; node3 is cut off; node4 lives.
    let tolerant = if nomad_is_at_least(1, 8) {
        "disconnect {\nlost_after = \"1h\"\n}"
    } else {
        "max_client_disconnect = \"1h\""
    };
    scene.establish(&scene.service().on_node("node3").in_group(tolerant), 1);
    scene.gate(&["drain", "node2"]).run().exits(0);
    cluster.set_eligible("node2", true);
    depart(&scene, "node1");
    cluster.kill_agent("node2");
    cluster.kill_agent("node3");
    [("node1", "down"), ("node2", "down"), ("node3", "disconnected")]
        .iter()
        .for_each(|(node, status)| until_status(&cluster, node, status));
    cluster.set_eligible("node2", false);

    assert_eq!(
        actions(&prune(&[]).exits(0).says("dry run")),
        json!({"node1": "would_remove", "node2": "kept", "node3": "kept"})
    );
    scene.gate(&["prune", "--yes"]).run().exits(0).says("less than --down-for 1h");
    prune(&["--yes", "--datacenter", "dc2"]).exits(0).says("nothing to prune");
    prune(&["--yes", "--include-undrained", "--max", "1"]).exits(5).finds("too-many-nodes");
    assert_eq!(scene.api.list("/v1/nodes").len(), 4);

    let output = prune(&["--yes"]).exits(0).says("without a drain").says("disconnected");
    assert_eq!(
        (&actions(&output)["node1"], &output.subject()["status"], cluster.node("node1").is_null()),
        (&json!("removed"), &json!("down"), true)
    );
    assert_eq!(
        actions(&prune(&["--yes", "--include-undrained", "--name", "node*"]).exits(0)),
        json!({"node2": "removed", "node3": "kept"})
    );
    let mut left: Vec<String> =
        scene.api.list("/v1/nodes").iter().map(|node| node["Name"].as_str().unwrap().to_owned()).collect();
    left.sort();
    assert_eq!(left, ["node3", "node4"]);
}

#[test]
fn a_node_that_comes_back_after_the_listing_is_kept() {
    let cluster = Arc::new(Cluster::with_clients(1));
    let scene = Scene::on(&cluster);
    depart(&scene, "node1");
    until_status(&cluster, "node1", "down");
    let (looks, returning) = (AtomicUsize::new(0), Arc::downgrade(&cluster));
    let proxy = Proxy::start(&scene.api.address, move |request| {
        if request.path().starts_with("/v1/node/")
            && request.path().ends_with("/allocations")
            && looks.fetch_add(1, Ordering::SeqCst) == 1
        {
            returning.upgrade().unwrap().start_agent("node1");
        }
        if looks.load(Ordering::SeqCst) > 1 {
            until_status(&returning.upgrade().unwrap(), "node1", "ready");
        }
        Action::Pass
    });
    let output = scene
        .gate(&["prune", "--down-for", "0s", "--yes"])
        .env("NOMAD_ADDR", &proxy.address)
        .run()
        .exits(0)
        .says("it is ready");
    assert_eq!((actions(&output), proxy.writes().len()), (json!({"node1": "kept"}), 0));
}

#[test]
fn the_list_is_on_disk_before_the_first_purge() {
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    depart(&scene, "node1");
    until_status(&cluster, "node1", "down");
    let (result, copy) = (scene.dir().join("run.json"), scene.dir().join("at-purge.json"));
    let proxy = Proxy::start(&scene.api.address, move |request| {
        if request.is_write() {
            std::fs::copy(&result, &copy).unwrap();
        }
        Action::Pass
    });
    let prune = scene.gate(&["prune", "--down-for", "0s", "--yes", "--result", "run.json"]);
    prune.env("NOMAD_ADDR", &proxy.address).run().exits(0);
    let then: Value = serde_json::from_str(&scene.read("at-purge.json")).unwrap();
    assert_eq!((&then["outcome"], &then["nodes"][0]["name"]), (&json!("unknown"), &json!("node1")));
}
