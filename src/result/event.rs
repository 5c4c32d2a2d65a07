//! The one stream from the command's threads to the main one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::fact::Fact;
use super::record::Record;
use crate::text::Line;

/// Subjects are numbered in the order in which the run takes them up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SubjectId(usize);

pub enum Event {
    /// The run has a new job or node to deal with.
    Opened(SubjectId, Box<Record>),
    Happened(SubjectId, Fact),
    /// A line from a task or from the verify command.
    Output {
        label: Line,
        line: Line,
    },
    Warning(Line),
    Trace(Line),
    /// What the command was asked to print on stdout.
    Document(String),
    /// Where Nomad's UI is, unless the user said otherwise.
    Connected(Line),
    /// The result so far is to be put on disk. The sender is dropped once it is.
    Save(SyncSender<()>),
    Finished,
    Signal(u8),
    Panicked(Line),
}

#[derive(Clone)]
pub struct Events {
    sender: SyncSender<Event>,
    subjects: Arc<AtomicUsize>,
}

impl Events {
    pub fn channel() -> (Self, Receiver<Event>) {
        // Bounded, so that a chatty task slows its own log and cannot bury a signal.
        let (sender, receiver) = sync_channel(256);
        (Self { sender, subjects: Arc::default() }, receiver)
    }

    /// Once the reporter has gone, the process is about to end and nobody is left to tell.
    pub fn send(&self, event: Event) {
        let _ = self.sender.send(event);
    }

    pub fn warn(&self, warning: impl Into<Line>) {
        self.send(Event::Warning(warning.into()));
    }

    /// Returns once the result file has every fact so far.
    pub fn save(&self) {
        let (sender, receiver) = sync_channel(0);
        self.send(Event::Save(sender));
        let _ = receiver.recv();
    }

    pub fn open(&self, record: &Record) -> SubjectId {
        let id = SubjectId(self.subjects.fetch_add(1, Ordering::Relaxed));
        self.send(Event::Opened(id, Box::new(record.clone())));
        id
    }
}
