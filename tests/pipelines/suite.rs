//! The action and `ci-examples/` under act and gitlab-ci-local, against Nomad with ACLs, Docker and Consul.
//! Run it with `scripts/test-pipelines`. The file is not `main.rs`, or plain `cargo test` would run it.
#![cfg(target_os = "linux")]

mod act;
mod github;
mod gitlab;
mod jenkins;
mod project;
