//! The time by which something has to be over.

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub const NONE: Self = Self(None);

    /// As in every timeout flag, zero means no limit.
    pub fn after(limit: Duration) -> Self {
        if limit.is_zero() { Self::NONE } else { Self(Instant::now().checked_add(limit)) }
    }

    /// This deadline, or `limit` from now if that is sooner.
    pub fn within(self, limit: Duration) -> Self {
        Self(self.0.into_iter().chain(Self::after(limit).0).min())
    }

    pub fn later_by(self, time: Duration) -> Self {
        Self(self.0.and_then(|deadline| deadline.checked_add(time)))
    }

    pub fn has_passed(self) -> bool {
        self.0.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// `wanted`, or the time that is left if that is less.
    pub fn cap(self, wanted: Duration) -> Duration {
        self.0.map_or(wanted, |deadline| wanted.min(deadline.saturating_duration_since(Instant::now())))
    }
}
