//! `rollback`, `stop` and `restart`: the verdict, and the state that each leaves.

mod access;
mod restart;
mod rollback;
mod rollback_from;
mod stop;

use crate::support::{Job, Output, Scene};

pub const PERIODIC: &str = "periodic {\ncron = \"0 0 1 1 *\"\n}";

/// Deploys it as a pipeline would, canaries and all.
#[track_caller]
pub fn ship(scene: &Scene, job: &Job) -> Output {
    scene.deploy(job).args(&["--canary", "promote"]).run().exits(0)
}

/// The `RELEASE` of the job's current version.
pub fn registered_release(scene: &Scene) -> String {
    scene.job()["TaskGroups"][0]["Tasks"][0]["Env"]["RELEASE"].as_str().unwrap().to_owned()
}

/// The current version is this release, and it is all that runs.
#[track_caller]
pub fn assert_live(scene: &Scene, release: &str, count: usize) {
    let state = (registered_release(scene), scene.running(scene.version()), scene.live().len());
    assert_eq!(state, (release.to_owned(), count, count));
}
