//! One followed log: how far it has been shown, and a look for more.

use std::sync::{Mutex, Once, PoisonError};

use crate::http::{ErrorKind, Result};
use crate::nomad::{LogPosition, LogStream, LogTail, Nomad};
use crate::result::{Event, Events};
use crate::text::{Line, LineStream};

const MIN_WINDOW: u64 = 2 << 10;
const SMALL_WINDOW: u64 = 256 << 10;
/// What a task writes between two looks beyond this much is dropped.
const MAX_WINDOW: u64 = 8 << 20;

/// Held from a large read until it has been shown, which bounds the memory of the whole run.
static LARGE_READ: Mutex<()> = Mutex::new(());

pub struct FollowedLog {
    nomad: Nomad,
    stream: LogStream,
    label: Line,
    events: Events,
    /// `None` until the first look at a log that was there before the run.
    shown: Option<LogPosition>,
    window: u64,
    lines: LineStream,
}

impl FollowedLog {
    pub fn new(nomad: &Nomad, events: &Events, stream: LogStream, label: Line, from_start: bool) -> Self {
        Self {
            nomad: nomad.clone(),
            stream,
            label,
            events: events.clone(),
            shown: from_start.then(LogPosition::default),
            window: MIN_WINDOW,
            lines: LineStream::default(),
        }
    }

    /// Shows what is new, and says whether anything was.
    pub fn look(&mut self) -> Result<bool> {
        static DENIAL_TOLD: Once = Once::new();
        self.show_news().inspect_err(|error| {
            if error.kind == ErrorKind::Denied {
                DENIAL_TOLD.call_once(|| self.events.warn(format!("cannot follow logs: {error}")));
            }
        })
    }

    fn show_news(&mut self) -> Result<bool> {
        let Some(shown) = self.shown else {
            let tail = self.nomad.log_tail(&self.stream, MIN_WINDOW)?;
            if tail.bytes.last().is_some_and(|last| !b"\r\n".contains(last)) {
                self.lines.skip_to_next_line();
            }
            self.shown = Some(tail.end());
            return Ok(true);
        };
        let mut window = self.window;
        let mut large_read = None;
        loop {
            if window > SMALL_WINDOW && large_read.is_none() {
                large_read = Some(LARGE_READ.lock().unwrap_or_else(PoisonError::into_inner));
            }
            let tail = self.nomad.log_tail(&self.stream, window)?;
            let is_all_that_is_kept = (tail.bytes.len() as u64) < window;
            if tail.start() <= shown || is_all_that_is_kept || window == MAX_WINDOW {
                return Ok(self.show(&tail, shown));
            }
            let end = tail.end();
            let behind =
                if end.file == shown.file { end.offset.saturating_sub(shown.offset) } else { window * 8 };
            window = window_for(behind.max(window));
        }
    }

    fn show(&mut self, tail: &LogTail, shown: LogPosition) -> bool {
        let Self { label, events, lines, .. } = self;
        let send = |line: Line| events.send(Event::Output { label: label.clone(), line: line.of_task() });
        let start = tail.start();
        if start > shown {
            lines.finish(send);
            lines.skip_to_next_line();
            let amount = if start.file == shown.file {
                format!("{} KiB of lines", (start.offset - shown.offset).div_ceil(1024))
            } else {
                "lines".to_owned()
            };
            events
                .warn(format!("--follow dropped {amount} of {label} here, which came faster than it reads"));
        }
        let new = tail.after(shown);
        lines.push(new, send);
        self.shown = Some(shown.max(tail.end()));
        self.window = window_for(new.len() as u64);
        !new.is_empty()
    }

    /// Shows the rest, and a last line that has no end.
    pub fn finish(mut self) {
        let looked = self.look();
        let Self { label, events, mut lines, .. } = self;
        lines.finish(|line: Line| events.send(Event::Output { label: label.clone(), line: line.of_task() }));
        match looked {
            Err(error) if error.kind != ErrorKind::Denied => {
                events.warn(format!("--follow could not read the end of {label}: {error}"));
            }
            _ => {}
        }
    }
}

/// With room for what the task writes in the meantime.
fn window_for(bytes: u64) -> u64 {
    bytes.saturating_mul(2).clamp(MIN_WINDOW, MAX_WINDOW)
}
