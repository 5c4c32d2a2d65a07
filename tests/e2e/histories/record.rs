//! All that is known of one run: what it was asked, what it said, and what the cluster did meanwhile.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::Value;

use super::history::{Event, Run, Settings};
use super::observe::{Entry, Look, Observer};
use crate::support::Output;

pub struct Record<'a> {
    pub job: &'a Settings,
    pub run: &'a Run,
    /// The first is from just before the run, and the last from just after it.
    pub looks: Vec<Look>,
    pub events: Vec<(Instant, Event)>,
    /// The run ended after this.
    pub last_seen_running: Instant,
    /// Any soak started after this.
    pub not_yet_soaking: Instant,
    /// The second jobspec's job ended after this.
    pub next_job_released: Option<Instant>,
    pub follows_collection: bool,
    /// From the history's start to the run's end.
    pub ledger: Vec<Entry>,
    entries_before: usize,
    /// The paths that it wrote to, but for those of the job that goes first.
    pub writes: Vec<String>,
    pub left_processes: bool,
    pub output: Output,
    id: String,
}

impl<'a> Record<'a> {
    pub fn begin(job: &'a Settings, run: &'a Run, observer: &mut Observer, follows_collection: bool) -> Self {
        let entries_before = observer.ledger().len();
        let before = observer.look();
        Self {
            job,
            run,
            last_seen_running: before.at,
            not_yet_soaking: before.at,
            looks: vec![before],
            events: Vec::new(),
            next_job_released: None,
            follows_collection,
            ledger: Vec::new(),
            entries_before,
            writes: Vec::new(),
            id: observer.job_id().into(),
            left_processes: false,
            output: Output { code: None, stdout: String::new(), stderr: String::new(), result: Value::Null },
        }
    }

    pub fn end(&mut self, output: Output, writes: Vec<String>, observer: &mut Observer) {
        self.left_processes = observer.has_processes();
        self.looks.push(observer.look());
        self.ledger = observer.ledger();
        self.writes = writes;
        self.output = output;
    }

    pub fn before(&self) -> &Look {
        &self.looks[0]
    }

    pub fn after(&self) -> &Look {
        self.looks.last().unwrap()
    }

    pub fn took(&self) -> Duration {
        self.after().at - self.before().at
    }

    pub fn new_entries(&self) -> &[Entry] {
        &self.ledger[self.entries_before..]
    }

    pub fn time_of(&self, wanted: Event) -> Option<Instant> {
        self.events.iter().find(|(_, event)| *event == wanted).map(|(at, _)| *at)
    }

    pub fn scaled_to(&self) -> Option<usize> {
        self.events.iter().find_map(|(_, event)| match event {
            Event::Scale(count) => Some(*count),
            _ => None,
        })
    }

    pub fn signal(&self) -> Option<Signal> {
        self.events
            .iter()
            .find_map(|(_, event)| if let Event::Signal(signal) = event { Some(*signal) } else { None })
    }

    pub fn has_lost_node(&self) -> bool {
        self.before().dead_node != self.after().dead_node
    }

    pub fn wrote_to(&self, part_of_path: &str) -> bool {
        self.writes.iter().any(|path| path.contains(part_of_path))
    }

    /// The history's job in the result file.
    pub fn claims(&self) -> &Value {
        let mut jobs = self.output.result["jobs"].as_array().into_iter().flatten();
        jobs.find(|job| job["id"] == self.id.as_str()).unwrap_or(&Value::Null)
    }
}

impl std::fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "after {:.0?}, {}", self.took(), self.output)?;
        let claims = self.claims();
        for field in ["version", "outcome", "basis", "groups", "rollback"] {
            write!(f, "{field}: {}; ", claims[field])?;
        }
        writeln!(f, "\nwrites: {:?}", self.writes)?;
        for (at, event) in &self.events {
            writeln!(f, "at {:.0?}: {event:?}", *at - self.before().at)?;
        }
        write!(f, "before: {}after: {}", self.before(), self.after())
    }
}
