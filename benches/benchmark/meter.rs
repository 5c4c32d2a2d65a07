//! Runs one command, and takes its time, CPU, peak memory and output.
//!
//! A child's peak memory starts at its parent's, and the benchmark grows large. So a fresh copy of
//! this program, which does nothing else, is the command's parent and reads its usage.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};

const METER_FLAG: &str = "--meter-into";
const BYTES_IN_MAX_RSS: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

#[derive(Serialize, Deserialize)]
pub struct Usage {
    pub code: Option<i32>,
    pub took: Duration,
    /// User and system.
    pub cpu: Duration,
    pub peak_bytes: u64,
}

pub struct Run {
    pub usage: Usage,
    pub stdout: Stream,
    pub stderr: Stream,
}

#[derive(Default)]
pub struct Stream {
    pub bytes: Vec<u8>,
    /// How many bytes had come by when.
    arrivals: Vec<(usize, SystemTime)>,
}

/// A command for `run`, with an environment that holds only `PATH`.
pub struct Metered {
    pub command: Command,
    usage_file: tempfile::TempPath,
}

impl Metered {
    pub fn new(program: &Path, dir: &Path) -> Self {
        let usage_file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg(METER_FLAG).arg(&usage_file).arg(program).current_dir(dir);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, usage_file }
    }

    pub fn run(mut self) -> Run {
        let mut child = self.command.spawn().unwrap();
        let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        let stdout = std::thread::spawn(|| Stream::capture(stdout));
        let (stderr, stdout) = (Stream::capture(stderr), stdout.join().unwrap());
        assert!(child.wait().unwrap().success(), "the meter failed: {}", stderr.text());
        let usage = serde_json::from_slice(&std::fs::read(&self.usage_file).unwrap()).unwrap();
        Run { usage, stdout, stderr }
    }
}

/// Acts as the meter if this process was started as one, and says whether it was.
pub fn serve_if_asked() -> bool {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [flag, usage_file, program, rest @ ..] = &arguments[..] else { return false };
    if flag != METER_FLAG {
        return false;
    }
    let started = Instant::now();
    let code = Command::new(program).args(rest).status().unwrap().code();
    let took = started.elapsed();
    let used = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    let cpu = Duration::from_micros((used.user_time() + used.system_time()).num_microseconds() as u64);
    let usage = Usage { code, took, cpu, peak_bytes: used.max_rss() as u64 * BYTES_IN_MAX_RSS };
    std::fs::write(usage_file, serde_json::to_vec(&usage).unwrap()).unwrap();
    true
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.usage.code, Some(code), "{}", self.text());
        self
    }

    pub fn text(&self) -> String {
        self.stdout.text() + &self.stderr.text()
    }

    pub fn log_bytes(&self) -> usize {
        self.stdout.bytes.len() + self.stderr.bytes.len()
    }

    pub fn first_showed(&self, wanted: &str) -> Option<SystemTime> {
        [&self.stdout, &self.stderr].into_iter().filter_map(|stream| stream.first_showed(wanted)).min()
    }
}

impl Stream {
    fn capture(mut pipe: impl Read) -> Self {
        let (mut stream, mut buffer) = (Self::default(), [0; 8192]);
        while let Ok(read @ 1..) = pipe.read(&mut buffer) {
            stream.bytes.extend(&buffer[..read]);
            stream.arrivals.push((stream.bytes.len(), SystemTime::now()));
        }
        stream
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    fn first_showed(&self, wanted: &str) -> Option<SystemTime> {
        let end = self.bytes.windows(wanted.len()).position(|at| at == wanted.as_bytes())? + wanted.len();
        self.arrivals.iter().find(|(length, _)| *length >= end).map(|(_, when)| *when)
    }
}

/// Negative if `later` is in fact earlier.
pub fn seconds_between(earlier: SystemTime, later: SystemTime) -> f64 {
    later
        .duration_since(earlier)
        .map_or_else(|error| -error.duration().as_secs_f64(), |gap| gap.as_secs_f64())
}
