//! A real image registry on loopback. Images are pushed through its API, so Docker has to pull them.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::image::{Image, digest};
use super::sandbox::{Sandbox, claim_few_ports};

const MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";
const INDEX: &str = "application/vnd.docker.distribution.manifest.list.v2+json";
/// `Registry::PASSWORD`, by bcrypt.
const PASSWORD_HASH: &str = "$2b$04$aaaaaaaaaaaaaaaaaaaaae7Al/mmDP..tKPebwKJGrUzoV1fdMM/e";

pub enum Login {
    /// Basic auth, as `Registry::USER` with `Registry::PASSWORD`.
    Password,
    /// The `auth.token` section of the registry's configuration: `realm`, `service`, `issuer`, `rootcertbundle`.
    Token(Value),
}

pub struct Registry {
    /// `127.0.0.1:port`, with which each of its images' names starts.
    pub host: String,
    storage: PathBuf,
    _claim: TcpListener,
    _sandbox: Sandbox,
}

impl Registry {
    pub const USER: &str = "ci";
    pub const PASSWORD: &str = "registry-pw-1";

    /// Anyone may pull and push.
    pub fn start() -> Self {
        let sandbox = Sandbox::new();
        let storage = sandbox.dir.join("images");
        Self::serve(sandbox, storage, None, None)
    }

    /// Another registry with the same images, which wants a login. Push to this one, and pull from that.
    pub fn behind(&self, login: Login) -> Self {
        let sandbox = Sandbox::new();
        let auth = match login {
            Login::Password => {
                let users = sandbox.write("users", format!("{}:{PASSWORD_HASH}\n", Self::USER));
                json!({"htpasswd": {"realm": "tests", "path": users}})
            }
            Login::Token(settings) => json!({"token": settings}),
        };
        Self::serve(sandbox, self.storage.clone(), Some(auth), None)
    }

    /// Another registry with the same images, which speaks only TLS. The arguments are paths.
    pub fn with_tls(&self, certificate: &str, key: &str) -> Self {
        Self::serve(
            Sandbox::new(),
            self.storage.clone(),
            None,
            Some(json!({"certificate": certificate, "key": key})),
        )
    }

    fn serve(sandbox: Sandbox, storage: PathBuf, auth: Option<Value>, tls: Option<Value>) -> Self {
        let claim = claim_few_ports();
        let host = format!("127.0.0.1:{}", claim.local_addr().unwrap().port() + 1);
        let mut settings = json!({
            "version": "0.1",
            "http": {"addr": host},
            "storage": {"filesystem": {"rootdirectory": storage}, "delete": {"enabled": true}},
        });
        if let Some(auth) = auth {
            settings["auth"] = auth;
        }
        if let Some(tls) = tls {
            settings["http"]["tls"] = tls;
        }
        // JSON is YAML too.
        let file = sandbox.write("registry.yml", format!("{settings:#}"));
        sandbox.start("registry", sandbox.command("docker-registry").arg("serve").arg(file));
        sandbox.until_ready("registry", || TcpStream::connect(&host).is_ok());
        Self { host, storage, _claim: claim, _sandbox: sandbox }
    }

    /// The full name of `repository:tag`, whether or not there is such an image.
    pub fn name(&self, image: &str) -> String {
        format!("{}/{image}", self.host)
    }

    /// Pushes `repository:tag`, and returns its digest.
    pub fn push(&self, name: &str, image: &Image) -> String {
        let (repository, tag) = name.split_once(':').unwrap();
        let manifest = self.upload_image(repository, image);
        self.put_manifest(repository, Some(tag), MANIFEST, &manifest)["digest"].as_str().unwrap().into()
    }

    /// Pushes an image for each of several architectures, and returns the digest of their index.
    pub fn push_index(&self, name: &str, images: &[Image]) -> String {
        let (repository, tag) = name.split_once(':').unwrap();
        let mut entries = Vec::new();
        for image in images {
            let mut entry =
                self.put_manifest(repository, None, MANIFEST, &self.upload_image(repository, image));
            entry["platform"] = json!({"os": "linux", "architecture": image.architecture});
            entries.push(entry);
        }
        let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": entries});
        self.put_manifest(repository, Some(tag), INDEX, &index)["digest"].as_str().unwrap().into()
    }

    /// Removes an image, and every tag that names it.
    pub fn delete(&self, repository: &str, digest: &str) {
        agent().delete(format!("http://{}/v2/{repository}/manifests/{digest}", self.host)).call().unwrap();
    }

    /// Returns the manifest.
    fn upload_image(&self, repository: &str, image: &Image) -> Value {
        // Docker goes by a layer's content, and takes one that is not compressed under this type too.
        let layer =
            self.upload(repository, "application/vnd.docker.image.rootfs.diff.tar.gzip", &image.layer());
        let config = image.config(layer["digest"].as_str().unwrap()).to_string();
        let config =
            self.upload(repository, "application/vnd.docker.container.image.v1+json", config.as_bytes());
        json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]})
    }

    /// Returns the blob's descriptor.
    fn upload(&self, repository: &str, media_type: &str, bytes: &[u8]) -> Value {
        let digest = digest(bytes);
        let opened =
            agent().post(format!("http://{}/v2/{repository}/blobs/uploads/", self.host)).send_empty();
        let location = opened.unwrap().headers()["Location"].to_str().unwrap().to_owned();
        agent().put(format!("{location}&digest={digest}")).send(bytes).unwrap();
        json!({"mediaType": media_type, "size": bytes.len(), "digest": digest})
    }

    /// Returns the manifest's descriptor.
    fn put_manifest(&self, repository: &str, tag: Option<&str>, media_type: &str, manifest: &Value) -> Value {
        let text = manifest.to_string();
        let digest = digest(text.as_bytes());
        let url = format!("http://{}/v2/{repository}/manifests/{}", self.host, tag.unwrap_or(&digest));
        agent().put(url).content_type(media_type).send(&text).unwrap();
        json!({"mediaType": media_type, "size": text.len(), "digest": digest})
    }
}

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().into()
}
