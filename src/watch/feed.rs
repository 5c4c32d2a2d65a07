//! One thread for each blocking query.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::pace::Pace;
use crate::http::Error;
use crate::nomad::{Nomad, Query};

/// With the loop's own confirming read, four a second.
const READS_A_SECOND: usize = 3;
/// Under the idle limits that load balancers default to, and long enough to keep a quiet watch
/// under ten requests a minute.
const LONG_POLL: Duration = Duration::from_secs(40);
/// Nomad counts a poll's connection until its wait is over, though we have left. A script that runs one
/// short batch job after another would use up its address's connections, so those begin with short polls.
const SHORT_POLL: Duration = Duration::from_secs(5);
const EMPTY_LIST_BYTES: u64 = 4;
const SHORT_REST: Duration = Duration::from_secs(2);
const LONG_REST: Duration = Duration::from_secs(40);

pub enum Update<T> {
    Part(Box<dyn FnOnce(&mut T) + Send>),
    /// Something changed that only a full read can tell.
    Stale,
    Lost(Error),
}

pub struct Feeds<T> {
    nomad: Nomad,
    updates: SyncSender<Update<T>>,
    /// Counts the changes that any feed has seen.
    changes: Arc<AtomicU64>,
    short_polls_until: Instant,
}

impl<T> Feeds<T> {
    pub fn close(&self) {
        self.nomad.close();
    }
}

impl<T: Send + 'static> Feeds<T> {
    pub fn new(nomad: Nomad, may_end_soon: bool) -> (Self, Receiver<Update<T>>) {
        // A feed waits for the loop, so that replies cannot pile up while it is busy.
        let (updates, receiver) = sync_channel(1);
        let short_polls_until = Instant::now() + if may_end_soon { SHORT_POLL } else { Duration::ZERO };
        (Self { nomad, updates, changes: Arc::default(), short_polls_until }, receiver)
    }

    /// Keeps one part of the snapshot current, from `index` on.
    pub fn part<P: DeserializeOwned + Send + 'static>(
        &self,
        query: Query<P>,
        index: u64,
        set: fn(&mut T, Option<P>),
    ) {
        self.spawn(self.nomad.clone(), query, index, move |part| {
            Update::Part(Box::new(move |whole| set(whole, part)))
        });
    }

    /// Asks for a full read whenever the query's answer changes, in any namespace.
    pub fn on_any_change<P: DeserializeOwned + 'static>(&self, query: Query<P>, index: u64) {
        self.spawn(self.nomad.in_namespace("*"), query, index, |_| Update::Stale);
    }

    fn spawn<P: DeserializeOwned + 'static>(
        &self,
        nomad: Nomad,
        query: Query<P>,
        mut index: u64,
        wrap: impl Fn(Option<P>) -> Update<T> + Send + 'static,
    ) {
        let updates = self.updates.clone();
        let changes = self.changes.clone();
        let short_polls_until = self.short_polls_until;
        std::thread::spawn(move || {
            let mut pace = Pace::new(READS_A_SECOND);
            // The read that gave `index`.
            pace.wait();
            while !nomad.is_closed() {
                pace.wait();
                let asked = Instant::now();
                let changes_before = changes.load(Ordering::Relaxed);
                let wait = if asked < short_polls_until { SHORT_POLL } else { LONG_POLL };
                let reply = match nomad.read_after(&query, index, wait) {
                    Ok(reply) => reply,
                    Err(error) => return drop(updates.send(Update::Lost(error))),
                };
                pace.record(reply.bytes);
                // An index of 0 (a purged job, or a proxy that drops the header) cannot be waited on.
                let is_news = reply.index != index || index == 0;
                let is_empty = reply.value.is_some() && reply.bytes <= EMPTY_LIST_BYTES;
                if reply.index == 0 || !is_news {
                    pace.rest(SHORT_REST.saturating_sub(asked.elapsed()));
                }
                index = reply.index;
                if is_news && updates.send(wrap(reply.value)).is_err() {
                    return;
                }
                changes.fetch_add(u64::from(is_news && !is_empty), Ordering::Relaxed);
                // An empty list has no entry to watch, so Nomad wakes its query for any job's change.
                // It cannot fill without another feed hearing of it, so until then it rests.
                let is_quiet = || changes.load(Ordering::Relaxed) == changes_before && !nomad.is_closed();
                while is_empty && is_quiet() && asked.elapsed() < LONG_REST {
                    std::thread::sleep(Duration::from_millis(100));
                }
            }
        });
    }
}
