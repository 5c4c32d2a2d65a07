//! Services whose checks are in Consul.

mod access;
mod checks;
mod nodes;

use crate::support::{Consul, ConsulCluster, Gate, Job, Scene};

pub const UNJUDGED: &str = "were not judged";

/// A service on the shared cluster, whose check fails while the file `sick` exists.
pub fn scene() -> (&'static Consul, Scene<'static>, Job) {
    let ConsulCluster { nomad, consul } = ConsulCluster::shared();
    let scene = Scene::on(nomad);
    let job = scene.service().checked_in_consul(&scene.path("sick"));
    (consul, scene, job)
}

/// With the policy that the manual gives.
pub fn reading(consul: &Consul, gate: Gate) -> Gate {
    let policy = &crate::helpers::documented_policy("### Consul");
    gate.env("CONSUL_HTTP_ADDR", &consul.api.address).env("CONSUL_HTTP_TOKEN", consul.token(policy))
}

pub fn sicken(consul: &Consul, scene: &Scene) {
    consul.until_all_are(&scene.id, "passing");
    scene.write("sick", "");
    consul.until_all_are(&scene.id, "critical");
}
