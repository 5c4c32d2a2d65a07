//! Throwaway clusters of real Nomad agents on loopback.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use serde_json::{Value, json};

use super::sandbox::{SCRIPTS, Sandbox, claim_ports, find_binary};
use super::{Api, eventually};

const PORTS_A_CLUSTER: u16 = 500;
const PORTS_A_CLIENT: u16 = 90;

pub fn nomad_binary() -> &'static Path {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    BINARY.get_or_init(|| find_binary("nomad"))
}

pub fn nomad_is_at_least(major: u32, minor: u32) -> bool {
    static VERSION: OnceLock<Vec<u32>> = OnceLock::new();
    let version = VERSION.get_or_init(|| {
        let text = String::from_utf8(
            Command::new(nomad_binary()).arg("version").env_clear().output().unwrap().stdout,
        )
        .unwrap();
        text.trim_start_matches("Nomad v").split('.').take(2).map(|part| part.parse().unwrap()).collect()
    });
    version[..] >= [major, minor][..]
}

#[derive(Clone)]
pub struct Shape {
    pub servers: u16,
    pub clients: u16,
    pub acl: bool,
    /// Mutual TLS, with certificates from `nomad tls` in the cluster's folder.
    pub tls: bool,
    /// More of each `client` block.
    pub client_settings: &'static str,
    /// A last configuration file for an agent, by its name.
    pub agent_settings: BTreeMap<String, String>,
    /// More variables for every agent.
    pub agent_environment: Vec<(String, String)>,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            servers: 1,
            clients: 1,
            acl: false,
            tls: false,
            client_settings: "",
            agent_settings: BTreeMap::new(),
            agent_environment: Vec::new(),
        }
    }
}

/// Its agents are `server1`, `server2`, ... and `node1`, `node2`, ...
pub struct Cluster {
    pub api: Api,
    pub dir: PathBuf,
    shape: Shape,
    /// Holding the first port of a block is what claims the block, across processes too.
    claim: TcpListener,
    sandbox: Sandbox,
}

