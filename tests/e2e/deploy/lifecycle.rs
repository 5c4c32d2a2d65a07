//! Tasks that run before, beside and after the main one.

use crate::helpers::{assert_live, lifecycle, ship};
use crate::support::Scene;

#[test]
fn how_a_version_shut_down_is_not_held_against_it() {
    let sidecar = "lifecycle {\nhook = \"prestart\"\nsidecar = true\n}";
    for (script, hook) in [
        ("exit 1", lifecycle("poststop")),
        ("trap 'exit 1' INT; while :; do sleep 0.2; done", sidecar.into()),
    ] {
        let scene = Scene::shared();
        ship(&scene, &scene.service().release("a"));
        ship(&scene, &scene.service().release("b").task("tidy", script, &hook));
        ship(&scene, &scene.service().release("c"));
        scene.gate(&["rollback", &scene.id]).run().exits(0);
        assert_live(&scene, "b", 1);
    }
}

#[test]
fn a_poststop_task_at_fault_is_named_before_a_purge_deletes_its_log() {
    let scene = Scene::shared();
    ship(&scene, &scene.service().task("tidy", "echo tidy-$((6*7)) >&2; exit 9", &lifecycle("poststop")));
    scene.gate(&["stop", &scene.id, "--purge"]).run().says("web/tidy exited with code 9").says("tidy-42");
}
