//! What a node command's result says, on a first run and on a later one.

use crate::helpers::collect_until;
use crate::support::{Cluster, Scene};

#[test]
fn a_failed_drain_does_not_pass_once_its_allocations_are_collected() {
    let cluster = Cluster::with_clients(2);
    let _hog = super::drain::fill_node2(&cluster);
    let scene = Scene::on(&cluster);
    scene.establish(&scene.service(), 1);
    let drain = || scene.gate(&["drain", "node1", "--keep-ineligible", "--placement-timeout", "1s"]).run();
    drain().exits(2);
    collect_until(&scene, "the drained allocation to be collected", || scene.allocations().is_empty());
    drain().exits(2).says(&format!("{}/web", scene.id));
    scene.stop();
    drain().exits(0);
}

#[test]
fn the_result_of_a_node_command_says_whether_it_changed_anything() {
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    for (arguments, changed) in [
        (&["undrain", "node1"][..], false),
        (&["drain", "node1", "--dry-run"], false),
        (&["drain", "node1"], true),
        (&["undrain", "node1"], true),
        (&["prune", "--yes"], false),
    ] {
        assert_eq!(scene.gate(arguments).run().exits(0).result["changed"], changed, "{arguments:?}");
    }
}
