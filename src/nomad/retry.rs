//! Riding out faults: reads are repeated, and a write only once it is known not to have landed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::request::{Indexed, Query, Request};
use super::{Error, ErrorKind, Nomad, Notice, Result};
use crate::words;

/// Under the idle limits that load balancers default to, and long enough to keep a quiet watch
/// under ten requests a minute.
const LONG_POLL: Duration = Duration::from_secs(40);
/// Over the 5 s for which a server without a leader holds a request.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
/// How long to keep trying an address that has never answered as Nomad: it is probably wrong.
const FIRST_CONTACT: Duration = Duration::from_secs(10);

static WRITES_ARE_FORBIDDEN: AtomicBool = AtomicBool::new(false);

/// For the moments between a signal and the exit, in which the command is still running.
pub fn forbid_writes() {
    WRITES_ARE_FORBIDDEN.store(true, Ordering::SeqCst);
}

/// A run of failed attempts at one request.
struct Outage<'a> {
    nomad: &'a Nomad,
    since: Instant,
    failures: u32,
}

impl<'a> Outage<'a> {
    fn new(nomad: &'a Nomad) -> Self {
        Self { nomad, since: Instant::now(), failures: 0 }
    }

    /// How long the next attempt may stay silent. It grows, so that a slow server is heard in the end.
    fn patience(&self) -> Duration {
        if self.nomad.optional {
            return FIRST_PATIENCE / 2;
        }
        let left = self.nomad.retry_for.saturating_sub(self.since.elapsed());
        (FIRST_PATIENCE * (self.failures + 1).min(4)).min(left.max(FIRST_PATIENCE))
    }

    /// Waits before the next attempt, or gives the error that ends the trying.
    fn endure(&mut self, error: Error) -> Result<()> {
        let Nomad { shared, deadline, retry_for, optional, .. } = self.nomad;
        let address = &shared.route.address;
        if !error.may_pass() {
            return Err(match error.kind {
                ErrorKind::Unusable => {
                    Error { message: format!("cannot use Nomad at {address}: {error}"), ..error }
                }
                _ => error,
            });
        }
        let is_stranger = error.kind == ErrorKind::Absent && !shared.has_answered.load(Ordering::Relaxed);
        let limit = if is_stranger { FIRST_CONTACT.min(*retry_for) } else { *retry_for };
        let mut left = limit.saturating_sub(self.since.elapsed());
        if let Some(deadline) = deadline {
            left = left.min(deadline.saturating_duration_since(Instant::now()));
        }
        if left.is_zero() || self.nomad.is_closed() {
            let message =
                format!("cannot reach Nomad at {address} for {}: {error}", words::span(self.since.elapsed()));
            return Err(Error { kind: ErrorKind::Outage, message, ..error });
        }
        if !optional && !shared.in_outage.swap(true, Ordering::Relaxed) {
            let limit = words::span(limit);
            (shared.notify)(Notice::Warning(format!(
                "Nomad at {address}: {error}; retrying for up to {limit}"
            )));
        }
        let ceiling = Duration::from_millis(200 << self.failures.min(4));
        self.failures += 1;
        std::thread::sleep(ceiling.mul_f64(0.5 + fastrand::f64() / 2.0).min(left));
        Ok(())
    }

    fn end<T>(self, value: T) -> T {
        if self.failures > 0 {
            self.nomad.shared.in_outage.store(false, Ordering::Relaxed);
        }
        value
    }
}

impl Nomad {
    /// Repeats `attempt`, which must be safe to repeat, through faults that may pass.
    pub(super) fn persist<T>(&self, attempt: impl Fn(Duration) -> Result<T>) -> Result<T> {
        let mut outage = Outage::new(self);
        loop {
            match attempt(outage.patience()) {
                Ok(value) => return Ok(outage.end(value)),
                Err(error) => outage.endure(error)?,
            }
        }
    }

    /// A request that changes nothing, or that Nomad itself applies only once.
    pub(super) fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.persist(|patience| self.attempt(request, patience)?.into_value())
    }

    pub fn read<T: DeserializeOwned>(&self, query: &Query<T>) -> Result<Indexed<T>> {
        match self.persist(|patience| self.attempt(&query.request, patience)) {
            Err(error) if error.kind == ErrorKind::NotFound => {
                self.shared.has_answered.store(true, Ordering::Relaxed);
                Ok(Indexed { value: None, index: 0, bytes: 0 })
            }
            other => other,
        }
    }

    /// Reads once the index has passed `index`, or after a quiet while. A long poll that fails is
    /// followed by a plain read: that one tells a cut connection from an outage, and it gives a
    /// usable index when a restored server's has gone backwards.
    pub fn read_after<T: DeserializeOwned>(&self, query: &Query<T>, index: u64) -> Result<Indexed<T>> {
        // A peer that has gone silent shows only when the wait is up, so less patience means shorter waits.
        let wait = (self.retry_for / 3).clamp(FIRST_PATIENCE / 2, LONG_POLL);
        self.long_poll(&query.request, index, wait).or_else(|_| self.read(query))
    }

    pub(super) fn long_poll<T: DeserializeOwned>(
        &self,
        request: &Request,
        index: u64,
        wait: Duration,
    ) -> Result<Indexed<T>> {
        let request = request.clone().with("index", index).with("wait", format!("{}ms", wait.as_millis()));
        // Nomad adds up to a sixteenth to the wait.
        self.attempt(&request, wait + wait / 16 + FIRST_PATIENCE / 2)
    }

    /// Makes a write take effect once. A fault leaves it open whether the write landed, so `landed`
    /// looks, and gives the reply that was lost. `request` is told whether it is a repeat.
    pub(super) fn write_once<T: DeserializeOwned>(
        &self,
        request: impl Fn(bool) -> Request,
        landed: impl Fn() -> Result<Option<T>>,
    ) -> Result<T> {
        let mut outage = Outage::new(self);
        loop {
            if WRITES_ARE_FORBIDDEN.load(Ordering::SeqCst) {
                return Err(Error::new(ErrorKind::Unusable, "the run has been interrupted"));
            }
            let is_repeat = outage.failures > 0;
            match self.attempt(&request(is_repeat), outage.patience()).and_then(Indexed::into_value) {
                Ok(reply) => return Ok(outage.end(reply)),
                // The first attempt may have landed late, and be the reason for this refusal.
                Err(error) if is_repeat && !error.may_pass() => return landed()?.ok_or(error),
                Err(error) => outage.endure(error)?,
            }
            if let Some(reply) = landed()? {
                return Ok(outage.end(reply));
            }
        }
    }
}

impl<T> Indexed<T> {
    fn into_value(self) -> Result<T> {
        self.value.ok_or_else(|| Error::unreadable("it is empty"))
    }
}
