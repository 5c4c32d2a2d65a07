//! Running a shell command, with its output captured, a deadline, and our signals passed on.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::deadline::Deadline;
use crate::text::{Line, LineStream};

const KEPT_LINES: usize = 500;
/// How long a command has to tidy up after a signal. A runner gives us only seconds in all.
const GRACE: Duration = Duration::from_millis(600);
const SIGTERM: u8 = 15;
const SIGKILL: u8 = 9;

/// The process IDs of the commands that are running. Each leads a process group.
static RUNNING: Mutex<Vec<u32>> = Mutex::new(Vec::new());

pub enum Exit {
    Code(i32),
    Overdue,
    /// Words to follow "the command".
    Other(String),
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives each line to `show` as it comes, and returns the last of them.
pub fn run(
    command: &str,
    environment: BTreeMap<String, String>,
    deadline: Deadline,
    show: impl Fn(Line) + Send + 'static,
) -> (Exit, Vec<Line>) {
    let (mut child, mut output) = match spawn(command, environment) {
        Ok(started) => started,
        Err(error) => return (Exit::Other(format!("could not be started: {error}")), Vec::new()),
    };
    let kept = Arc::new(Mutex::new(VecDeque::new()));
    let keeper = kept.clone();
    let reader = std::thread::spawn(move || {
        let keep = |line: Line| {
            show(line.clone());
            let mut kept = lock(&keeper);
            kept.push_back(line);
            if kept.len() > KEPT_LINES {
                kept.pop_front();
            }
        };
        let mut lines = LineStream::default();
        let mut buffer = [0; 8192];
        loop {
            match output.read(&mut buffer) {
                Ok(read @ 1..) => lines.push(&buffer[..read], keep),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => return lines.finish(keep),
            }
        }
    });
    let mut has_ended = || !matches!(child.try_wait(), Ok(None));
    let is_in_time = wait_until(deadline, &mut has_ended);
    let id = child.id();
    if !is_in_time {
        send(id, SIGTERM);
        wait_until(Deadline::after(GRACE), || !matches!(child.try_wait(), Ok(None)));
        send(id, SIGKILL);
    }
    let status = child.wait();
    lock(&RUNNING).retain(|&running| running != id);
    // Something that the command left in the background may hold the pipe open for ever.
    wait_until(Deadline::after(GRACE), || reader.is_finished());
    let exit = match status {
        _ if !is_in_time => Exit::Overdue,
        Ok(status) => status.code().map_or_else(|| Exit::Other(format!("was ended by {status}")), Exit::Code),
        Err(error) => Exit::Other(format!("could not be waited for: {error}")),
    };
    (exit, lock(&kept).iter().cloned().collect())
}

/// Passes a signal on to every running command, and kills what outlasts the grace period.
pub fn stop_children(signal: u8) {
    let running = lock(&RUNNING).clone();
    for &id in &running {
        send(id, signal);
    }
    wait_until(Deadline::after(GRACE), || lock(&RUNNING).is_empty());
    for &id in &running {
        send(id, SIGKILL);
    }
}

fn wait_until(deadline: Deadline, mut condition: impl FnMut() -> bool) -> bool {
    while !condition() {
        if deadline.has_passed() {
            return false;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    true
}

fn spawn(script: &str, environment: BTreeMap<String, String>) -> io::Result<(Child, io::PipeReader)> {
    let (reader, writer) = io::pipe()?;
    let mut command = shell(script);
    command.envs(environment).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let mut running = lock(&RUNNING);
    let child = command.spawn()?;
    running.push(child.id());
    Ok((child, reader))
}

#[cfg(unix)]
fn shell(script: &str) -> Command {
    use std::os::unix::process::CommandExt;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).process_group(0);
    command
}

#[cfg(unix)]
fn send(leader: u32, signal: u8) {
    use rustix::process::{Pid, Signal, kill_process_group};
    let group = i32::try_from(leader).ok().and_then(Pid::from_raw);
    if let Some((group, signal)) = group.zip(Signal::from_named_raw(signal.into())) {
        let _ = kill_process_group(group, signal);
    }
}

#[cfg(windows)]
fn shell(script: &str) -> Command {
    use std::os::windows::process::CommandExt;
    let mut command = Command::new("cmd");
    command.arg("/C").raw_arg(script);
    command
}

/// Windows has no signals to pass on; a console's Ctrl-C reaches the command by itself.
#[cfg(windows)]
fn send(leader: u32, signal: u8) {
    if signal == SIGKILL {
        let _ = Command::new("taskkill").args(["/F", "/T", "/PID", &leader.to_string()]).output();
    }
}
