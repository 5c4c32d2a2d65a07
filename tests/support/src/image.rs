//! Container images, made from a static BusyBox with no Docker and nothing from outside.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

const APPLETS: &[&str] =
    &["cat", "echo", "false", "httpd", "mkdir", "rm", "sh", "sleep", "tail", "true", "wget"];

/// One layer: BusyBox in `/bin`, and whatever is added.
#[derive(Clone)]
pub struct Image {
    pub(super) architecture: &'static str,
    entrypoint: Vec<String>,
    files: Vec<(String, Vec<u8>)>,
}

impl Image {
    pub fn busybox() -> Self {
        let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        Self { architecture, entrypoint: Vec::new(), files: Vec::new() }
    }

    /// An executable file. `path` has no leading slash.
    pub fn file(mut self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files.push((path.into(), content.into()));
        self
    }

    pub fn entrypoint(self, words: &[&str]) -> Self {
        Self { entrypoint: words.iter().map(|&word| word.into()).collect(), ..self }
    }

    /// Only what the image says of itself changes.
    pub fn architecture(self, architecture: &'static str) -> Self {
        Self { architecture, ..self }
    }

    /// An uncompressed tar archive. The same image gives the same bytes.
    pub(super) fn layer(&self) -> Vec<u8> {
        let root = tempfile::tempdir().unwrap();
        let busybox =
            std::env::var_os("STATIC_BUSYBOX").expect("scripts/test-containers sets STATIC_BUSYBOX");
        let busybox = ("bin/busybox".to_owned(), fs::read(busybox).unwrap());
        for (path, content) in [&busybox].into_iter().chain(&self.files) {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, content).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        for applet in APPLETS {
            symlink("busybox", root.path().join("bin").join(applet)).unwrap();
        }
        let mut tar = Command::new("tar");
        let archive = tar.args(["-c", "--sort=name", "--mtime=@0", "."]).current_dir(&root).output().unwrap();
        assert!(archive.status.success(), "{}", String::from_utf8_lossy(&archive.stderr));
        archive.stdout
    }

    pub(super) fn config(&self, layer_digest: &str) -> Value {
        json!({
            "os": "linux",
            "architecture": self.architecture,
            "config": {"Env": ["PATH=/bin"], "Entrypoint": self.entrypoint},
            "rootfs": {"type": "layers", "diff_ids": [layer_digest]},
        })
    }
}

/// `sha256:...`
pub(super) fn digest(bytes: &[u8]) -> String {
    let mut command = Command::new("sha256sum");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(bytes).unwrap();
    format!("sha256:{}", String::from_utf8_lossy(&child.wait_with_output().unwrap().stdout[..64]))
}
