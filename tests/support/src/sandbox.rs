//! A throwaway folder with the daemons that run in it. Both go when the tests end, however they end.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::TcpListener;
use std::ops::Range;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

pub const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts");
const LOG_LINES: usize = 20;

pub fn find_binary(program: &str) -> PathBuf {
    let mut command = Command::new(format!("{SCRIPTS}/find-binary"));
    let found = command.arg(program).stderr(Stdio::inherit()).output().unwrap();
    assert!(found.status.success(), "the tests need {program}, and scripts/find-binary could not get it");
    String::from_utf8(found.stdout).unwrap().trim().into()
}

/// Holding the first port of a block is what claims the block, across processes too. The range has
/// to be below the one that the kernel hands out by itself.
pub fn claim_ports(range: Range<u16>, size: u16) -> TcpListener {
    let mut blocks: Vec<u16> = range.step_by(size.into()).collect();
    fastrand::shuffle(&mut blocks);
    let bind = |port: u16| TcpListener::bind(("127.0.0.1", port)).ok();
    let is_free = |first: u16| (1..size.min(30)).all(|offset| bind(first + offset).is_some());
    let claim = |&first: &u16| bind(first).filter(|_| is_free(first));
    blocks.iter().find_map(claim).expect("a free block of ports")
}

/// A few ports, for something that is not a Nomad cluster.
pub fn claim_few_ports() -> TcpListener {
    claim_ports(24_000..27_000, 20)
}

pub struct Sandbox {
    pub dir: PathBuf,
    daemons: Mutex<HashMap<String, Child>>,
    /// Cleans up when its stdin closes, which happens however this process ends.
    reaper: Child,
}

impl Sandbox {
    pub fn new() -> Self {
        let dir =
            tempfile::Builder::new().prefix("nomad-gate-").tempdir().unwrap().keep().canonicalize().unwrap();
        File::create(dir.join(".throwaway-cluster")).unwrap();
        let mut reaper = Command::new(format!("{SCRIPTS}/reap"));
        let reaper =
            reaper.arg(&dir).stdin(Stdio::piped()).stdout(Stdio::null()).process_group(0).spawn().unwrap();
        Self { dir, daemons: Mutex::default(), reaper }
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir.join(name);
        fs::write(&path, content).unwrap();
        path
    }

    /// It inherits only `PATH`, and carries the mark by which the reaper finds it and its children.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("THROWAWAY_CLUSTER", self.dir.join("")).env("TMPDIR", &self.dir);
        command
    }

    pub fn start(&self, name: &str, command: &mut Command) {
        let log =
            File::options().create(true).append(true).open(self.dir.join(format!("{name}.log"))).unwrap();
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).process_group(0);
        let daemon = command.spawn().unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        self.daemons.lock().unwrap().insert(name.to_owned(), daemon);
    }

    /// Fails at once, with its log, if a daemon ends first.
    #[track_caller]
    pub fn until_ready(&self, name: &str, mut is_ready: impl FnMut() -> bool) {
        crate::eventually(name, || {
            let crashes = self.crashes();
            assert!(crashes.is_empty(), "{crashes}");
            is_ready()
        });
    }

    /// For each daemon that has ended by itself: how, and the part of its log that says why.
    pub fn crashes(&self) -> String {
        let mut report = String::new();
        for (name, daemon) in self.daemons.lock().unwrap_or_else(PoisonError::into_inner).iter_mut() {
            let Ok(Some(status)) = daemon.try_wait() else { continue };
            let log = fs::read_to_string(self.dir.join(format!("{name}.log"))).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            let is_crash = |line: &&str| ["panic", "fatal", "SIG"].iter().any(|word| line.starts_with(word));
            let panic = lines.iter().position(is_crash);
            let why =
                lines.iter().skip(panic.unwrap_or(lines.len().saturating_sub(LOG_LINES))).take(LOG_LINES);
            report += &format!("{name} has ended ({status}):\n");
            report.extend(why.map(|line| format!("  {line}\n")));
        }
        report
    }

    pub fn kill(&self, name: &str) {
        let mut daemon = self.daemons.lock().unwrap().remove(name).unwrap();
        daemon.kill().unwrap();
        daemon.wait().unwrap();
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        for mut daemon in std::mem::take(self.daemons.get_mut().unwrap()).into_values() {
            let _ = daemon.kill().and_then(|()| daemon.wait());
        }
        drop(self.reaper.stdin.take());
        let _ = self.reaper.wait();
    }
}
