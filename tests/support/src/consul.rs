//! Real Consul agents on loopback, with ACLs on, and a Nomad cluster that registers its services there.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::sandbox::{Sandbox, claim_few_ports, find_binary};
use super::{Api, Cluster, Shape, eventually};

const TO_JOIN: Duration = Duration::from_secs(25);
const MANAGEMENT_TOKEN: &str = "6f1d0c52-7f0e-4b55-9c37-2d3a8e5b1c90";

/// Agent 0 is the server, and agent `n` serves Nomad's `node{n}`: Nomad clients that share an agent
/// deregister each other's services.
pub struct Consul {
    /// The server, with every right.
    pub api: Api,
    claim: TcpListener,
    sandbox: Sandbox,
}

impl Consul {
    pub fn start(clients: u16) -> Self {
        let mut consul =
            Self { api: Api::new(String::new()), claim: claim_few_ports(), sandbox: Sandbox::new() };
        consul.api = consul.agent(0);
        let count = |path: &str| consul.api.try_get(path).ok().and_then(|list| Some(list.as_array()?.len()));
        for arguments in ["tls ca create", "tls cert create -server", "tls cert create -cli"] {
            let made = consul.command().args(arguments.split(' ')).output().unwrap();
            assert!(made.status.success(), "{made:?}");
        }
        consul.start_agent(0);
        consul.sandbox.until_ready("consul0", || count("/v1/acl/tokens").is_some());
        for agent in 1..=clients {
            consul.start_agent(agent);
        }
        // Now and then an agent that starts beside a new server never gets into its catalog.
        let mut started = Instant::now();
        eventually("Consul's agents", || {
            let is_whole = count("/v1/catalog/nodes") == Some(usize::from(clients) + 1);
            if !is_whole && started.elapsed() > TO_JOIN {
                for agent in 1..=clients {
                    consul.kill_agent(agent);
                    consul.start_agent(agent);
                }
                started = Instant::now();
            }
            is_whole
        });
        consul
    }

    /// The agent's HTTP port; gossip and RPC follow it.
    fn port_of(&self, agent: u16) -> u16 {
        self.claim.local_addr().unwrap().port() + 1 + agent * 3
    }

    pub fn agent(&self, agent: u16) -> Api {
        Api::new(self.address_of(agent)).with_token("X-Consul-Token", MANAGEMENT_TOKEN)
    }

    fn address_of(&self, agent: u16) -> String {
        format!("http://127.0.0.1:{}", self.port_of(agent))
    }

    /// Also restarts one that was killed, with its data.
    pub fn start_agent(&self, agent: u16) {
        let name = format!("consul{agent}");
        let port = self.port_of(agent);
        let mut settings = json!({
            "node_name": name,
            "data_dir": self.sandbox.dir.join(&name),
            "bind_addr": "127.0.0.1",
            "ports": {"http": port, "serf_lan": port + 1, "server": port + 2, "serf_wan": -1, "dns": -1},
            "connect": {"enabled": true},
            "disable_update_check": true,
            // The agents share a host, whose ID would otherwise be theirs.
            "disable_host_node_id": true,
            "primary_datacenter": "dc1",
            "acl": {
                "enabled": true,
                "default_policy": "deny",
                "tokens": {"master": MANAGEMENT_TOKEN, "agent": MANAGEMENT_TOKEN},
            },
        });
        if agent == 0 {
            settings["server"] = true.into();
            settings["bootstrap"] = true.into();
            settings["performance"] = json!({"raft_multiplier": 1});
            settings["ports"]["https"] = self.tls_port().into();
            settings["verify_incoming_https"] = true.into();
            settings["ca_file"] = "consul-agent-ca.pem".into();
            settings["cert_file"] = "dc1-server-consul-0.pem".into();
            settings["key_file"] = "dc1-server-consul-0-key.pem".into();
        } else {
            settings["retry_join"] = json!([format!("127.0.0.1:{}", self.port_of(0) + 1)]);
            settings["retry_interval"] = "1s".into();
            settings["ports"]["grpc"] = (self.tls_port() - agent).into();
        }
        let file = self.sandbox.write(&format!("{name}.json"), settings.to_string());
        self.sandbox.start(&name, self.command().args(["agent", "-config-file"]).arg(file));
    }

