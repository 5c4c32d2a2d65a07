//! Running a shell command, with its output captured and our signals passed on.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::deadline::Deadline;
use crate::result::Outcome;
use crate::text::{Line, LineStream};

const KEPT_LINES: usize = 500;
/// How long a command has to tidy up after a signal. A runner gives us only seconds in all.
const GRACE: Duration = Duration::from_millis(600);
const SIGTERM: u8 = 15;
const SIGKILL: u8 = 9;

/// The process IDs of the commands that are running. Each leads a process group.
static RUNNING: Mutex<Vec<u32>> = Mutex::new(Vec::new());

pub struct Shell {
    child: Child,
    reader: JoinHandle<()>,
    kept: Arc<Mutex<VecDeque<Line>>>,
    /// Something that the command left in the background may hold its output open for ever.
    read_until: Option<Deadline>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shell {
    /// Gives each line of the output to `show` as it comes.
    pub fn start(
        command: &str,
        folder: &Path,
        environment: BTreeMap<String, String>,
        show: impl Fn(Line) + Send + 'static,
    ) -> io::Result<Self> {
        let (child, mut output) = spawn(command, folder, environment)?;
        let kept = Arc::new(Mutex::new(VecDeque::new()));
        let keeper = kept.clone();
        let reader = std::thread::Builder::new().spawn(move || {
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
        })?;
        Ok(Self { child, reader, kept, read_until: None })
    }

    /// `None` until it has ended and its output has been read. An error is words to follow "the command".
    pub fn exit(&mut self) -> Option<Result<(), String>> {
        let status = self.child.try_wait().transpose()?;
        lock(&RUNNING).retain(|running| *running != self.child.id());
        let read_until = self.read_until.get_or_insert_with(|| Deadline::after(GRACE));
        (self.reader.is_finished() || read_until.has_passed()).then(|| match status {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(status
                .code()
                .map_or_else(|| format!("was ended by {status}"), |code| format!("exited with code {code}"))),
            Err(error) => Err(format!("could not be waited for: {error}")),
        })
    }

    /// Ends a command that still runs, with all that it has started.
    pub fn stop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let id = self.child.id();
            send(id, SIGTERM);
            wait_until(Deadline::after(GRACE), || !matches!(self.child.try_wait(), Ok(None)));
            send(id, SIGKILL);
        }
        wait_until(Deadline::after(GRACE * 2), || self.exit().is_some());
    }

    /// Its last lines.
    pub fn output(&self) -> Vec<Line> {
        lock(&self.kept).iter().cloned().collect()
    }
}

/// For a run that ends now. Passes its signal on to every command that still runs, and kills what outlasts
/// the grace period.
pub fn stop_children(outcome: Outcome) {
    let running = lock(&RUNNING).clone();
    for &id in &running {
        send(id, if let Outcome::Interrupted(signal) = outcome { signal } else { SIGTERM });
    }
    wait_until(Deadline::after(GRACE), || lock(&RUNNING).is_empty());
    for &id in &running {
        send(id, SIGKILL);
    }
}

fn wait_until(deadline: Deadline, mut condition: impl FnMut() -> bool) {
    while !condition() && !deadline.has_passed() {
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn spawn(
    script: &str,
    folder: &Path,
    environment: BTreeMap<String, String>,
) -> io::Result<(Child, io::PipeReader)> {
    let (reader, writer) = io::pipe()?;
    let mut command = shell(script);
    if !folder.as_os_str().is_empty() {
        command.current_dir(folder);
    }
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
