//! One thread that follows one Consul service, with a blocking query.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::pace::Pace;
use crate::consul::{Consul, Health, ServiceName};
use crate::http::Result;

const READS_A_SECOND: usize = 3;
/// After a failure, or an answer with nothing new in it.
const REST: Duration = Duration::from_secs(1);
/// While the run's budget has no connection for a blocking query.
const POLL_GAP: Duration = Duration::from_secs(3);

/// Dropping it ends the thread.
pub struct ServiceFeed(Arc<Mutex<Mailbox>>);

#[derive(Default)]
struct Mailbox {
    latest: Option<Result<Health>>,
    /// The handle that holds the blocking query.
    connection: Option<Consul>,
    is_closed: bool,
}

impl ServiceFeed {
    /// Waits for the index to pass `index`. With 0, it begins with a plain read.
    pub fn start(consul: Consul, service: ServiceName, index: u64) -> Self {
        let mailbox = Arc::new(Mutex::new(Mailbox::default()));
        let theirs = mailbox.clone();
        // With no thread to be had, the reads that confirm a verdict still see the service.
        let _ = std::thread::Builder::new().spawn(move || follow(&consul, &service, index, &theirs));
        Self(mailbox)
    }

    pub fn take(&self) -> Option<Result<Health>> {
        lock(&self.0).latest.take()
    }
}

impl Drop for ServiceFeed {
    fn drop(&mut self) {
        let mut mailbox = lock(&self.0);
        mailbox.is_closed = true;
        if let Some(connection) = mailbox.connection.take() {
            connection.close();
        }
    }
}

fn lock(mailbox: &Mutex<Mailbox>) -> MutexGuard<'_, Mailbox> {
    mailbox.lock().unwrap_or_else(PoisonError::into_inner)
}

fn follow(consul: &Consul, service: &ServiceName, mut index: u64, mailbox: &Mutex<Mailbox>) {
    let mut pace = Pace::new(READS_A_SECOND);
    loop {
        pace.wait();
        let connection = {
            let mut mailbox = lock(mailbox);
            if mailbox.is_closed {
                return;
            }
            if mailbox.connection.is_none() {
                mailbox.connection = consul.for_long_polls();
            }
            mailbox.connection.clone()
        };
        let asked = Instant::now();
        let reply = match &connection {
            Some(connection) if index > 0 => connection.health_after(service, index),
            _ => consul.health(service),
        };
        let new_index = reply.as_ref().map_or(0, |health| health.index);
        pace.record(reply.as_ref().map_or(0, |health| health.bytes));
        if connection.is_none() {
            pace.rest(POLL_GAP);
        } else if new_index == 0 || new_index == index {
            pace.rest(REST.saturating_sub(asked.elapsed()));
        }
        index = new_index;
        lock(mailbox).latest = Some(reply);
    }
}
