//! Why the scheduler has no room for a group.

use super::symptom::Symptom;
use crate::jobspec::Place;
use crate::nomad::model::{Exhaustion, Filter, Group, Job, Kind, Shortage};
use crate::result::Code;
use crate::words;

const BATCH_ROOM_HINT: &str =
    "ask for less or add capacity; for a job that runs in waves, set --placement-timeout above one wave";
const HOST_NETWORK_HINT: &str =
    "add a host_network of that name to a client, or correct the port's host_network";
const PORT_HINT: &str = "the port is taken, or reserved by the client: free it, or use a dynamic one";
const DEVICE_HINT: &str = "check the device block, and that a node's device plugin has one free";
const VOLUME_IN_USE_HINT: &str =
    "another allocation holds the volume: stop it first; a canary or a count above 1 cannot share it";

pub fn shortage_symptoms<'a>(group: &str, shortage: Option<&Shortage>, job: &Job) -> Vec<Symptom<'a>> {
    named_symptoms(group, group, shortage, job)
}

/// For a group that runs on no node, once Nomad has collected all that would say why.
pub fn collected_symptom<'a>(group: &str, job: &Job) -> Symptom<'a> {
    let Reason { code, why, .. } = no_nodes(job);
    let message = format!("{group} runs nowhere: it failed and Nomad has collected it, or {why}");
    let hint = "deploy it with --rerun to see which";
    Symptom { hint: Some(hint.to_owned()), ..Symptom::new(code, group, message) }
}

/// `name` is the group as people should read it.
pub fn named_symptoms<'a>(
    name: &str,
    group: &str,
    shortage: Option<&Shortage>,
    job: &Job,
) -> Vec<Symptom<'a>> {
    let mut reasons = Vec::new();
    if let (Some(shortage), Some(group)) = (shortage, job.group(group)) {
        let unplaced = Unplaced { job, group, shortage };
        for (dimension, &nodes) in &shortage.dimension_exhausted {
            reasons.push((dimension.as_str(), unplaced.exhausted(dimension, nodes)));
        }
        for quota in &shortage.quota_exhausted {
            reasons.push((quota, unplaced.over_quota(quota)));
        }
        if shortage.is_unexplained() {
            reasons.push(("", unplaced.unexplained()));
        }
        // A job for every node is meant to skip those that a constraint rules out.
        if !job.kind().runs_on_every_node() || reasons.is_empty() {
            for (filter, text, nodes) in shortage.filters() {
                reasons.push((text, unplaced.filtered(filter, text, nodes)));
            }
        }
    }
    if reasons.is_empty() {
        reasons.push(("", no_nodes(job)));
    }
    let symptom = |(variant, reason): (&str, Reason)| Symptom {
        variant: variant.to_owned(),
        place: Some(reason.place),
        hint: Some(reason.hint.to_owned()),
        ..Symptom::new(reason.code, name, format!("{name} cannot be placed: {}", reason.why))
    };
    reasons.into_iter().map(symptom).collect()
}

struct Reason {
    code: Code,
    why: String,
    place: Place,
    hint: &'static str,
}

fn no_nodes(job: &Job) -> Reason {
    let pool = if job.node_pool.is_empty() { "default" } else { &job.node_pool };
    let datacenters =
        if job.datacenters.is_empty() { "*".to_owned() } else { words::some_of(&job.datacenters, 5) };
    Reason {
        code: Code::NoNodes,
        why: format!("no eligible node is ready in datacenter {datacenters} and node pool {pool}"),
        place: Place::Datacenters,
        hint: "check `datacenters`, `node_pool` and `nomad node status`",
    }
}

struct Unplaced<'a> {
    job: &'a Job,
    group: &'a Group,
    shortage: &'a Shortage,
}

