//! A CI platform's OIDC issuer on loopback, and the Nomad side of it as `ci-examples/access` sets that up.

use std::path::Path;
use std::process::{Command, Output};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Action, Cluster, Proxy, nomad_binary};

const ACCESS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../ci-examples/access");

pub struct Issuer {
    platform: &'static str,
    dir: TempDir,
    _keys: Proxy,
}

impl Issuer {
    /// `platform` is `github` or `gitlab`. Its copy of the examples differs only in where the keys are fetched.
    pub fn start(platform: &'static str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let script = "cp -R \"$0\" access && openssl genrsa -out key.pem 2048 && openssl rsa -in key.pem -noout -modulus";
        let printed = String::from_utf8(shell(dir.path(), script, ACCESS)).unwrap();
        let hex = printed.trim().strip_prefix("Modulus=").unwrap();
        let modulus: Vec<u8> =
            (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
        let key = json!({"kty": "RSA", "alg": "RS256", "kid": "1", "e": "AQAB", "n": BASE64_URL_SAFE_NO_PAD.encode(modulus)});
        let keys = Proxy::serving(move |_| Action::Reply(200, json!({"keys": [key]}).to_string()));

        let file = dir.path().join(format!("access/{platform}.auth-method.json"));
        let mut method: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        *method.get_mut("JWKSURL").unwrap() = keys.address.as_str().into();
        std::fs::write(file, method.to_string()).unwrap();
        Self { platform, dir, _keys: keys }
    }

    /// Runs `setup.sh PLATFORM ARGUMENTS` with the cluster's management token.
    pub fn set_up(&self, cluster: &Cluster, arguments: &[&str]) -> Output {
        let bin = nomad_binary().parent().unwrap().display();
        let mut command = Command::new(self.dir.path().join("access/setup.sh"));
        command.env_clear().env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()));
        command.envs(cluster.environment()).arg(self.platform).args(arguments).output().unwrap()
    }

    /// A JWT for the audience `nomad`, unless the claims say otherwise.
    pub fn sign(&self, claims: &Value) -> String {
        let issuer = match self.platform {
            "github" => "https://token.actions.githubusercontent.com",
            _ => "https://gitlab.com",
        };
        let mut all = json!({"iss": issuer, "aud": "nomad", "sub": "pipeline", "nbf": 1, "iat": 1, "exp": 4_102_444_800u64});
        all.as_object_mut().unwrap().extend(claims.as_object().unwrap().clone());
        let parts = [json!({"alg": "RS256", "typ": "JWT", "kid": "1"}), all];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature =
            shell(self.dir.path(), "printf %s \"$0\" | openssl dgst -sha256 -sign key.pem", &signed);
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }
}

fn shell(dir: &Path, script: &str, argument: &str) -> Vec<u8> {
    let output = Command::new("sh").args(["-c", script, argument]).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
