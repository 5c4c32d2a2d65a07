//! Where the binary comes from: a release's archive, a build, or a build that was cached.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{BINARY, ROOT, executable, outputs, run, step, step_with_id, with_binary};
use crate::support::{Action, Output, Proxy, Scene};

/// A released copy of the action, and the server that has its archive.
fn release(scene: &Scene, served: fn(Vec<u8>) -> Vec<u8>) -> (PathBuf, Proxy) {
    executable(scene, "packed/nomad-gate", &format!("touch unpacked; exec '{BINARY}' \"$@\""));
    let script = r#"tar -czf archive -C packed nomad-gate && mkdir released && cp -R "$0/action" released &&
        { sha256sum archive || shasum -a 256 archive; }"#;
    let packed = Command::new("sh").args(["-c", script, ROOT]).current_dir(scene.dir()).output().unwrap();
    let sum = &String::from_utf8(packed.stdout).unwrap()[..64];
    let body = served(std::fs::read(scene.path("archive")).unwrap());
    let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
    let server = Proxy::serving(move |_| Action::Raw([head.as_bytes(), &body].concat()));
    let line = |target| format!("{sum}  {}/nomad-gate-1.2.3-{target}.tar.gz\n", server.address);
    let manifest = ["aarch64-unknown-linux-gnu", "x86_64-unknown-linux-gnu", "x86_64-apple-darwin"].map(line);
    scene.write("released/action/checksums.txt", manifest.concat());
    (scene.path("released").into(), server)
}

#[test]
fn a_release_downloads_the_runners_archive_once() {
    let scene = Scene::shared();
    let (action, server) = release(&scene, |archive| archive);
    run(step_with_id("cache", &scene, &action, &[])).exits(0);
    assert!(outputs(&scene).is_empty(), "an archive needs no cache");
    run(step(&scene, &action, &[("jobspec", &scene.jobspec(&scene.service()))])).exits(0);
    run(step(&scene, &action, &[("command", "wait"), ("job", &scene.id)])).exits(0);
    assert!(scene.has("unpacked") && scene.running(0) == 1);
    let fetched: Vec<String> = server.requests().into_iter().map(|request| request.target).collect();
    assert_eq!(fetched, ["/nomad-gate-1.2.3-x86_64-unknown-linux-gnu.tar.gz"]);
}

#[test]
fn an_archive_with_another_checksum_is_never_run() {
    let scene = Scene::shared();
    // With a byte of padding, it would still unpack.
    let (action, _server) = release(&scene, |archive| [archive, vec![0]].concat());
    let jobspec = scene.jobspec(&scene.service());
    run(step(&scene, &action, &[("jobspec", &jobspec)])).exits(6);
    assert!(outputs(&scene)["message"].contains("does not match its checksum"));
    assert_eq!(outputs(&scene)["outcome"], "unknown");
    assert!(!scene.has("unpacked") && scene.job().is_null());
}

#[test]
fn setup_only_puts_the_binary_on_path() {
    let scene = Scene::shared();
    let (action, _server) = release(&scene, |archive| archive);
    for _ in 0..2 {
        run(step(&scene, &action, &[("command", "setup")])).exits(0);
        assert_eq!(outputs(&scene)["outcome"], "passed");
        assert!(!scene.has("unpacked"));
    }
    let mut later = Command::new("nomad-gate");
    later.env("PATH", format!("{}:/usr/bin:/bin", scene.read("path").trim())).current_dir(scene.dir());
    assert!(later.arg("--version").output().unwrap().stdout.starts_with(b"nomad-gate "));

    run(with_binary(&scene, BINARY, &[("command", "setup"), ("token", "secret-1")]))
        .exits(5)
        .never_says("secret-1");
    assert!(outputs(&scene)["message"].ends_with("does not take the token input"));
    assert_eq!(scene.read("path"), "");
}

/// A copy of the action at a branch. Its program is a small one, so that it builds in a moment.
fn branch(scene: &Scene, says: &str) -> PathBuf {
    let package = "name = \"nomad-gate\"\nversion = \"0.1.0\"\n";
    scene.write(
        "branch/Cargo.toml",
        format!("[package]\n{package}edition = \"2024\"\nrust-version = \"1.89\"\n"),
    );
    scene.write("branch/Cargo.lock", format!("version = 4\n\n[[package]]\n{package}"));
    scene.write("branch/src/main.rs", format!("fn main() {{ println!({says:?}); }}"));
    let mut copy = Command::new("cp");
    assert!(copy.args(["-R", &format!("{ROOT}/action"), &scene.path("branch")]).status().unwrap().success());
    scene.path("branch").into()
}

fn with_rust(scene: &Scene, action: &Path) -> Output {
    let mut step = step(scene, action, &[]);
    step.envs(std::env::vars().filter(|(name, _)| name.starts_with("RUSTUP_") || name.ends_with("HOME")));
    run(step)
}

fn without_rust(scene: &Scene, action: &Path) -> Output {
    let link = "mkdir -p tools; for t in bash cksum cut dirname find getconf mkdir sed sha256sum shasum sort tail tr xargs; do ln -sf $(command -v $t || echo /none) tools/$t; done";
    assert!(Command::new("sh").args(["-c", link]).current_dir(scene.dir()).status().unwrap().success());
    let mut step = step(scene, action, &[]);
    step.env("PATH", scene.path("tools"));
    run(step)
}

#[test]
fn a_cached_build_serves_a_later_run_until_the_sources_change() {
    let scene = Scene::shared();
    let describe = |action: &Path| {
        run(step_with_id("cache", &scene, action, &[])).exits(0);
        outputs(&scene)
    };
    let action = branch(&scene, "first");
    let cache = describe(&action);
    assert_eq!(with_rust(&scene, &action).exits(0).stdout, "first\n");
    assert_eq!(outputs(&scene)["built"], "true");
    assert!(describe(&action).is_empty(), "a later step of the job has the build already");

    std::fs::rename(&cache["path"], scene.path("saved")).unwrap();
    std::fs::remove_dir_all(scene.path("temp")).unwrap();
    assert_eq!(describe(&action), cache);
    std::fs::rename(scene.path("saved"), &cache["path"]).unwrap();
    assert_eq!(without_rust(&scene, &action).exits(0).stdout, "first\n");

    let action = branch(&scene, "second");
    assert_ne!(describe(&action)["key"], cache["key"]);
    assert_eq!(with_rust(&scene, &action).exits(0).stdout, "second\n");
}

#[test]
fn a_runner_with_no_rust_is_told_what_to_do() {
    let scene = Scene::shared();
    let output = without_rust(&scene, &branch(&scene, "unbuilt")).exits(6);
    assert!(
        output.stdout.starts_with("::error ") && output.stdout.contains("Install Rust 1.89 or later"),
        "{output}"
    );
    assert_eq!(outputs(&scene)["outcome"], "unknown");
}
