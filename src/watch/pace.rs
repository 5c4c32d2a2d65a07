//! A limit on how often something is read, however fast it changes.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Large replies cost the server most, so they buy a rest at this rate.
const BYTES_A_SECOND: f64 = 4_000_000.0;
/// Over a second, because requests that leave a second apart can arrive closer together.
const WINDOW: Duration = Duration::from_millis(1100);

/// Counts over a sliding second, so that a short burst, such as the end of a rollout, is not delayed.
pub struct Pace {
    per_second: usize,
    recent: VecDeque<Instant>,
    rest_until: Instant,
}

impl Pace {
    pub fn new(per_second: usize) -> Self {
        Self { per_second, recent: VecDeque::new(), rest_until: Instant::now() }
    }

    /// Returns when the next read may start, and counts it.
    pub fn wait(&mut self) {
        let oldest = if self.recent.len() >= self.per_second { self.recent.pop_front() } else { None };
        let due = oldest.map_or(self.rest_until, |oldest| self.rest_until.max(oldest + WINDOW));
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        self.recent.push_back(Instant::now());
    }

    pub fn record(&mut self, bytes: u64) {
        // Small replies are free, or a rest of a millisecond would delay every verdict.
        self.rest(Duration::from_secs_f64(bytes.saturating_sub(64 * 1024) as f64 / BYTES_A_SECOND));
    }

    pub fn rest(&mut self, duration: Duration) {
        self.rest_until = self.rest_until.max(Instant::now() + duration);
    }
}
