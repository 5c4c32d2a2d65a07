//! Sends one probe's requests: on the clock, each on a connection and a thread of its own, and never twice.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::Probe;
use crate::http::{self, web};
use crate::verdict::traffic::{Answer, Sample};

/// An answer that takes longer is lost.
const TIMEOUT: Duration = Duration::from_secs(10);
const STACK_BYTES: usize = 256 << 10;

/// The requests end when this is dropped.
pub struct Sender(Arc<Mutex<Log>>);

#[derive(Default)]
pub struct Log {
    /// Up to the first request that has no answer yet.
    pub samples: Vec<Sample>,
    /// The rest.
    in_flight: VecDeque<(f32, Option<Answer>)>,
    /// Why the last connection could not be made.
    pub obstacle: Option<String>,
}

impl Sender {
    pub fn start(probe: &Probe, epoch: Instant) -> http::Result<Self> {
        let visitor = Arc::new(web::Visitor::new(&probe.url, &probe.headers, TIMEOUT)?);
        let sender = Self(Arc::default());
        let (log, gap) = (Arc::downgrade(&sender.0), Duration::from_secs(1) / probe.rate);
        std::thread::spawn(move || {
            let mut due = Instant::now();
            while send(&visitor, &log, epoch).is_some() {
                // After a stall of the runner's, the requests that are overdue are not made up for.
                due = (due + gap).max(Instant::now().checked_sub(gap * 10).unwrap_or(due));
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
            }
        });
        Ok(sender)
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        lock(&self.0)
    }
}

fn lock(log: &Mutex<Log>) -> MutexGuard<'_, Log> {
    log.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `None` once nobody reads the log.
fn send(visitor: &Arc<web::Visitor>, log: &Weak<Mutex<Log>>, epoch: Instant) -> Option<()> {
    let shared = log.upgrade()?;
    let mut now = lock(&shared);
    let (visitor, log, position) = (visitor.clone(), log.clone(), now.samples.len() + now.in_flight.len());
    let request = move || {
        let reply = visitor.status();
        log.upgrade().inspect(|log| lock(log).answer(position, reply));
    };
    // With no thread to be had, the request is not sent, and so is not lost.
    if std::thread::Builder::new().stack_size(STACK_BYTES).spawn(request).is_ok() {
        now.in_flight.push_back((epoch.elapsed().as_secs_f32(), None));
    }
    Some(())
}

impl Log {
    fn answer(&mut self, position: usize, reply: http::Result<u16>) {
        let answer = match reply {
            Ok(200..400) => Answer::Served,
            Ok(status) => Answer::Status(status),
            Err(error) if error.is_undelivered => {
                self.obstacle = Some(error.to_string());
                Answer::Unreachable
            }
            Err(_) => Answer::Silence,
        };
        if let Some((_, slot)) = self.in_flight.get_mut(position - self.samples.len()) {
            *slot = Some(answer);
        }
        while let Some(&(at, Some(answer))) = self.in_flight.front() {
            self.samples.push(Sample { at, answer });
            self.in_flight.pop_front();
        }
    }
}
