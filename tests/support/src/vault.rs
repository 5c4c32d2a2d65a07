//! A real Vault server on loopback. Its role and policy `app` can read the secrets under `secret/app/`.

use std::net::TcpListener;

use serde_json::json;

use super::sandbox::{Sandbox, claim_few_ports, find_binary};
use super::{Api, Cluster, eventually, nomad_is_at_least};

pub struct Vault {
    /// With every right.
    pub api: Api,
    key: String,
    _claim: TcpListener,
    _sandbox: Sandbox,
}

impl Vault {
    pub fn start() -> Self {
        let sandbox = Sandbox::new();
        let claim = claim_few_ports();
        let address = format!("127.0.0.1:{}", claim.local_addr().unwrap().port() + 1);
        let api = Api::new(format!("http://{address}"));
        let settings = json!({
            "storage": {"inmem": {}},
            "listener": {"tcp": {"address": address, "tls_disable": true}},
            "api_addr": api.address,
            "disable_mlock": true,
        });
        let file = sandbox.write("vault.json", settings.to_string());
        let mut command = sandbox.command(find_binary("vault"));
        // With no home, Vault leaves a `.cache` in the working folder.
        sandbox.start("vault", command.env("HOME", &sandbox.dir).args(["server", "-config"]).arg(file));
        sandbox.until_ready("vault", || api.try_get("/v1/sys/init").is_ok());

        let keys = api.put("/v1/sys/init", json!({"secret_shares": 1, "secret_threshold": 1}));
        let api = api.with_token("X-Vault-Token", keys["root_token"].as_str().unwrap());
        let vault =
            Self { api, key: keys["keys"][0].as_str().unwrap().into(), _claim: claim, _sandbox: sandbox };
        vault.unseal();
        vault.api.post("/v1/sys/mounts/secret", json!({"type": "kv"}));
        let policy = "path \"secret/app/*\" { capabilities = [\"read\"] }";
        vault.api.put("/v1/sys/policies/acl/app", json!({"policy": policy}));
        vault
    }

    pub fn seal(&self) {
        self.api.put("/v1/sys/seal", json!({}));
    }

    pub fn unseal(&self) {
        self.api.put("/v1/sys/unseal", json!({"key": self.key}));
        eventually("Vault to be active", || self.api.try_get("/v1/sys/health").is_ok());
    }

    /// An agent's `vault` block. Before 1.7, Nomad's server gets tasks their tokens with one of its own.
    pub fn nomad_settings(&self, is_server: bool) -> String {
        let access = match (is_server, nomad_is_at_least(1, 7)) {
            (false, _) => String::new(),
            (true, true) => "default_identity {\n aud = [\"vault\"]\n ttl = \"1h\"\n}".into(),
            (true, false) => format!("token = {:?}", self.api.token.as_ref().unwrap()),
        };
        format!("vault {{\n enabled = true\n address = {:?}\n {access}\n}}\n", self.api.address)
    }

    /// Takes the cluster's workload identities for the role `app`. The role `picky` takes none of them.
    pub fn trust(&self, cluster: &Cluster) {
        if !nomad_is_at_least(1, 7) {
            return;
        }
        self.api.post("/v1/sys/auth/jwt-nomad", json!({"type": "jwt"}));
        let keys = format!("{}/.well-known/jwks.json", cluster.api.address);
        let method =
            json!({"jwks_url": keys, "jwt_supported_algs": ["RS256", "EdDSA"], "default_role": "app"});
        self.api.post("/v1/auth/jwt-nomad/config", method);
        for (role, audience) in [("app", "vault"), ("picky", "another")] {
            let settings = json!({
                "role_type": "jwt",
                "user_claim": "nomad_job_id",
                "bound_audiences": [audience],
                "token_policies": ["app"],
                "token_period": "1h",
            });
            self.api.post(&format!("/v1/auth/jwt-nomad/role/{role}"), settings);
        }
    }

    /// The block with which a task gets the rights of `app`.
    pub fn block() -> &'static str {
        if nomad_is_at_least(1, 7) { "vault {}" } else { "vault {\npolicies = [\"app\"]\n}" }
    }
}
