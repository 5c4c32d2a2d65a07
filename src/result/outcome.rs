//! How a run can end. The names and exit codes are public interface.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::EnumString,
)]
#[strum(serialize_all = "snake_case")]
#[serde(into = "&str", try_from = "String")]
pub enum Outcome {
    /// Healthy, completed, or (periodic, parameterized) registered.
    Passed,
    /// Every canary is healthy and the jobspec asks for manual promotion.
    AwaitingPromotion,
    /// Registered, not judged.
    Detached,
    /// The run had failed elsewhere before this job had a verdict. Never the outcome of a run.
    Skipped,
    /// The workload is bad.
    Failed,
    /// Nomad has nowhere to run it.
    Unplaced,
    /// `--timeout` passed with no verdict.
    TimedOut,
    /// Someone else replaced, stopped, purged or cancelled it.
    Superseded,
    /// Bad usage, jobspec, variable, TLS file or report path.
    Invalid,
    /// Nomad was unreachable, denied us or made no sense; also a panic.
    Unknown,
    /// Ended by this signal.
    Interrupted(u8),
}

impl Outcome {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed | Self::AwaitingPromotion | Self::Detached => 0,
            Self::Failed => 1,
            Self::Unplaced => 2,
            Self::TimedOut => 3,
            Self::Superseded => 4,
            Self::Invalid => 5,
            Self::Unknown | Self::Skipped => 6,
            Self::Interrupted(signal) => signal.saturating_add(128),
        }
    }

    /// Of several outcomes, a run reports the one for which this is highest.
    fn precedence(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Detached => 1,
            Self::AwaitingPromotion => 2,
            Self::Skipped => 3,
            Self::Unknown => 4,
            Self::Invalid => 5,
            Self::Superseded => 6,
            Self::TimedOut => 7,
            Self::Unplaced => 8,
            Self::Failed => 9,
            Self::Interrupted(_) => 10,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// For people, to follow the name of a job or a command.
    pub fn words(self) -> &'static str {
        match self {
            Self::AwaitingPromotion => "awaiting promotion",
            Self::Detached => "not judged",
            Self::Unplaced => "not placed",
            Self::TimedOut => "timed out",
            Self::Invalid => "refused",
            Self::Unknown => "left without a verdict",
            Self::Passed | Self::Skipped | Self::Failed | Self::Superseded | Self::Interrupted(_) => {
                self.name()
            }
        }
    }

    pub fn is_pass(self) -> bool {
        self.exit_code() == 0
    }

    /// The gate could not do its job, as opposed to having judged the work.
    pub fn is_error(self) -> bool {
        matches!(self, Self::Invalid | Self::Unknown | Self::Interrupted(_))
    }

    /// Whether `--rollback` applies.
    pub fn calls_for_rollback(self) -> bool {
        matches!(self, Self::Failed | Self::Unplaced | Self::TimedOut)
    }
}

impl TryFrom<String> for Outcome {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse().map_err(|_| format!("{name} is no outcome"))
    }
}

impl Ord for Outcome {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.precedence(), self.exit_code()).cmp(&(other.precedence(), other.exit_code()))
    }
}

impl PartialOrd for Outcome {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// An outcome, and the rule behind it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    pub outcome: Outcome,
    pub reason: String,
}

impl Ending {
    pub fn new(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self { outcome, reason: reason.into() }
    }

    pub fn timed_out(awaited: impl std::fmt::Display) -> Self {
        Self::new(Outcome::TimedOut, format!("time ran out while waiting for {awaited}"))
    }

    pub fn without_progress(time: std::time::Duration, awaited: impl std::fmt::Display) -> Self {
        let time = crate::words::span(time);
        Self::new(Outcome::TimedOut, format!("no progress for {time} while waiting for {awaited}"))
    }
}
