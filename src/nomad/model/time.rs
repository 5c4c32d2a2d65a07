use std::time::Duration;

use serde::{Deserialize, Deserializer};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::lenient::Plain;

/// Nanoseconds since 1970 on a clock in the cluster, never on ours, which may be wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Moment(pub i64);

impl Moment {
    /// Zero if `earlier` is not.
    pub fn since(self, earlier: Self) -> Duration {
        Span(self.0.saturating_sub(earlier.0)).duration()
    }

    pub fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX)))
    }

    pub fn from_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1_000_000_000))
    }

    /// `None` for Go's zero time, which stands for "never".
    pub fn from_rfc3339(text: &str) -> Option<Self> {
        let nanos = OffsetDateTime::parse(text, &Rfc3339).ok()?.unix_timestamp_nanos();
        i64::try_from(nanos).ok().map(Self)
    }
}

impl std::fmt::Display for Moment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + self.since(Self(0))).fmt(f)
    }
}

/// A `Moment` that Nomad writes as RFC 3339 text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Date(pub Option<Moment>);

impl<'de> Deserialize<'de> for Date {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Moment::from_rfc3339(&String::deserialize(deserializer)?)))
    }
}

/// A Go duration, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Span(pub i64);

impl Span {
    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds * 1_000_000_000)
    }

    pub fn duration(self) -> Duration {
        Duration::from_nanos(u64::try_from(self.0).unwrap_or(0))
    }
}

impl Plain for Moment {}
impl Plain for Date {}
impl Plain for Span {}
