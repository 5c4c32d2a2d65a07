//! How a run can end. The names and exit codes are public interface.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
/// Ordered so that the greatest of several outcomes is the one that the run reports.
pub enum Outcome {
    /// Healthy, completed, or (periodic, parameterized) registered.
    Passed,
    /// Registered, not judged.
    Detached,
    /// Every canary is healthy and the jobspec asks for manual promotion.
    AwaitingPromotion,
    /// Nomad was unreachable, denied us or made no sense; also a panic.
    Unknown,
    /// Bad usage, jobspec, variable, TLS file or report path.
    Invalid,
    /// Someone else replaced, stopped, purged or cancelled it.
    Superseded,
    /// `--timeout` passed with no verdict.
    TimedOut,
    /// Nomad has nowhere to run it.
    Unplaced,
    /// The workload is bad.
    Failed,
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
            Self::Unknown => 6,
            Self::Interrupted(signal) => signal.saturating_add(128),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::AwaitingPromotion => "awaiting_promotion",
            Self::Detached => "detached",
            Self::Failed => "failed",
            Self::Unplaced => "unplaced",
            Self::TimedOut => "timed_out",
            Self::Superseded => "superseded",
            Self::Invalid => "invalid",
            Self::Unknown => "unknown",
            Self::Interrupted(_) => "interrupted",
        }
    }

    pub fn is_pass(self) -> bool {
        self.exit_code() == 0
    }

    /// The gate could not do its job, as opposed to having judged the work.
    pub fn is_error(self) -> bool {
        matches!(self, Self::Invalid | Self::Unknown | Self::Interrupted(_))
    }
}
