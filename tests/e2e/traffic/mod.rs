//! Requests through a real Traefik, and metrics from a real Prometheus.

mod foresight;
mod metrics;
mod probes;

use crate::support::{Door, Gate, Job, Scene};

/// Longer than the shared door takes to notice.
const DELAY: &str = "shutdown_delay = \"5s\"";

/// Two allocations, which lose nothing when they are replaced.
fn site(scene: &Scene, fail_every: usize) -> Job {
    scene.service().routed(fail_every).count(2).in_task(DELAY)
}

fn open(scene: &Scene, job: &Job, door: &Door) {
    scene.establish(job, 2);
    door.until_served(&scene.id);
}

fn probing(gate: Gate, scene: &Scene, door: &Door) -> Gate {
    gate.args(&[
        "--probe",
        &door.url(),
        "--probe-header",
        &format!("Host: {}", scene.id),
        "--probe-settle",
        "6s",
    ])
}
