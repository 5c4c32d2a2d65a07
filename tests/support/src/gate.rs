//! Running the real binary, in an environment that holds only what the test gave it.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use serde_json::Value;

use super::eventually;

/// `GATE_BINARY`, or else the one that Cargo built with the running test or benchmark.
pub fn gate_binary() -> PathBuf {
    let named = std::env::var_os("GATE_BINARY").or_else(|| std::env::var_os("CARGO_BIN_EXE_nomad-gate"));
    let path = match named {
        Some(path) => PathBuf::from(path),
        // Older versions of Cargo name it only at compile time, and only to its own package.
        None => std::env::current_exe().unwrap().parent().unwrap().with_file_name("nomad-gate"),
    };
    path.canonicalize().unwrap_or_else(|error| panic!("no nomad-gate at {}: {error}", path.display()))
}

pub struct Gate {
    pub command: Command,
    result: Option<PathBuf>,
    expects_result: bool,
    stdin: Vec<u8>,
}

impl Gate {
    /// Unless the arguments have `--result`, one is added: the run must write it, and `Output::result` holds it.
    pub fn new(dir: &Path, address: &str, arguments: &[&str]) -> Self {
        let mut command = Command::new(gate_binary());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("NOMAD_ADDR", address);
        command.current_dir(dir).args(arguments);
        let result = (!arguments.contains(&"--result"))
            .then(|| dir.join(format!("result-{}.json", fastrand::u64(..))));
        if let Some(path) = &result {
            command.arg("--result").arg(path);
        }
        Self { command, result, expects_result: true, stdin: Vec::new() }
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn envs(mut self, variables: impl IntoIterator<Item = (&'static str, String)>) -> Self {
        self.command.envs(variables);
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// For `--help` and the like, which are not runs. The test fails if a result file appears.
    pub fn writing_no_result(self) -> Self {
        Self { expects_result: false, ..self }
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    pub fn spawn(mut self) -> Running {
        let mut running = Running::start(&mut self.command, self.stdin);
        running.result = self.result;
        running.expects_result = self.expects_result;
        running
    }

    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().finish()
    }
}

type Captured = Arc<Mutex<Vec<u8>>>;

pub struct Running {
    child: Child,
    stdout: Captured,
    stderr: Captured,
    readers: Vec<JoinHandle<()>>,
    result: Option<PathBuf>,
    expects_result: bool,
}

fn capture(mut pipe: impl Read + Send + 'static) -> (Captured, JoinHandle<()>) {
    let captured = Captured::default();
    let sink = captured.clone();
    let reader = std::thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(read @ 1..) = pipe.read(&mut buffer) {
            sink.lock().unwrap().extend(&buffer[..read]);
        }
    });
    (captured, reader)
}

fn text(captured: &Captured) -> String {
    String::from_utf8_lossy(&captured.lock().unwrap()).into_owned()
}

impl Running {
    pub fn start(command: &mut Command, stdin: Vec<u8>) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        std::thread::spawn(move || pipe.write_all(&stdin));
        let (stdout, out) = capture(child.stdout.take().unwrap());
        let (stderr, err) = capture(child.stderr.take().unwrap());
        Self { child, stdout, stderr, readers: vec![out, err], result: None, expects_result: false }
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn has_said(&self, wanted: &str) -> bool {
        self.times_said(wanted) > 0
    }

    /// On one line.
    pub fn has_said_both(&self, one: &str, other: &str) -> bool {
        text(&self.stderr).lines().any(|line| line.contains(one) && line.contains(other))
    }

    pub fn times_said(&self, wanted: &str) -> usize {
        text(&self.stderr).matches(wanted).count()
    }

    /// Waits until stderr has `wanted` while the command is still running.
    #[track_caller]
    pub fn until_it_says(mut self, wanted: &str) -> Self {
        eventually(wanted, || self.has_said(wanted) || self.has_ended());
        assert!(
            !self.has_ended(),
            "it has ended, and should still be at {wanted:?}:\n{}",
            text(&self.stderr)
        );
        self
    }