impl Cluster {
    /// A server and two clients, for tests that leave agents and nodes alone.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Cluster> = OnceLock::new();
        SHARED.get_or_init(|| Self::with_clients(2))
    }

    pub fn with_clients(clients: u16) -> Self {
        Self::start(Shape { clients, ..Shape::default() })
    }

    pub fn start(shape: Shape) -> Self {
        let sandbox = Sandbox::new();
        let claim = claim_ports(10_000..24_000, PORTS_A_CLUSTER);
        let mut cluster =
            Self { api: Api::new(String::new()), dir: sandbox.dir.clone(), shape, claim, sandbox };
        cluster.api.address = cluster.address_of("server1");
        cluster.boot();
        cluster
    }

    fn boot(&mut self) {
        if self.shape.tls {
            for arguments in ["ca create", "cert create -server", "cert create -client", "cert create -cli"] {
                assert!(self.cli().arg("tls").args(arguments.split(' ')).output().unwrap().status.success());
            }
        }
        for number in 1..=self.shape.servers {
            self.start_agent(&format!("server{number}"));
        }
        eventually("a leader", || {
            self.ask("/v1/status/leader").as_str().is_some_and(|leader| !leader.is_empty())
        });
        if self.shape.acl {
            eventually("the ACL bootstrap", || {
                let token = self.api.send("POST", "/v1/acl/bootstrap", &json!({})).unwrap_or_default();
                self.api.token = token["SecretID"].as_str().map(String::from);
                self.api.token.is_some()
            });
        }
        for number in 1..=self.shape.clients {
            self.start_agent(&format!("node{number}"));
        }
        eventually("the clients", || {
            let nodes = self.ask("/v1/nodes");
            let is_ready =
                |node: &&Value| node["Status"] == "ready" && node["Drivers"]["raw_exec"]["Healthy"] == true;
            nodes
                .as_array()
                .is_some_and(|nodes| nodes.iter().filter(is_ready).count() == usize::from(self.shape.clients))
        });
    }

    /// A read that works with TLS too; `Null` on any failure.
    pub fn ask(&self, path: &str) -> Value {
        if !self.shape.tls {
            return self.api.try_get(path).unwrap_or_default();
        }
        let reply = self.cli().args(["operator", "api", "-X", "GET", path]).output().unwrap();
        serde_json::from_slice(&reply.stdout).unwrap_or_default()
    }

    /// The variables with which a client reaches this cluster with every right.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let mut variables = vec![("NOMAD_ADDR", self.api.address.clone())];
        variables.extend(self.api.token.clone().map(|token| ("NOMAD_TOKEN", token)));
        let files = [
            ("NOMAD_CACERT", "nomad-agent-ca.pem"),
            ("NOMAD_CLIENT_CERT", "global-cli-nomad.pem"),
            ("NOMAD_CLIENT_KEY", "global-cli-nomad-key.pem"),
        ];
        if self.shape.tls {
            for (name, file) in files {
                variables.push((name, self.dir.join(file).display().to_string()));
            }
        }
        variables
    }

    /// The `nomad` CLI, pointed at this cluster and at nothing else.
    pub fn cli(&self) -> Command {
        let mut command = Command::new(nomad_binary());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).envs(self.environment());
        command.env("NOMAD_CLI_SHOW_HINTS", "false").current_dir(&self.dir).stdin(Stdio::null());
        command
    }

    /// The agent's HTTP port; RPC and gossip follow it.
    fn port_of(&self, agent: &str) -> u16 {
        let position = match agent.strip_prefix("server") {
            Some(number) => number.parse::<u16>().unwrap() - 1,
            None => agent.trim_start_matches("node").parse::<u16>().unwrap() + 2,
        };
        self.claim.local_addr().unwrap().port() + 1 + position * 3
    }

    pub fn address_of(&self, agent: &str) -> String {
        format!("{}://127.0.0.1:{}", if self.shape.tls { "https" } else { "http" }, self.port_of(agent))
    }

    pub fn leader(&self) -> String {
        let leader = self.api.get("/v1/status/leader");
        let is_leader = |name: &String| leader == format!("127.0.0.1:{}", self.port_of(name) + 1);
        (1..=self.shape.servers).map(|number| format!("server{number}")).find(is_leader).unwrap()
    }

    fn settings(&self, agent: &str) -> String {
        let port = self.port_of(agent);
        let dir = self.dir.display();
        let is_server = agent.starts_with("server");
        let servers = |offset| {
            let ports =
                (1..=self.shape.servers).map(|number| self.port_of(&format!("server{number}")) + offset);
            json!(ports.map(|port| format!("127.0.0.1:{port}")).collect::<Vec<_>>())
        };
        let mut text = format!(
            "name = \"{agent}\"\ndata_dir = \"{dir}/{agent}\"\nports {{\n http = {port}\n rpc = {}\n serf = {}\n}}\nacl {{\n enabled = {}\n token_min_expiration_ttl = \"1s\"\n token_ttl = \"1s\"\n}}\n",
            port + 1,
            port + 2,
            self.shape.acl
        );
        // Many tests share an address here, which a pipeline's runner does not.
        text += "limits {\n http_max_conns_per_client = 0\n}\n";
        text += &if is_server {
            let join = format!("server_join {{\n retry_join = {}\n retry_interval = \"1s\"\n}}", servers(2));
            let join = if self.shape.servers > 1 { &join } else { "" };
            format!("server {{\n enabled = true\n bootstrap_expect = {}\n {join}\n}}\n", self.shape.servers)
        } else {
            let first = self.claim.local_addr().unwrap().port()
                + 40
                + (agent[4..].parse::<u16>().unwrap() - 1) * PORTS_A_CLIENT;
            format!(
                "client {{\n enabled = true\n servers = {}\n min_dynamic_port = {first}\n max_dynamic_port = {}\n gc_max_allocs = 1000\n {}\n}}\n",
                servers(1),
                first + PORTS_A_CLIENT - 1,
                self.shape.client_settings
            )
        };
        if self.shape.tls {
            let pair = format!("{dir}/global-{}-nomad", if is_server { "server" } else { "client" });
            text += &format!(
                "tls {{\n http = true\n rpc = true\n verify_https_client = true\n ca_file = \"{dir}/nomad-agent-ca.pem\"\n cert_file = \"{pair}.pem\"\n key_file = \"{pair}-key.pem\"\n}}\n"
            );
        }
        text
    }

    /// Also restarts one that was killed, with its data.
    pub fn start_agent(&self, agent: &str) {
        let settings = self.dir.join(format!("{agent}.hcl"));
        fs::write(&settings, self.settings(agent)).unwrap();
        let mut command = self.sandbox.command(nomad_binary());
        command.args(["agent", "-config", &format!("{SCRIPTS}/agent.hcl"), "-config"]).arg(settings);
        if let Some(more) = self.shape.agent_settings.get(agent) {
            command.arg("-config").arg(self.sandbox.write(&format!("{agent}-more.hcl"), more));
        }
        self.sandbox.start(agent, command.envs(self.shape.agent_environment.clone()));
    }

    /// As a crash does: its tasks keep running.
    pub fn kill_agent(&self, agent: &str) {
        self.sandbox.kill(agent);
    }

    /// While it is paused, evaluations stay pending.
    pub fn pause_scheduler(&self, is_paused: bool) {
        self.api.put("/v1/operator/scheduler/configuration", json!({"PauseEvalBroker": is_paused}));
    }

    /// What the agents that have ended by themselves last said.
    pub fn crashes(&self) -> String {
        self.sandbox.crashes()
    }

    /// The full node, or `Null`.
    pub fn node(&self, name: &str) -> Value {
        let listed = self.api.list("/v1/nodes").into_iter().find(|node| node["Name"] == name);
        listed.map_or(Value::Null, |node| self.api.get(&format!("/v1/node/{}", node["ID"].as_str().unwrap())))
    }

    pub fn post_to_node(&self, name: &str, action: &str, body: Value) {
        self.api.post(&format!("/v1/node/{}/{action}", self.node(name)["ID"].as_str().unwrap()), body);
    }

    pub fn set_eligible(&self, name: &str, eligible: bool) {
        self.post_to_node(
            name,
            "eligibility",
            json!({"Eligibility": if eligible { "eligible" } else { "ineligible" }}),
        );
    }

    pub fn set_node_meta(&self, name: &str, key: &str, value: &str) {
        let id = self.node(name)["ID"].as_str().unwrap().to_owned();
        self.api.post(&format!("/v1/client/metadata?node_id={id}"), json!({"Meta": {key: value}}));
        eventually("the node's new meta", || self.node(name)["Meta"][key] == value);
    }

    /// A token with a policy of these rules.
    pub fn token(&self, rules: &str) -> String {
        let name = format!("policy-{}", fastrand::u32(..));
        self.api.post(&format!("/v1/acl/policy/{name}"), json!({"Name": name, "Rules": rules}));
        self.api.post("/v1/acl/token", json!({"Type": "client", "Policies": [name]}))["SecretID"]
            .as_str()
            .unwrap()
            .into()
    }
}
