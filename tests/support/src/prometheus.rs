//! Prometheus, scraping one Nomad service. Debian builds it without Nomad's discovery, so a thread lists the
//! targets in a file, with the labels that the discovery would give them.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Api;
use super::sandbox::{Sandbox, claim_few_ports, find_binary};

pub struct Prometheus {
    pub api: Api,
    sandbox: Arc<Sandbox>,
    _ports: TcpListener,
}

impl Prometheus {
    /// `relabel` is the `relabel_configs` of its scrape job, with that job's indentation.
    pub fn start(nomad: &Api, service: &str, relabel: &str) -> Self {
        let (sandbox, ports) = (Arc::new(Sandbox::new()), claim_few_ports());
        let address = format!("127.0.0.1:{}", ports.local_addr().unwrap().port() + 1);
        let job = "  - job_name: nomad\n    file_sd_configs: [{files: [targets.json]}]\n";
        let config = sandbox.write(
            "prometheus.yml",
            format!("global:\n  scrape_interval: 1s\nscrape_configs:\n{job}{relabel}"),
        );
        let mut command = sandbox.command(find_binary("prometheus"));
        command.current_dir(&sandbox.dir).arg("--config.file").arg(config).args([
            "--storage.tsdb.path=data",
            "--web.listen-address",
            &address,
        ]);
        sandbox.start("prometheus", &mut command);
        let (listed, nomad, service) = (Arc::downgrade(&sandbox), nomad.clone(), service.to_owned());
        std::thread::spawn(move || {
            while let Some(folder) = listed.upgrade().map(|sandbox| sandbox.dir.clone()) {
                let found = nomad.try_get(&format!("/v1/service/{service}")).unwrap_or_default();
                let targets = Value::from_iter(found.as_array().into_iter().flatten().map(target));
                let _ = std::fs::write(folder.join("new"), targets.to_string())
                    .and_then(|()| std::fs::rename(folder.join("new"), folder.join("targets.json")));
                std::thread::sleep(Duration::from_millis(500));
            }
        });
        let api = Api::new(format!("http://{address}"));
        sandbox.until_ready("prometheus", || api.try_get("/api/v1/query?query=1").is_ok());
        Self { api, sandbox, _ports: ports }
    }

    pub fn series(&self, metric: &str) -> usize {
        self.api.get(&format!("/api/v1/query?query={metric}"))["data"]["result"]
            .as_array()
            .map_or(0, Vec::len)
    }

    pub fn kill(&self) {
        self.sandbox.kill("prometheus");
    }
}

fn target(service: &Value) -> Value {
    let address = format!("{}:{}", service["Address"].as_str().unwrap(), service["Port"]);
    let labels =
        json!({"__meta_nomad_service_id": service["ID"], "__meta_nomad_service": service["ServiceName"]});
    json!({"targets": [address], "labels": labels})
}
