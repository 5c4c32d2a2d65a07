//! The scripts that a newcomer runs first, and the shell scripts in `ci-examples/`.

use std::path::Path;
use std::process::{Command, Output};

use crate::support::{Action, Proxy, Running, Scene, nomad_binary};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts");
const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/ci-examples");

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

#[test]
fn the_shell_gate_branches_on_the_exit_code() {
    let scene = Scene::shared();
    let bin = Path::new(env!("CARGO_BIN_EXE_nomad-gate")).parent().unwrap().display();
    let cases = [
        (scene.service().hcl(), 0, "Deployed"),
        (scene.service().crashing().hcl(), 1, "The release is bad"),
        (scene.service().too_big().hcl(), 2, "no room"),
        ("job {".into(), 5, "trying again will not help"),
    ];
    for (jobspec, code, advice) in cases {
        let mut command = Command::new(format!("{EXAMPLES}/shell/gate.sh"));
        command.env_clear().envs(scene.cluster.environment()).arg(scene.write("job.hcl", jobspec));
        command.env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()));
        command.args((code == 2).then_some("--placement-timeout=1s"));
        let output = Running::start(&mut command, Vec::new()).finish().exits(code);
        assert!(output.stdout.contains(advice), "{output}");
    }
}

#[test]
fn the_smoke_test_fails_when_it_has_no_address_to_ask() {
    let scene = Scene::shared();
    let verify = ["--verify", &format!("{EXAMPLES}/project/smoke.sh")];
    scene.deploy(&scene.service()).args(&verify).run().exits(1).says("no allocation has a port called http");
}
