//! The scripts that a newcomer runs first.

use std::path::Path;
use std::process::{Command, Output};

use crate::support::{Action, Proxy, nomad_binary};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts");

/// Runs find-binary on a machine with neither Nomad nor conda, against a release site of our own.
fn install(dir: &Path, archive: Vec<u8>, checksum: &str) -> Output {
    let tools = "for t in bash uname tr curl awk sha256sum shasum cut mkdir mktemp unzip rm mv; do ln -sf $(command -v $t || echo /none) tools/$t; done";
    std::fs::create_dir_all(dir.join("tools")).unwrap();
    assert!(Command::new("sh").args(["-c", tools]).current_dir(dir).status().unwrap().success());
    let platforms = ["linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"];
    let sums: String = platforms.map(|platform| format!("{checksum}  nomad_9.9.9_{platform}.zip\n")).concat();
    let site = Proxy::serving(move |request| match request.path() {
        "/9.9.9/nomad_9.9.9_SHA256SUMS" => Action::Reply(200, sums.clone()),
        _ => Action::Raw(
            [format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", archive.len()).as_bytes(), &archive]
                .concat(),
        ),
    });
    let mut command = Command::new(format!("{SCRIPTS}/find-binary"));
    command
        .arg("nomad")
        .env_clear()
        .env("PATH", dir.join("tools"))
        .env("NOMAD_GATE_CACHE", dir.join("cache"));
    command.env("NOMAD_VERSION", "9.9.9").env("NOMAD_RELEASES_URL", &site.address).output().unwrap()
}

#[test]
fn a_release_archive_is_installed_only_if_it_matches_its_checksum() {
    let dir = tempfile::tempdir().unwrap();
    let make = "printf '#!/bin/sh\\necho Nomad v9.9.9\\n' > nomad && chmod +x nomad && zip -q nomad.zip nomad && openssl dgst -sha256 -r nomad.zip";
    let made = Command::new("sh").args(["-c", make]).current_dir(&dir).output().unwrap();
    let (archive, checksum) =
        (std::fs::read(dir.path().join("nomad.zip")).unwrap(), String::from_utf8(made.stdout).unwrap());
    let binary = dir.path().join("cache/nomad-9.9.9/bin/nomad");

    let refused = install(dir.path(), archive.clone(), &"0".repeat(64));
    assert!(!refused.status.success() && !binary.exists());
    assert!(String::from_utf8_lossy(&refused.stderr).contains("does not match its checksum"));
    let installed = install(dir.path(), archive, &checksum[..64]);
    assert_eq!(String::from_utf8_lossy(&installed.stdout).trim(), binary.to_str().unwrap(), "{installed:?}");
}

#[test]
fn the_examples_get_their_verdicts_and_the_cluster_leaves_nothing_behind() {
    let dir = tempfile::tempdir().unwrap();
    let script =
        "$GATE deploy migrate.nomad.hcl web.nomad.hcl; echo $?; $GATE deploy broken.nomad.hcl; echo $?";
    let mut command = Command::new(format!("{SCRIPTS}/with-cluster"));
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("NOMAD_BIN", nomad_binary())
        .env("TMPDIR", dir.path());
    command.env("GATE", env!("CARGO_BIN_EXE_nomad-gate")).current_dir(format!("{SCRIPTS}/../examples"));
    let output = command.args(["sh", "-c", script]).output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "0\n1\n",
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    assert_eq!(std::fs::read_dir(&dir).unwrap().count(), 0);
    let path = dir.path().to_str().unwrap();
    let processes = std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .map(|process| process.path().join("environ"));
    for file in processes.chain(["/proc/mounts".into()]) {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(&file).unwrap_or_default()).contains(path),
            "{file:?}"
        );
    }
}
