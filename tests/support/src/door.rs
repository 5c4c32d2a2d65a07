//! A front door: Traefik on Nomad's own services, an application behind it, and a client that is not nomad-gate.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use super::sandbox::{Sandbox, claim_few_ports, find_binary};
use super::{Cluster, Job, eventually};

pub const APP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/app.pl");

pub struct Door {
    port: u16,
    sandbox: Sandbox,
    _ports: TcpListener,
}

impl Door {
    /// Before the shared cluster, which it asks every two seconds.
    pub fn shared() -> &'static Self {
        static DOOR: OnceLock<Door> = OnceLock::new();
        DOOR.get_or_init(|| Self::start(Cluster::shared(), "2s"))
    }

    pub fn start(cluster: &Cluster, poll: &str) -> Self {
        let (sandbox, ports) = (Sandbox::new(), claim_few_ports());
        let port = ports.local_addr().unwrap().port() + 1;
        let mut traefik = sandbox.command(find_binary("traefik"));
        traefik.args(["--global.checknewversion=false", "--global.sendanonymoususage=false"]).args([
            format!("--entrypoints.web.address=127.0.0.1:{port}"),
            format!("--providers.nomad.endpoint.address={}", cluster.api.address),
            format!("--providers.nomad.refreshinterval={poll}"),
            "--providers.nomad.exposedbydefault=false".into(),
            "--providers.providersthrottleduration=10ms".into(),
        ]);
        sandbox.start("traefik", &mut traefik);
        sandbox.until_ready("traefik", || status(port, "nothing").is_some());
        Self { port, sandbox, _ports: ports }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    #[track_caller]
    pub fn until_served(&self, host: &str) {
        eventually("the door to serve it", || status(self.port, host) == Some(200));
    }

    pub fn kill(&self) {
        self.sandbox.kill("traefik");
    }

    /// About fifty requests a second, one after another.
    pub fn load(&self, host: &str) -> Load {
        let (is_over, port, host) = (Arc::new(AtomicBool::new(false)), self.port, host.to_owned());
        let thread = std::thread::spawn({
            let is_over = is_over.clone();
            move || {
                let mut served = Vec::new();
                while !is_over.load(Ordering::SeqCst) {
                    served.push(status(port, &host) == Some(200));
                    std::thread::sleep(Duration::from_millis(20));
                }
                served
            }
        });
        Load { is_over, thread: Some(thread) }
    }
}

pub struct Load {
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<Vec<bool>>>,
}

impl Load {
    pub fn share_lost(mut self) -> f64 {
        self.is_over.store(true, Ordering::SeqCst);
        let served = self.thread.take().unwrap().join().unwrap();
        served.iter().filter(|is_served| !**is_served).count() as f64 / served.len() as f64
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::SeqCst);
    }
}

fn status(port: u16, host: &str) -> Option<u16> {
    let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port)).ok()?, String::new());
    stream.set_read_timeout(Some(Duration::from_secs(10))).ok()?;
    stream.write_all(format!("GET / HTTP/1.0\r\nHost: {host}\r\n\r\n").as_bytes()).ok()?;
    stream.read_to_string(&mut reply).ok()?;
    reply.split(' ').nth(1)?.parse().ok()
}

impl Job {
    /// Traefik serves it under its ID. Every nth request gets 500 while its check passes, unless that is 0.
    pub fn routed(self, fail_every: usize) -> Self {
        let service = format!(
            "service {{\nname = {:?}\nprovider = \"nomad\"\nport = \"http\"\n\
             tags = [\"traefik.enable=true\"]\ncheck {{\ntype = \"http\"\npath = \"/health\"\ninterval = \"1s\"\ntimeout = \"10s\"\n}}\n}}",
            self.id
        );
        self.script(&format!("exec perl {APP} {fail_every}"))
            .in_group("network {\nport \"http\" {}\n}")
            .in_task(&service)
    }
}
