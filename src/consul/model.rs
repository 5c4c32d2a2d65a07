//! What Consul sends back. These name only the fields that we use.

use serde::Deserialize;

/// One registration of a service, with its own checks and those of its node.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Instance {
    pub node: Node,
    pub service: Service,
    pub checks: Option<Vec<Check>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Node {
    pub address: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Service {
    #[serde(rename = "ID")]
    pub id: String,
    #[serde(rename = "Service")]
    pub name: String,
    pub kind: String,
    pub address: String,
    pub port: u16,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Check {
    #[serde(rename = "CheckID")]
    pub id: String,
    pub name: String,
    pub status: String,
    /// Consul refreshes it when the status changes, and otherwise only every few minutes.
    pub output: String,
    #[serde(rename = "Type")]
    pub kind: String,
    #[serde(rename = "ServiceID")]
    pub service_id: String,
    pub service_name: String,
}

impl Instance {
    pub fn service_checks(&self) -> impl Iterator<Item = &Check> {
        self.checks
            .iter()
            .flatten()
            .filter(|check| check.service_id == self.service.id && !check.is_maintenance())
    }

    /// By itself, or with its node.
    pub fn is_in_maintenance(&self) -> bool {
        self.checks.iter().flatten().any(Check::is_maintenance)
    }

    pub fn is_sidecar(&self) -> bool {
        self.service.kind == "connect-proxy"
    }

    /// The check that fails when the node's agent is dead. The agent's other checks then keep their last status.
    pub fn dead_agent(&self) -> Option<&Check> {
        self.checks.iter().flatten().find(|check| check.id == "serfHealth" && !check.is_passing())
    }

    /// A service that names no address has its node's.
    pub fn host(&self) -> &str {
        if self.service.address.is_empty() { &self.node.address } else { &self.service.address }
    }
}

impl Check {
    pub fn is_passing(&self) -> bool {
        self.status == "passing"
    }

    fn is_maintenance(&self) -> bool {
        self.id == "_node_maintenance" || self.id.starts_with("_service_maintenance:")
    }

    pub fn is_warning(&self) -> bool {
        self.status == "warning"
    }

    /// Whether it could be what Nomad makes of a check of this type. Before Consul 1.7 there is no telling.
    pub fn may_be_of_type(&self, declared: &str) -> bool {
        // Nomad runs a script itself, and reports to a TTL check.
        self.kind.is_empty()
            || self.kind.eq_ignore_ascii_case(declared)
            || (self.kind == "ttl" && declared == "script")
    }

    /// An HTTP check that got a reply says `HTTP GET <url>: 503 Service Unavailable Output: <body>`.
    pub fn http_status(&self) -> Option<u16> {
        let (_, status) = self.output.strip_prefix("HTTP ")?.split_once(": ")?;
        status.get(..3)?.parse().ok()
    }
}
