//! What became of a job by the end of the run. Its outcome alone does not say: a job that passed
//! may have been rolled back since.

use super::code::Code;
use super::outcome::Outcome;
use super::subject::JobFacts;
use super::summary::Summary;

/// In the order in which a run's summary lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    NotPassed(Outcome),
    /// By its plan.
    WouldNotFit,
    NotPassedAndRolledBack(Outcome),
    RollbackNotPassed(Outcome),
    /// It passed, the release did not, and it is still live.
    NotRolledBack,
    RolledBack,
    AwaitingPromotion,
    Detached,
    ToCreate,
    ToChange,
    /// It is no longer in its project's repository.
    ToStop,
    Changed,
    Stopped,
    Promoted,
    Passed,
    Unchanged,
    Skipped,
}

impl State {
    pub fn of(summary: &Summary, job: Option<&JobFacts>) -> Self {
        let outcome = summary.outcome().unwrap_or(Outcome::Skipped);
        let is_blameless = outcome.is_pass() || outcome == Outcome::Skipped;
        let no_job = JobFacts::default();
        let job = job.unwrap_or(&no_job);
        if let Some(rollback) = &job.rollback {
            return match rollback.summary.outcome().unwrap_or(Outcome::Unknown) {
                Outcome::Passed if is_blameless => Self::RolledBack,
                Outcome::Passed => Self::NotPassedAndRolledBack(outcome),
                other => Self::RollbackNotPassed(other),
            };
        }
        let was_left = summary.findings.iter().any(|finding| finding.code == Code::NotRolledBack);
        match outcome {
            Outcome::Unplaced if job.is_planned() => Self::WouldNotFit,
            _ if !is_blameless => Self::NotPassed(outcome),
            _ if was_left && (job.changed || job.was_promoted) => Self::NotRolledBack,
            Outcome::Skipped => Self::Skipped,
            Outcome::AwaitingPromotion => Self::AwaitingPromotion,
            Outcome::Detached => Self::Detached,
            _ if job.removed && (job.is_planned() || !job.changed) => Self::ToStop,
            _ if job.removed => Self::Stopped,
            _ if job.is_planned() && !job.changed => Self::Unchanged,
            _ if job.is_planned() && job.version.is_none() => Self::ToCreate,
            _ if job.is_planned() => Self::ToChange,
            _ if job.changed => Self::Changed,
            _ if job.was_promoted => Self::Promoted,
            _ if job.was_unchanged => Self::Unchanged,
            _ => Self::Passed,
        }
    }

    /// Whether someone has to look at it.
    pub fn is_bad(self) -> bool {
        matches!(
            self,
            Self::NotPassed(_)
                | Self::WouldNotFit
                | Self::NotPassedAndRolledBack(_)
                | Self::RollbackNotPassed(_)
        )
    }

    /// To follow a job's name, or a number of jobs.
    pub fn words(self) -> String {
        match self {
            Self::NotPassed(outcome) => outcome.words().into(),
            Self::NotPassedAndRolledBack(outcome) => format!("{} and rolled back", outcome.words()),
            Self::RollbackNotPassed(outcome) => format!("rollback {}", outcome.words()),
            Self::WouldNotFit => "would not fit".into(),
            Self::NotRolledBack => "not rolled back".into(),
            Self::RolledBack => "rolled back".into(),
            Self::AwaitingPromotion => Outcome::AwaitingPromotion.words().into(),
            Self::Detached => Outcome::Detached.words().into(),
            Self::ToCreate => "to create".into(),
            Self::ToChange => "to change".into(),
            Self::ToStop => "to stop".into(),
            Self::Stopped => "stopped".into(),
            Self::Changed => "changed".into(),
            Self::Promoted => "promoted".into(),
            Self::Passed => "passed".into(),
            Self::Unchanged => "unchanged".into(),
            Self::Skipped => "skipped".into(),
        }
    }
}
