//! The one stream that feeds every report.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::Subject;
use crate::diagnose::Finding;
use crate::text::Line;

pub enum Event {
    /// The whole state of the subject with this number, so that the reports can be written at any moment.
    Updated(usize, Box<Subject>),
    /// A step in a subject's story, for the console and the timeline.
    Progress(usize, Line),
    /// Like `Progress`, but replaced by the next one, so that a flood of them can be thinned.
    Tally(usize, Line),
    Found(Box<Finding>),
    /// A line from a task or from the verify command, with its label.
    Output(Line, Line),
    Warning(Line),
    Trace(Line),
    /// What the command was asked to print on stdout.
    Document(String),
    /// Where Nomad's UI is, unless the user said otherwise.
    Connected(Line),
    Signal(u8),
    /// The command has returned, or has panicked with this message.
    Done(Option<Line>),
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

    pub(super) fn next_subject(&self) -> usize {
        self.subjects.fetch_add(1, Ordering::Relaxed)
    }
}
