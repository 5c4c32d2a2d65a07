//! Where an allocation can be reached.

use std::collections::BTreeMap;

model! {
    /// An allocation as `/v1/allocations?resources=true` lists it.
    struct AllocationPorts(id: String = "ID") {
        allocated_resources: AllocatedResources,
    }

    struct AllocatedResources {
        shared: SharedResources,
        tasks: BTreeMap<String, TaskResources>,
    }

    struct SharedResources {
        ports: Vec<Port>,
    }

    struct TaskResources {
        networks: Vec<TaskNetwork>,
    }

    /// A `network` block in a task's `resources`.
    struct TaskNetwork {
        ip: String = "IP",
        reserved_ports: Vec<Port>,
        dynamic_ports: Vec<Port>,
    }

    struct Port {
        label: String,
        value: u16,
        host_ip: String = "HostIP",
    }

    /// One instance of a service. Only here does an address that a driver gave to a task show.
    struct ServiceRegistration(id: String = "ID") {
        service_name: String,
        address: String,
        port: u16,
    }
}

impl AllocationPorts {
    /// The group's ports, and then its tasks'.
    pub fn ports(&self) -> Vec<Port> {
        let mut ports = self.allocated_resources.shared.ports.clone();
        for network in self.allocated_resources.tasks.values().flat_map(|task| &task.networks) {
            for port in network.reserved_ports.iter().chain(&network.dynamic_ports) {
                ports.push(Port { host_ip: network.ip.clone(), ..port.clone() });
            }
        }
        ports
    }
}

/// The allocation that a service belongs to. Its ID has the same form in Nomad and in Consul:
/// `_nomad-task-<allocation>-<task or group>-<service>-<port label>`.
pub fn allocation_of_service(service_id: &str) -> Option<&str> {
    const UUID_LENGTH: usize = 36;
    service_id.strip_prefix("_nomad-task-")?.get(..UUID_LENGTH)
}