impl Unplaced<'_> {
    fn nodes(&self, nodes: usize) -> String {
        // These are tried a node at a time, and only one attempt is kept.
        if self.job.kind().runs_on_every_node() {
            return "a node".to_owned();
        }
        format!("{nodes} of {}", words::count(self.shortage.nodes_evaluated.max(nodes), "node"))
    }

    /// Nomad does not say which of them is meant.
    fn host_volumes(&self) -> String {
        let volumes = self.group.volumes.values().filter(|volume| !volume.is_csi());
        volumes.map(|volume| volume.source.as_str()).collect::<Vec<_>>().join(" or ")
    }

    fn devices(&self) -> String {
        let devices = self.group.tasks.iter().flat_map(|task| &task.resources.devices);
        devices.map(|device| device.name.as_str()).collect::<Vec<_>>().join(" or ")
    }

    fn resources(&self) -> Place {
        Place::Resources { group: self.group.name.clone(), task: None }
    }

    fn over_quota(&self, quota: &str) -> Reason {
        Reason {
            code: Code::QuotaExhausted,
            why: format!("quota: {quota}"),
            place: self.resources(),
            hint: "raise the quota, or ask for less",
        }
    }

    fn unexplained(&self) -> Reason {
        let nodes = self.nodes(self.shortage.nodes_evaluated);
        let ports = self.group.networks.iter().flat_map(|network| &network.reserved_ports);
        let ports: Vec<String> = ports.map(|port| format!("{}={}", port.label, port.value)).collect();
        if ports.is_empty() {
            return Reason {
                code: Code::ResourcesExhausted,
                why: format!("there is no room on {nodes}, and Nomad gives no reason"),
                place: self.resources(),
                hint: "check that the ports and devices that it asks for are free",
            };
        }
        Reason {
            code: Code::PortCollision,
            why: format!("Nomad gives no reason, as when port {} is not free on {nodes}", ports.join(" or ")),
            place: Place::Network { group: self.group.name.clone() },
            hint: PORT_HINT,
        }
    }

    fn exhausted(&self, dimension: &str, nodes: usize) -> Reason {
        let nodes = self.nodes(nodes);
        let of_network = |hint| Reason {
            code: Code::PortCollision,
            why: format!("{dimension} on {nodes}"),
            place: Place::Network { group: self.group.name.clone() },
            hint,
        };
        let reason = |why, place, hint| Reason { code: Code::ResourcesExhausted, why, place, hint };
        let group = Place::Group(self.group.name.clone());
        match Exhaustion::of(dimension) {
            Exhaustion::Port => of_network(PORT_HINT),
            Exhaustion::DynamicPorts => {
                of_network("widen the client's range of dynamic ports, or add a node")
            }
            Exhaustion::HostNetwork => of_network(HOST_NETWORK_HINT),
            Exhaustion::VolumeWriter => {
                let why = format!(
                    "host volume {} allows one writer, and is in use on {nodes}",
                    self.host_volumes()
                );
                reason(why, group, VOLUME_IN_USE_HINT)
            }
            Exhaustion::Device => reason(
                format!("no device {} is free on {nodes}", self.devices()),
                self.resources(),
                DEVICE_HINT,
            ),
            Exhaustion::AllocationLimit => {
                let why = format!("the limit on allocations is reached on {nodes}");
                reason(why, group, "raise the client's node_max_allocs, or add a node")
            }
            Exhaustion::Resource => {
                let is_batch = self.job.kind() == Kind::Batch;
                let hint = if is_batch { BATCH_ROOM_HINT } else { "ask for less, or add capacity" };
                reason(format!("{dimension} exhausted on {nodes}"), self.resources(), hint)
            }
        }
    }

    fn filtered(&self, filter: Filter, text: &str, nodes: usize) -> Reason {
        let nodes = self.nodes(nodes);
        let name = self.group.name.clone();
        let (why, hint) = match filter {
            Filter::Driver => (
                format!("a task's driver is missing on {nodes}"),
                "check `driver`, and `nomad node status -verbose`",
            ),
            Filter::HostVolume => (
                format!("host volume {} is missing or unavailable on {nodes}", self.host_volumes()),
                "check the volume's source, and that a node has that volume, in the mode asked for and not in use",
            ),
            Filter::CsiVolume => (
                format!("a CSI volume is not available to {nodes}: {text}"),
                "check the volume's source, and `nomad volume status` in the job's namespace",
            ),
            Filter::CsiVolumeInUse => (text.to_owned(), VOLUME_IN_USE_HINT),
            Filter::CsiPlugin => (text.to_owned(), "check `nomad plugin status`"),
            Filter::Device => (format!("device {} is missing on {nodes}", self.devices()), DEVICE_HINT),
            Filter::HostNetwork => (format!("{text} on {nodes}"), HOST_NETWORK_HINT),
            Filter::NetworkMode => (
                format!("its network mode is not available on {nodes}"),
                "bridge mode needs a Linux client that runs as root, with the CNI plugins; cni/NAME needs that CNI config",
            ),
            Filter::CniPlugin => (
                format!("a CNI plugin is missing or too old on {nodes} ({text})"),
                "install the CNI plugins in the client's cni_path, and restart the client",
            ),
            Filter::Consul => (
                format!("Consul is missing or too old on {nodes} ({text})"),
                "run a recent Consul agent on the node, or give the services provider = \"nomad\"",
            ),
            Filter::Vault => (
                format!("Vault is not available on {nodes} ({text})"),
                "enable `vault` in the client's configuration, and check that Vault is unsealed and in reach",
            ),
            Filter::SecretsPlugin => (
                format!("a secrets plugin is missing on {nodes} ({text})"),
                "check the secret block's provider, and install its plugin on the client",
            ),
            Filter::NomadClient => (
                format!("the Nomad client does not offer what the job uses on {nodes} ({text})"),
                "upgrade the client, or turn the feature on in its configuration",
            ),
            Filter::Constraint => (
                format!("constraint {text} rules out {nodes}"),
                "change the constraint, or add a node that meets it",
            ),
        };
        let place = match filter {
            Filter::Device => self.resources(),
            Filter::HostNetwork | Filter::NetworkMode | Filter::CniPlugin => Place::Network { group: name },
            // This is the group itself where the jobspec has no such constraint.
            _ => Place::Constraint { group: name, text: text.to_owned() },
        };
        let code = if filter == Filter::Driver { Code::DriverMissing } else { Code::ConstraintUnmet };
        Reason { code, why, place, hint }
    }
}
