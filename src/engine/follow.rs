//! `--follow`: the tasks' logs, as they are written. A restarted task appends to the same log.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::http::ErrorKind;
use crate::model::{Event, Events};
use crate::nomad::{LogStart, LogStream, Nomad};
use crate::text::Line;
use crate::verdict::VersionView;
use crate::words;

const MAX_ALLOCATIONS: usize = 8;
/// Each is a connection, of the 100 that Nomad allows one address.
const MAX_STREAMS: usize = 32;
const LONGEST_LINE: usize = 1 << 20;
const MAX_REMAINDER: u64 = 16 << 20;

pub struct Follower {
    nomad: Nomad,
    streaming: Nomad,
    events: Events,
    allocations: HashSet<String>,
    logs: HashMap<LogStream, Arc<Mutex<FollowedLog>>>,
    has_said_full: bool,
}

/// One log, and how much of it has been shown.
struct FollowedLog {
    label: Line,
    events: Events,
    /// `None` for an allocation that was there before us, whose old output is not wanted.
    shown: Option<u64>,
    unfinished_line: Vec<u8>,
}

impl FollowedLog {
    fn start(&self) -> LogStart {
        self.shown.map_or(LogStart::BeforeEnd(0), LogStart::FromStart)
    }

    fn show(&mut self, bytes: &[u8], is_end: bool) {
        self.shown = self.shown.map(|shown| shown + bytes.len() as u64);
        self.unfinished_line.extend(bytes);
        let all = self.unfinished_line.len();
        let whole_lines = self.unfinished_line.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let ready: Vec<u8> = self
            .unfinished_line
            .drain(..if is_end || all > LONGEST_LINE { all } else { whole_lines })
            .collect();
        for line in Line::split(&ready) {
            self.events.send(Event::Output { label: self.label.clone(), line });
        }
    }
}

impl Follower {
    pub fn new(nomad: &Nomad, events: &Events) -> Self {
        let nomad = nomad.for_evidence();
        Self {
            streaming: nomad.closable(),
            nomad,
            events: events.clone(),
            allocations: HashSet::new(),
            logs: HashMap::new(),
            has_said_full: false,
        }
    }

    /// Starts on the logs of tasks that have started since the last look.
    pub fn observe(&mut self, view: &VersionView) {
        for allocation in view.job.groups.iter().flat_map(|group| view.ours(group)) {
            let is_new = view.job.kind().is_batch() || allocation.create_index > view.target.arrival_index;
            if !is_new && !allocation.is_live() {
                continue;
            }
            let started =
                allocation.tasks().filter(|(_, state)| state.is_running() || state.exit_code().is_some());
            for (task, _) in started {
                for name in ["stdout", "stderr"] {
                    let label =
                        format!("{}/{task} {} {name}", allocation.group, words::short(&allocation.id));
                    self.follow(
                        LogStream { allocation: allocation.id.clone(), task: task.to_owned(), name },
                        label,
                        is_new,
                    );
                }
            }
        }
    }

    fn follow(&mut self, stream: LogStream, label: String, from_start: bool) {
        if self.logs.contains_key(&stream) {
            return;
        }
        let is_one_too_many =
            self.allocations.len() == MAX_ALLOCATIONS && !self.allocations.contains(&stream.allocation);
        if is_one_too_many || self.logs.len() == MAX_STREAMS {
            if !std::mem::replace(&mut self.has_said_full, true) {
                let followed = words::count(self.allocations.len(), "allocation");
                self.events.send(Event::Warning(
                    format!("--follow shows the logs of the first {followed} only").into(),
                ));
            }
            return;
        }
        let followed_log = FollowedLog {
            label: label.into(),
            events: self.events.clone(),
            shown: from_start.then_some(0),
            unfinished_line: Vec::new(),
        };
        let followed_log = Arc::new(Mutex::new(followed_log));
        let is_first = self.logs.is_empty();
        self.allocations.insert(stream.allocation.clone());
        self.logs.insert(stream.clone(), followed_log.clone());
        let nomad = self.streaming.clone();
        std::thread::spawn(move || keep_reading(&nomad, &stream, &followed_log, is_first));
    }

    /// A short task can end before its stream has delivered, so the rest of each log is fetched.
    pub fn finish(self) {
        self.streaming.close();
        let mut logs: Vec<_> = self.logs.iter().collect();
        logs.sort_by_key(|(stream, _)| (&stream.allocation, &stream.task, std::cmp::Reverse(stream.name)));
        for (stream, followed_log) in logs {
            let mut followed_log = followed_log.lock().unwrap_or_else(PoisonError::into_inner);
            let rest = followed_log
                .shown
                .and_then(|_| self.nomad.log(stream, followed_log.start(), MAX_REMAINDER).ok());
            followed_log.show(&rest.unwrap_or_default(), true);
        }
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.streaming.close();
    }
}

fn keep_reading(nomad: &Nomad, stream: &LogStream, followed_log: &Mutex<FollowedLog>, reports_denial: bool) {
    let lock = || followed_log.lock().unwrap_or_else(PoisonError::into_inner);
    let mut buffer = [0; 8192];
    let mut pause = Duration::from_millis(250);
    while !nomad.is_closed() {
        let start = lock().start();
        match nomad.follow_log(stream, start) {
            Ok(mut log) => {
                while let Ok(read @ 1..) = log.read(&mut buffer) {
                    let mut followed_log = lock();
                    if nomad.is_closed() {
                        return;
                    }
                    followed_log.show(&buffer[..read], false);
                    pause = Duration::from_millis(250);
                }
            }
            Err(error) if error.kind == ErrorKind::Denied => {
                if reports_denial {
                    lock().events.send(Event::Warning(format!("cannot follow logs: {error}").into()));
                }
                return;
            }
            Err(_) => {}
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_secs(10));
    }
}
