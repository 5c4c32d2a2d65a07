//! act, and stand-ins for what GitHub would give it: a release of the action, its cache, OIDC.

use serde_json::{Value, json};
use test_support::{Action, Output, Proxy, gate_binary};

use crate::project::{Project, REPOSITORY, ROOT, run};

pub struct Act {
    pub project: Project,
    _archive: Proxy,
}

impl Act {
    pub fn with_example(name: &str) -> Self {
        let project = Project::new();
        project.paste(&format!("github/{name}"), ".github/workflows/example.yml");
        let bin = gate_binary().parent().unwrap().display().to_string();
        let sum = project.shell(&format!(
            "cd .. && mkdir action && cp -R '{ROOT}/action' '{ROOT}/action.yml' action &&
             tar -c -C '{bin}' nomad-gate | gzip -1 >archive && sha256sum archive"
        ));
        let body = std::fs::read(project.scene.path("archive")).unwrap();
        let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
        let archive = Proxy::serving(move |_| Action::Raw([head.as_bytes(), &body].concat()));
        let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
        let line = format!("{}  {}/nomad-gate-0.2.0-{target}.tar.gz\n", &sum[..64], archive.address);
        project.scene.write("action/action/checksums.txt", line);

        // A release needs no build, so these must not run.
        for folder in ["cache/restore", "cache/save"] {
            let step = json!({"shell": "bash", "run": "exit 1"});
            let action = json!({"inputs": {"path": {}}, "runs": {"using": "composite", "steps": [step]}});
            project.scene.write(&format!("{folder}/action.yml"), action.to_string());
        }
        Self { project, _archive: archive }
    }

    pub fn on_main(&self, event: &str, arguments: &[&str]) -> Output {
        let claims = json!({"ref": "refs/heads/main", "environment": "production"});
        // Of the workflows' inputs, only this one has no default.
        let payload = json!({"ref": "refs/heads/main", "inputs": {"nodes": r#"["node2"]"#}});
        self.run(event, &payload, claims, arguments)
    }

    /// Pull request 7, from a branch.
    pub fn on_pull_request(&self, action: &str) -> Output {
        let head = json!({"repo": {"full_name": REPOSITORY}});
        let payload = json!({"action": action, "number": 7, "pull_request": {"head": head}});
        self.run("pull_request", &payload, json!({"ref": "refs/pull/7/merge"}), &[])
    }

    fn run(&self, event: &str, payload: &Value, mut claims: Value, arguments: &[&str]) -> Output {
        let Project { platform, scene, .. } = &self.project;
        claims["repository"] = REPOSITORY.into();
        claims["event_name"] = event.into();
        let jwt = platform.github.sign(&claims);
        let oidc = Proxy::serving(move |request| {
            if request.target.ends_with("audience=nomad") {
                Action::Reply(200, json!({"value": jwt}).to_string())
            } else {
                Action::Reply(400, "another audience".into())
            }
        });

        let mut act = self.project.command("act");
        act.args([event, "--eventpath", &scene.write("event.json", payload.to_string())]);
        act.args(["-P", "ubuntu-latest=-self-hosted", "--container-daemon-socket", "-"]);
        act.args(["--action-offline-mode", "--no-cache-server"]).env("ACT_DISABLE_VERSION_CHECK", "1");
        let metadata = scene.read("action/action.yml");
        let cache = metadata.split("actions/cache/save@").nth(1).unwrap().split(' ').next().unwrap();
        for (name, folder) in
            [("OWNER/nomad-gate@v0.2.0", "action"), (&format!("actions/cache@{cache}"), "cache")]
        {
            act.arg(format!("--local-repository={name}={}", scene.path(folder)));
        }
        let [(_, consul), (_, consul_token)] = platform.stack.consul.environment();
        act.args([
            format!("--env=GITHUB_REPOSITORY={REPOSITORY}"),
            format!("--env=ACTIONS_ID_TOKEN_REQUEST_URL={}/token?v=2", oidc.address),
            "--env=ACTIONS_ID_TOKEN_REQUEST_TOKEN=runner-bearer".into(),
            format!("--var=NOMAD_ADDR={}", scene.api.address),
            format!("--var=CONSUL_HTTP_ADDR={consul}"),
            format!("--var=IMAGE={}", platform.stack.registry.name("shop")),
            format!("--secret=CONSUL_HTTP_TOKEN={consul_token}"),
            "--secret=GITHUB_TOKEN=workflow-token".into(),
        ]);
        run(act.args(arguments))
    }
}
