//! Real Nomad clusters and what runs beside them, jobspecs for them, and the real binary to point at them.
//! The tests, the scorecard and the benchmark share them.
#![cfg(unix)]

mod api;
mod cluster;
mod consul;
mod door;
mod gate;
mod http;
mod image;
mod issuer;
mod job;
mod prometheus;
mod proxy;
pub mod purge;
mod registry;
mod sandbox;
mod scene;
pub mod situations;
mod stack;
mod vault;

use std::time::{Duration, Instant};

pub use api::Api;
pub use cluster::{Cluster, Shape, nomad_binary, nomad_is_at_least};
pub use consul::{Consul, ConsulCluster};
pub use door::{APP, Door};
pub use gate::{Gate, Output, Running, gate_binary};
pub use http::{Request, Response};
pub use image::Image;
pub use issuer::Issuer;
pub use job::Job;
pub use prometheus::Prometheus;
pub use proxy::{Action, Proxy};
pub use registry::{Login, Registry};
pub use scene::Scene;
pub use stack::Stack;
pub use vault::Vault;

/// Only a test that is going to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}
