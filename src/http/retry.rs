//! Riding out faults: reads are repeated, and a write only once it is known not to have landed.

use std::sync::PoisonError;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::client::{Client, FIRST_READ_TIMEOUT, Notice};
use super::error::{Error, ErrorKind, Result};
use crate::words;

/// How long to keep trying an address that has never given a proper answer: it is probably wrong.
const FIRST_CONTACT: Duration = Duration::from_secs(10);

static WRITES_ARE_FORBIDDEN: AtomicBool = AtomicBool::new(false);

/// For the moments between a signal and the exit, in which the command is still running.
pub fn forbid_writes() {
    WRITES_ARE_FORBIDDEN.store(true, Ordering::SeqCst);
}

/// A run of failed attempts at one request.
struct Attempts<'a> {
    client: &'a Client,
    since: Instant,
    failures: u32,
    /// It is counted among the requests that are being retried.
    is_in_outage: bool,
}

impl<'a> Attempts<'a> {
    fn new(client: &'a Client) -> Self {
        Self { client, since: Instant::now(), failures: 0, is_in_outage: false }
    }

    /// How long the next attempt may stay silent. It grows, so that a slow server is heard in the end.
    fn read_timeout(&self) -> Duration {
        if self.client.is_optional {
            return FIRST_READ_TIMEOUT / 2;
        }
        let left = self.client.retry_for.saturating_sub(self.since.elapsed());
        (FIRST_READ_TIMEOUT * (self.failures + 1).min(4)).min(left.max(FIRST_READ_TIMEOUT))
    }

    /// Waits before the next attempt, or gives the error that ends the trying.
    fn back_off(&mut self, error: Error) -> Result<()> {
        let Client { shared, retry_until, retry_for, is_optional, .. } = self.client;
        let server = format!("{} at {}", shared.service.names.service, shared.route.address);
        if error.kind == ErrorKind::Unusable {
            return Err(Error { message: format!("cannot use {server}: {error}"), ..error });
        }
        if !error.is_retryable() {
            return Err(error);
        }
        let may_be_wrong_address =
            error.kind == ErrorKind::Absent && !shared.has_answered.load(Ordering::Relaxed);
        let limit = if may_be_wrong_address { FIRST_CONTACT.min(*retry_for) } else { *retry_for };
        let left = retry_until.cap(limit.saturating_sub(self.since.elapsed()));
        if left.is_zero() || self.client.is_closed() {
            let message = format!("cannot reach {server} for {}: {error}", words::span(self.since.elapsed()));
            return Err(Error { kind: ErrorKind::Outage, message, ..error });
        }
        if !is_optional && self.join_outage() {
            let warning = format!("{server}: {error}; retrying for up to {}", words::span(limit));
            (shared.notify)(Notice::Warning(warning));
        }
        let ceiling = Duration::from_millis(200 << self.failures.min(4));
        self.failures += 1;
        std::thread::sleep(ceiling.mul_f64(0.5 + fastrand::f64() / 2.0).min(left));
        Ok(())
    }

    /// Returns whether this request is the first to meet the outage.
    fn join_outage(&mut self) -> bool {
        if std::mem::replace(&mut self.is_in_outage, true) {
            return false;
        }
        let mut outage = self.client.shared.outage.lock().unwrap_or_else(PoisonError::into_inner);
        outage.retrying += 1;
        outage.retrying == 1
    }
}

impl Drop for Attempts<'_> {
    fn drop(&mut self) {
        if self.is_in_outage {
            let mut outage = self.client.shared.outage.lock().unwrap_or_else(PoisonError::into_inner);
            outage.retrying -= 1;
            outage.last_ended = Instant::now();
        }
    }
}

fn require_writes_allowed() -> Result<()> {
    if WRITES_ARE_FORBIDDEN.load(Ordering::SeqCst) {
        return Err(Error::new(ErrorKind::Unusable, "the run has been interrupted").undelivered());
    }
    Ok(())
}

impl Client {
    /// Repeats `attempt`, which must be safe to repeat, through faults that may pass. It is given
    /// its read timeout.
    pub fn retry<T>(&self, attempt: impl Fn(Duration) -> Result<T>) -> Result<T> {
        let mut attempts = Attempts::new(self);
        loop {
            match self.once(|| attempt(attempts.read_timeout())) {
                Ok(value) => return Ok(value),
                Err(error) => attempts.back_off(error)?,
            }
        }
    }

    /// Makes a write take effect once. A fault leaves it open whether the write landed, so `landed`
    /// looks, and gives the reply that was lost. `attempt` is told whether it is a repeat.
    pub fn write_once<T>(
        &self,
        attempt: impl Fn(bool, Duration) -> Result<T>,
        landed: impl Fn() -> Result<Option<T>>,
    ) -> Result<T> {
        let mut attempts = Attempts::new(self);
        let mut is_in_doubt = false;
        let mut write = || loop {
            require_writes_allowed()?;
            let is_repeat = attempts.failures > 0;
            match self.once(|| attempt(is_repeat, attempts.read_timeout())) {
                Ok(reply) => return Ok(reply),
                // The first attempt may have landed late, and be the reason for this refusal.
                Err(error) if is_repeat && !error.is_retryable() => return landed()?.ok_or(error),
                Err(error) => {
                    is_in_doubt |= !error.changed_nothing();
                    attempts.back_off(error)?;
                }
            }
            if let Some(reply) = landed()? {
                return Ok(reply);
            }
        };
        write().map_err(|error| Error { is_in_doubt, ..error })
    }

    /// For a write that nothing can make conditional. It is sent again only after a failure that shows
    /// that it never arrived. After any other, `landed` looks for its effect for up to `look_for`.
    pub fn write_at_most_once<T>(
        &self,
        attempt: impl Fn(Duration) -> Result<T>,
        landed: impl Fn() -> Result<Option<T>>,
        look_for: Duration,
    ) -> Result<T> {
        let mut attempts = Attempts::new(self);
        let error = loop {
            require_writes_allowed()?;
            match self.once(|| attempt(attempts.read_timeout())) {
                Ok(reply) => return Ok(reply),
                Err(error) if error.changed_nothing() => attempts.back_off(error)?,
                Err(error) => break error,
            }
        };
        let look_for = self.retry_until.cap(look_for.min(self.retry_for));
        let started = Instant::now();
        loop {
            if let Some(reply) = landed().map_err(|error| Error { is_in_doubt: true, ..error })? {
                return Ok(reply);
            }
            if started.elapsed() >= look_for {
                let message =
                    format!("{error}, and no sign of the request came in {}", words::span(look_for));
                return Err(Error { is_in_doubt: true, ..Error::new(ErrorKind::Outage, message) }
                    .hint("it was not sent again, because it may still arrive and would then run twice"));
            }
            std::thread::sleep(Duration::from_millis(500));
        }
    }
}