    /// Ends a command that hangs, which leaves it no chance to write a result.
    pub fn kill(mut self) -> Output {
        let _ = self.child.kill();
        self.result = None;
        self.finish()
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn finish(mut self) -> Output {
        eventually("the command to end", || self.has_ended());
        let code = self.child.wait().unwrap().code();
        for reader in self.readers.drain(..) {
            reader.join().unwrap();
        }
        let mut output =
            Output { code, stdout: text(&self.stdout), stderr: text(&self.stderr), result: Value::Null };
        if std::env::var_os("SHOW_OUTPUT").is_some() {
            println!("{output}");
        }
        if let Some(path) = &self.result {
            if self.expects_result {
                output.result = read_result(path, &output);
            } else {
                assert!(!path.exists(), "it should write no result file: {output}");
            }
        }
        output
    }
}

#[track_caller]
fn read_result(path: &Path, output: &Output) -> Value {
    let bytes = match std::fs::read(path) {
        Ok(bytes) => bytes,
        Err(error) => panic!("it wrote no result file ({error}): {output}"),
    };
    let result: Value = match serde_json::from_slice(&bytes) {
        Ok(result) => result,
        Err(error) => panic!("its result file is not JSON ({error}): {output}"),
    };
    assert_eq!(result["exit_code"].as_i64(), output.code.map(i64::from), "{result}\n{output}");
    assert!(result["outcome"].is_string(), "its result has no outcome: {result}\n{output}");
    result
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = self.child.kill().and_then(|()| self.child.wait());
            eprintln!("a command was still running, and had said:\n{}", text(&self.stderr));
        }
    }
}

pub struct Output {
    /// `None` if a signal killed it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// `Null` only if the test named the result file itself, or expects none.
    pub result: Value,
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "exit {:?}\n{}{}", self.code, self.stdout, self.stderr)
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn says(self, wanted: &str) -> Self {
        assert!(self.stderr.contains(wanted), "it should say {wanted:?}: {self}");
        self
    }

    /// In any output, the result file included.
    #[track_caller]
    pub fn never_says(self, unwanted: &str) -> Self {
        assert!(
            !format!("{self}{}", self.result).contains(unwanted),
            "it should not say {unwanted:?}: {self}{}",
            self.result
        );
        self
    }

    /// The result's first job, or else its first node.
    pub fn subject(&self) -> &Value {
        self.result["jobs"].get(0).unwrap_or(&self.result["nodes"][0])
    }

    /// The first finding with this code, anywhere in the result.
    #[track_caller]
    pub fn finding(&self, code: &str) -> &Value {
        let subjects = ["jobs", "nodes"].into_iter().flat_map(|list| self.result[list].as_array().unwrap());
        let mut findings =
            subjects.chain([&self.result]).filter_map(|subject| subject["findings"].as_array()).flatten();
        findings
            .find(|finding| finding["code"] == code)
            .unwrap_or_else(|| panic!("no finding {code}: {self}"))
    }

    #[track_caller]
    pub fn finds(self, code: &str) -> Self {
        self.finding(code);
        self
    }

    /// The console shows a hint only for an error, so this reads the result.
    #[track_caller]
    pub fn hints(self, code: &str, wanted: &str) -> Self {
        let hint = self.finding(code)["hint"].as_str().unwrap_or_default();
        assert!(hint.contains(wanted), "the hint of {code} should say {wanted:?}, and is {hint:?}: {self}");
        self
    }

    /// The status of the first subject's first check with this name.
    #[track_caller]
    pub fn check(&self, name: &str) -> &str {
        let check = self.subject()["checks"].as_array().unwrap().iter().find(|check| check["name"] == name);
        check.unwrap_or_else(|| panic!("no check {name}: {}", self.result))["status"].as_str().unwrap()
    }
}
