//! `--follow`: the tasks' logs, as they are written. A restarted task appends to the same log.

mod log;
mod poller;

use std::collections::HashSet;

use self::log::FollowedLog;
use self::poller::SharedLog;
use crate::nomad::model::Allocation;
use crate::nomad::{LogStream, Nomad};
use crate::result::Events;
use crate::verdict::VersionView;
use crate::words;

const MAX_ALLOCATIONS: usize = 8;
const MAX_LOGS: usize = 32;

pub struct Follower {
    nomad: Nomad,
    events: Events,
    allocations: HashSet<String>,
    logs: Vec<(LogStream, SharedLog)>,
    /// The allocation and the name of each task that was seen before it started, so that all its log is new.
    seen_unstarted: HashSet<(String, String)>,
    has_said_full: bool,
}

impl Follower {
    pub fn new(nomad: &Nomad, events: &Events) -> Self {
        Self {
            nomad: nomad.for_evidence(),
            events: events.clone(),
            allocations: HashSet::new(),
            logs: Vec::new(),
            seen_unstarted: HashSet::new(),
            has_said_full: false,
        }
    }

    /// Starts on the logs of tasks that have started since the last look.
    pub fn observe(&mut self, view: &VersionView) {
        for group in &view.job.groups {
            for allocation in view.ours(group) {
                let is_new =
                    view.job.kind().is_batch() || allocation.create_index > view.target.arrival_index;
                for task in &group.tasks {
                    self.observe_task(allocation, &task.name, is_new);
                }
            }
        }
    }

    fn observe_task(&mut self, allocation: &Allocation, task: &str, is_new: bool) {
        let key = (allocation.id.clone(), task.to_owned());
        let has_started = allocation
            .tasks()
            .any(|(name, state)| name == task && (state.is_running() || state.exit_code().is_some()));
        if !has_started {
            self.seen_unstarted.insert(key);
            return;
        }
        let from_start = is_new || self.seen_unstarted.contains(&key);
        if from_start || allocation.is_live() {
            for name in ["stdout", "stderr"] {
                let label = format!("{}/{task} {} {name}", allocation.group, words::short(&allocation.id));
                let stream = LogStream { allocation: allocation.id.clone(), task: task.to_owned(), name };
                self.follow(stream, &label, from_start);
            }
        }
    }

    fn follow(&mut self, stream: LogStream, label: &str, from_start: bool) {
        if self.logs.iter().any(|(followed, _)| *followed == stream) {
            return;
        }
        let is_one_too_many =
            self.allocations.len() == MAX_ALLOCATIONS && !self.allocations.contains(&stream.allocation);
        if is_one_too_many || self.logs.len() == MAX_LOGS {
            if !std::mem::replace(&mut self.has_said_full, true) {
                let followed = words::count(self.allocations.len(), "allocation");
                self.events.warn(format!("--follow shows the logs of the first {followed} only"));
            }
            return;
        }
        let log = FollowedLog::new(&self.nomad, &self.events, stream.clone(), label.into(), from_start);
        self.allocations.insert(stream.allocation.clone());
        self.logs.push((stream, poller::start(log)));
    }

    /// A short task can end between two looks, so the rest of each log is fetched.
    pub fn finish(self) {
        for (_, log) in &self.logs {
            if let Some(log) = poller::stop(log) {
                log.finish();
            }
        }
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        for (_, log) in &self.logs {
            poller::stop(log);
        }
    }
}