    fn command(&self) -> Command {
        static BINARY: OnceLock<PathBuf> = OnceLock::new();
        let mut command = self.sandbox.command(BINARY.get_or_init(|| find_binary("consul")));
        command.current_dir(&self.sandbox.dir);
        command
    }

    fn tls_port(&self) -> u16 {
        self.claim.local_addr().unwrap().port() + 19
    }

    /// The variables with which a client reaches the server by mutual TLS.
    pub fn tls_environment(&self) -> [(&'static str, String); 6] {
        let file = |name: &str| self.sandbox.dir.join(name).display().to_string();
        [
            ("CONSUL_HTTP_ADDR", format!("127.0.0.1:{}", self.tls_port())),
            ("CONSUL_HTTP_SSL", "true".into()),
            ("CONSUL_TLS_SERVER_NAME", "server.dc1.consul".into()),
            ("CONSUL_CACERT", file("consul-agent-ca.pem")),
            ("CONSUL_CLIENT_CERT", file("dc1-cli-consul-0.pem")),
            ("CONSUL_CLIENT_KEY", file("dc1-cli-consul-0-key.pem")),
        ]
    }

    pub fn kill_agent(&self, agent: u16) {
        self.sandbox.kill(&format!("consul{agent}"));
    }

    /// The `consul` block of Nomad's `node{client}`.
    pub fn nomad_settings(&self, client: u16) -> String {
        format!(
            "consul {{\n address = \"127.0.0.1:{}\"\n token = \"{MANAGEMENT_TOKEN}\"\n}}\n",
            self.port_of(client)
        )
    }

    /// A token with a policy of these rules.
    pub fn token(&self, rules: &str) -> String {
        let name = format!("policy-{}", fastrand::u32(..));
        self.api.put("/v1/acl/policy", json!({"Name": name, "Rules": rules}));
        let token = self.api.put("/v1/acl/token", json!({"Policies": [{"Name": name}]}));
        token["SecretID"].as_str().unwrap().into()
    }

    /// The variables with which a client reaches Consul with every right.
    pub fn environment(&self) -> [(&'static str, String); 2] {
        [("CONSUL_HTTP_ADDR", self.api.address.clone()), ("CONSUL_HTTP_TOKEN", MANAGEMENT_TOKEN.into())]
    }

    /// The status of each check of a service.
    pub fn statuses(&self, service: &str) -> Vec<String> {
        let checks = self.api.list(&format!("/v1/health/checks/{service}"));
        checks.iter().map(|check: &Value| check["Status"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub fn until_all_are(&self, service: &str, status: &str) {
        eventually(&format!("the checks of {service} to be {status}"), || {
            let statuses = self.statuses(service);
            !statuses.is_empty() && statuses.iter().all(|one| one == status)
        });
    }
}

/// A Nomad client's options: those of `scripts/agent.hcl`, with these fingerprints and drivers let in.
pub(super) fn client_options(fingerprints: &[&str], drivers: &str) -> String {
    let mut denied = vec!["env_aws", "env_gce", "env_azure", "env_digitalocean", "consul", "vault"];
    denied.retain(|name| !fingerprints.contains(name));
    let denied = denied.join(",");
    format!(
        "options = {{\n \"fingerprint.denylist\" = \"{denied}\"\n \"driver.allowlist\" = \"{drivers}\"\n}}\n"
    )
}

pub struct ConsulCluster {
    pub nomad: Cluster,
    pub consul: Consul,
}

impl ConsulCluster {
    /// One client, for tests that leave agents and nodes alone.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<ConsulCluster> = OnceLock::new();
        SHARED.get_or_init(|| Self::with_clients(1))
    }

    pub fn with_clients(clients: u16) -> Self {
        let consul = Consul::start(clients);
        let mut shape = Shape { clients, ..Shape::default() };
        for client in 1..=clients {
            let options = client_options(&["consul"], "raw_exec");
            let settings = format!("client {{\n{options}}}\n{}", consul.nomad_settings(client));
            shape.agent_settings.insert(format!("node{client}"), settings);
        }
        let nomad = Cluster::start(shape);
        for client in 1..=clients {
            let version = || nomad.node(&format!("node{client}"))["Attributes"]["consul.version"].clone();
            eventually("Nomad to find Consul", || version().is_string());
        }
        Self { nomad, consul }
    }
}
