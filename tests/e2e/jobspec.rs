//! `render` beside `nomad job run -output`, and what bad jobspecs are told.

use crate::support::Scene;

#[test]
fn render_prints_what_the_cli_prints() {
    let scene = Scene::shared();
    let path = scene.jobspec(&scene.service());
    let theirs = scene.cluster.cli().args(["job", "run", "-output", &path]).output().unwrap();
    assert_eq!(
        scene.gate(&["render", &path]).run().exits(0).stdout,
        String::from_utf8(theirs.stdout).unwrap()
    );
}
