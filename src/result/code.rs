//! Finding codes. They are public interface, and `docs/findings.md` explains each.

/// Findings are listed in this order: from the likeliest root cause to the merest consequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[cfg_attr(test, derive(strum::EnumIter))]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    InvalidUsage,
    InvalidJobspec,
    NoHealthCheck,
    Refused,
    NotFound,
    NotAsPlanned,
    ImageMissing,
    VariableMissing,
    KeyMissing,
    CouldNotTell,
    NowhereToGo,
    NotApproved,
    AccessDenied,
    Unreachable,
    ChecksUnreadable,
    ReportNotWritten,
    InternalError,
    Superseded,
    VerifyFailed,
    ProbeFailed,
    MetricFailed,
    MetricMissing,
    NotServed,
    RequestsLost,
    OomKilled,
    DriverFailure,
    ArtifactFailed,
    SetupFailed,
    TemplateBlocked,
    StillDownloading,
    TaskExited,
    CheckFailing,
    InMaintenance,
    NodeLost,
    TaskKilled,
    TaskRestarted,
    NoNodes,
    DriverMissing,
    ConstraintUnmet,
    PortCollision,
    ResourcesExhausted,
    QuotaExhausted,
    DeadlineMissed,
    RolloutStalled,
    Drift,
    CheckFailed,
    TimedOut,
    Interrupted,
    RollbackFailed,
    JobspecWarning,
    NomadWarning,
    WillBeDown,
    MayLoseRequests,
    NoRoomForCanary,
    WrongArchitecture,
    RollbackImageMissing,
    MutableImage,
    ScaleDown,
    CountKept,
    AutoPromote,
    FlagUnused,
    RolloutUnfinished,
    NotKnownGood,
    ChildrenRunning,
    OldVersionRunning,
    StillStopping,
    AlreadyUnhealthy,
    BrieflyDown,
    NoAddresses,
    TooManyNodes,
    LeftOut,
    Removed,
    OtherOwner,
    NoRecord,
    NotRolledBack,
    Withdrawn,
    VersionChosen,
    VersionPassedOver,
    AlreadyRolledBack,
    Resumed,
    Retried,
    AlreadyRan,
    NotEverythingJudged,
}

impl Code {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_about_placement(self) -> bool {
        matches!(
            self,
            Self::NoNodes
                | Self::DriverMissing
                | Self::ConstraintUnmet
                | Self::PortCollision
                | Self::ResourcesExhausted
                | Self::QuotaExhausted
        )
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn the_docs_list_exactly_these_codes() {
        let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/findings.md")).unwrap();
        let rows = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
        let mut documented: Vec<_> = rows.collect();
        let mut real: Vec<_> = Code::iter().map(Code::name).collect();
        documented.sort_unstable();
        real.sort_unstable();
        assert_eq!(documented, real);
    }
}
