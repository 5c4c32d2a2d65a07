//! The addresses that `--verify` is given.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::cluster::Cluster;
use crate::consul;
use crate::http::Result;
use crate::nomad::model::{Allocation, Job, Port, ServiceRegistration, allocation_of_service};

/// Lists of `host:port`, by the name of their variable without its `NOMAD_GATE_`.
pub fn of(
    cluster: &Cluster,
    job: &Job,
    allocations: &[&Allocation],
) -> Result<BTreeMap<String, Vec<String>>> {
    let groups: HashMap<&str, &str> =
        allocations.iter().map(|one| (one.id.as_str(), one.group.as_str())).collect();
    let mut ports: BTreeMap<String, Vec<Port>> = BTreeMap::new();
    for allocation in cluster.nomad.ports(&job.id)? {
        if groups.contains_key(allocation.id.as_str()) {
            ports.insert(allocation.id.clone(), allocation.ports());
        }
    }
    let mut lists = BTreeMap::<String, Vec<String>>::new();
    for service in registrations(cluster, job, allocations) {
        let Some((id, group)) = allocation_of_service(&service.id).and_then(|id| groups.get_key_value(id))
        else {
            continue;
        };
        if service.address.is_empty() || service.port == 0 {
            continue;
        }
        let declared = job.group(group).into_iter().flat_map(|group| group.all_services());
        let labels = declared.map(|declared| declared.port_label.as_str());
        let label =
            labels.filter(|label| service.id.ends_with(&format!("-{label}"))).max_by_key(|label| label.len());
        let port = Port {
            label: label.unwrap_or_default().to_owned(),
            value: service.port,
            host_ip: service.address,
        };
        lists.entry(variable("SERVICE", &service.service_name)).or_default().push(address(&port));
        // The runner is likelier to reach a port of the host than an address inside it.
        let known = ports.entry((*id).to_owned()).or_default();
        if !known.iter().any(|other| other.label == port.label || address(other) == address(&port)) {
            known.push(port);
        }
    }
    for port in ports.values().flatten() {
        for name in ["ADDRESSES".to_owned(), variable("ADDRESSES", &port.label)] {
            lists.entry(name).or_default().push(address(port));
        }
    }
    Ok(lists)
}

/// These only add to the ports, so a failure to read them does not fail the run.
fn registrations(cluster: &Cluster, job: &Job, allocations: &[&Allocation]) -> Vec<ServiceRegistration> {
    let mut registrations = Vec::new();
    if job.groups.iter().flat_map(|group| group.all_services()).any(|service| service.is_native()) {
        registrations = cluster.nomad.for_evidence().services(&job.id).unwrap_or_default();
    }
    let mut names = BTreeSet::new();
    for group in job.groups.iter().filter(|group| group.consul_services().next().is_some()) {
        names.extend(consul::known_names(job, group));
        if group.consul_services().any(|service| service.is_named_by_client()) {
            let ids: Vec<&str> = allocations.iter().map(|allocation| allocation.id.as_str()).collect();
            let found = cluster
                .consul
                .consul()
                .and_then(|consul| consul.unless_down()?.services_of(&consul::scopes(job, group), &ids));
            names.extend(found.unwrap_or_default());
        }
    }
    for name in &names {
        let Ok(health) = cluster.consul.consul().and_then(|consul| consul.unless_down()?.health(name)) else {
            continue;
        };
        for instance in health.instances.into_iter().filter(|instance| !instance.is_sidecar()) {
            let address = instance.host().to_owned();
            let service = instance.service;
            registrations.push(ServiceRegistration {
                id: service.id,
                service_name: service.name,
                address,
                port: service.port,
            });
        }
    }
    registrations
}

fn variable(prefix: &str, name: &str) -> String {
    format!("{prefix}_{}", name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

fn address(port: &Port) -> String {
    let Port { host_ip, value, .. } = port;
    if host_ip.contains(':') { format!("[{host_ip}]:{value}") } else { format!("{host_ip}:{value}") }
}
