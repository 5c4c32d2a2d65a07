//! How a run can end. The names and exit codes are public interface.

use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Outcome {
    /// Healthy, completed, or (periodic, parameterized) registered.
    #[strum(serialize = "passed")]
    Passed,
    /// Every canary is healthy and the jobspec asks for manual promotion.
    #[strum(serialize = "awaiting_promotion")]
    AwaitingPromotion,
    /// Registered, not judged.
    #[strum(serialize = "detached")]
    Detached,
    /// The workload is bad.
    #[strum(serialize = "failed")]
    Failed,
    /// Nomad has nowhere to run it.
    #[strum(serialize = "unplaced")]
    Unplaced,
    /// `--timeout` passed with no verdict.
    #[strum(serialize = "timed_out")]
    TimedOut,
    /// Someone else replaced, stopped, purged or cancelled it.
    #[strum(serialize = "superseded")]
    Superseded,
    /// Bad usage, jobspec, variable, TLS file or report path.
    #[strum(serialize = "invalid")]
    Invalid,
    /// Nomad was unreachable, denied us or made no sense; also a panic.
    #[strum(serialize = "unknown")]
    Unknown,
    /// Ended by this signal.
    #[strum(serialize = "interrupted")]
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
            Self::Unknown => 6,
            Self::Interrupted(signal) => signal.saturating_add(128),
        }
    }

    /// Of several outcomes, a run reports the one for which this is highest.
    fn precedence(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Detached => 1,
            Self::AwaitingPromotion => 2,
            Self::Unknown => 3,
            Self::Invalid => 4,
            Self::Superseded => 5,
            Self::TimedOut => 6,
            Self::Unplaced => 7,
            Self::Failed => 8,
            Self::Interrupted(_) => 9,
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
            Self::Passed | Self::Failed | Self::Superseded | Self::Interrupted(_) => self.name(),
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
}
