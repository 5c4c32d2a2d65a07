//! The real binary against Nomad with Docker, a registry, CNI, Consul and Vault. Run it with
//! `scripts/test-containers`. The file is not `main.rs`, or plain `cargo test` would run it.
#![cfg(target_os = "linux")]

mod images;
mod logins;
mod networks;
mod pinning;
mod preflight;
mod release;
mod tasks;
mod vault;

use test_support::{Job, Scene, Stack};

/// A corner of the shared stack, and a service that runs BusyBox there.
fn scene() -> (&'static Stack, Scene<'static>, Job) {
    let stack = Stack::shared();
    let scene = Scene::on(&stack.nomad);
    let job = scene.service().image(&stack.busybox()).in_task("kill_timeout = \"1s\"");
    (stack, scene, job)
}

/// The number of the jobspec's first line that has `text`.
fn line_of(job: &Job, text: &str) -> usize {
    job.hcl().lines().position(|line| line.contains(text)).unwrap() + 1
}

mod situations {
    use test_support::situations::prove;
    test_support::docker_tests!();
}
