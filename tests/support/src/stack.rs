//! Nomad with Docker, a registry, CNI, Consul and Vault. It runs only in the namespaces that
//! `scripts/test-containers` makes, which have loopback and no route out.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;

use serde_json::json;

use super::consul::client_options;
use super::sandbox::Sandbox;
use super::{Cluster, Consul, Image, Login, Registry, Shape, Vault, eventually};

/// `node1` has the CNI plugins, and `node2` has none: two bridges in one network namespace would collide.
pub struct Stack {
    pub nomad: Cluster,
    pub consul: Consul,
    pub vault: Vault,
    /// It has `busybox:1`.
    pub registry: Registry,
    /// The same images, behind a password.
    pub private_registry: Registry,
    _docker: Sandbox,
}

impl Stack {
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Option<Stack>> = OnceLock::new();
        // A second dockerd would not start beside what is left of the first.
        let stack = SHARED.get_or_init(|| std::panic::catch_unwind(|| Self::start(false)).ok());
        stack.as_ref().expect("the stack did not start")
    }

    /// The full name of the plain BusyBox image.
    pub fn busybox(&self) -> String {
        self.registry.name("busybox:1")
    }

    /// There can be only one, so a suite uses either this or `shared`. `acl` turns on Nomad's ACLs.
    pub fn start(acl: bool) -> Self {
        let cgroup = setting("CONTAINER_CGROUP");
        let docker = Sandbox::new();
        let socket = docker.dir.join("docker.sock");
        let endpoint = format!("unix://{}", socket.display());
        let settings = json!({
            "hosts": [endpoint],
            "data-root": docker.dir.join("data"),
            "storage-driver": "overlay2",
            "cgroup-parent": cgroup,
            "exec-opts": ["native.cgroupdriver=cgroupfs"],
        });
        let libraries: Vec<(String, String)> =
            ["LD_LIBRARY_PATH", "XTABLES_LIBDIR"].map(|name| (name.to_owned(), setting(name))).into();
        let file = docker.write("daemon.json", settings.to_string());
        docker.start(
            "dockerd",
            docker.command("dockerd").envs(libraries.clone()).arg("--config-file").arg(file),
        );

        let registry = Registry::start();
        registry.push("busybox:1", &Image::busybox());
        registry.push("pause:1", &Image::busybox().entrypoint(&["/bin/sleep", "86400"]));
        let private_registry = registry.behind(Login::Password);
        let vault = Vault::start();
        let consul = Consul::start(2);
        docker.until_ready("dockerd", || UnixStream::connect(&socket).is_ok());

        // Nomad runs `consul connect envoy` for a Connect sidecar's settings, and no Envoy is here to read them.
        let stand_in = docker.write("consul", "#!/bin/sh\necho {}\n");
        std::fs::set_permissions(stand_in, Permissions::from_mode(0o755)).unwrap();
        let path = format!("{}:{}", docker.dir.display(), setting("PATH"));
        let agent_environment = [libraries, vec![("PATH".into(), path)]].concat();
        let mut shape = Shape { clients: 2, acl, agent_environment, ..Shape::default() };
        shape.agent_settings.insert("server1".into(), vault.nomad_settings(true));
        for (client, cni_path) in [(1, setting("CNI_PATH")), (2, "/nonexistent".into())] {
            let options = client_options(&["consul", "vault"], "raw_exec,docker");
            let settings = [
                format!("client {{\ncni_path = {cni_path:?}\n{options}}}\n"),
                docker_plugin(&endpoint, &registry.name("pause:1")),
                consul.nomad_settings(client),
                vault.nomad_settings(false),
            ];
            shape.agent_settings.insert(format!("node{client}"), settings.concat());
        }
        let nomad = Cluster::start(shape);
        vault.trust(&nomad);
        for name in ["node1", "node2"] {
            eventually("Nomad to find Docker, Consul and Vault", || {
                let node = nomad.node(name);
                let has = |attribute: &str| node["Attributes"][attribute].is_string();
                node["Drivers"]["docker"]["Healthy"] == true && has("consul.version") && has("vault.version")
            });
        }
        Self { nomad, consul, vault, registry, private_registry, _docker: docker }
    }
}

fn setting(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: run these tests with scripts/test-containers"))
}

/// The clients share a dockerd, so neither may collect what it takes for leftovers.
fn docker_plugin(endpoint: &str, infra_image: &str) -> String {
    let gc = "gc {\nimage = false\ndangling_containers {\nenabled = false\n}\n}";
    format!(
        "plugin \"docker\" {{\nconfig {{\nendpoint = {endpoint:?}\ninfra_image = {infra_image:?}\n{gc}\n}}\n}}\n"
    )
}
