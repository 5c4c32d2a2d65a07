//! Finding codes. They are public interface, and `docs/findings.md` explains each.

/// Findings are listed in this order: from the likeliest root cause to the merest consequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[cfg_attr(test, derive(strum::EnumIter))]
pub enum Code {
    #[strum(serialize = "invalid-usage")]
    InvalidUsage,
    #[strum(serialize = "invalid-jobspec")]
    InvalidJobspec,
    #[strum(serialize = "no-health-check")]
    NoHealthCheck,
    #[strum(serialize = "refused")]
    Refused,
    #[strum(serialize = "not-found")]
    NotFound,
    #[strum(serialize = "not-as-planned")]
    NotAsPlanned,
    #[strum(serialize = "image-missing")]
    ImageMissing,
    #[strum(serialize = "variable-missing")]
    VariableMissing,
    #[strum(serialize = "key-missing")]
    KeyMissing,
    #[strum(serialize = "could-not-tell")]
    CouldNotTell,
    #[strum(serialize = "nowhere-to-go")]
    NowhereToGo,
    #[strum(serialize = "not-approved")]
    NotApproved,
    #[strum(serialize = "access-denied")]
    AccessDenied,
    #[strum(serialize = "unreachable")]
    Unreachable,
    #[strum(serialize = "checks-unreadable")]
    ChecksUnreadable,
    #[strum(serialize = "report-not-written")]
    ReportNotWritten,
    #[strum(serialize = "internal-error")]
    InternalError,
    #[strum(serialize = "superseded")]
    Superseded,
    #[strum(serialize = "verify-failed")]
    VerifyFailed,
    #[strum(serialize = "oom-killed")]
    OomKilled,
    #[strum(serialize = "driver-failure")]
    DriverFailure,
    #[strum(serialize = "artifact-failed")]
    ArtifactFailed,
    #[strum(serialize = "setup-failed")]
    SetupFailed,
    #[strum(serialize = "template-blocked")]
    TemplateBlocked,
    #[strum(serialize = "still-downloading")]
    StillDownloading,
    #[strum(serialize = "task-exited")]
    TaskExited,
    #[strum(serialize = "check-failing")]
    CheckFailing,
    #[strum(serialize = "node-lost")]
    NodeLost,
    #[strum(serialize = "task-killed")]
    TaskKilled,
    #[strum(serialize = "task-restarted")]
    TaskRestarted,
    #[strum(serialize = "no-nodes")]
    NoNodes,
    #[strum(serialize = "driver-missing")]
    DriverMissing,
    #[strum(serialize = "constraint-unmet")]
    ConstraintUnmet,
    #[strum(serialize = "port-collision")]
    PortCollision,
    #[strum(serialize = "resources-exhausted")]
    ResourcesExhausted,
    #[strum(serialize = "quota-exhausted")]
    QuotaExhausted,
    #[strum(serialize = "deadline-missed")]
    DeadlineMissed,
    #[strum(serialize = "rollout-stalled")]
    RolloutStalled,
    #[strum(serialize = "drift")]
    Drift,
    #[strum(serialize = "check-failed")]
    CheckFailed,
    #[strum(serialize = "timed-out")]
    TimedOut,
    #[strum(serialize = "interrupted")]
    Interrupted,
    #[strum(serialize = "rollback-failed")]
    RollbackFailed,
    #[strum(serialize = "jobspec-warning")]
    JobspecWarning,
    #[strum(serialize = "nomad-warning")]
    NomadWarning,
    #[strum(serialize = "will-be-down")]
    WillBeDown,
    #[strum(serialize = "no-room-for-canary")]
    NoRoomForCanary,
    #[strum(serialize = "wrong-architecture")]
    WrongArchitecture,
    #[strum(serialize = "rollback-image-missing")]
    RollbackImageMissing,
    #[strum(serialize = "mutable-image")]
    MutableImage,
    #[strum(serialize = "scale-down")]
    ScaleDown,
    #[strum(serialize = "auto-promote")]
    AutoPromote,
    #[strum(serialize = "flag-unused")]
    FlagUnused,
    #[strum(serialize = "version-tagged")]
    VersionTagged,
    #[strum(serialize = "flag-overridden")]
    FlagOverridden,
    #[strum(serialize = "changed-by-others")]
    ChangedByOthers,
    #[strum(serialize = "rollout-unfinished")]
    RolloutUnfinished,
    #[strum(serialize = "not-known-good")]
    NotKnownGood,
    #[strum(serialize = "children-running")]
    ChildrenRunning,
    #[strum(serialize = "old-version-running")]
    OldVersionRunning,
    #[strum(serialize = "still-stopping")]
    StillStopping,
    #[strum(serialize = "overlap")]
    Overlap,
    #[strum(serialize = "already-unhealthy")]
    AlreadyUnhealthy,
    #[strum(serialize = "briefly-down")]
    BrieflyDown,
    #[strum(serialize = "no-addresses")]
    NoAddresses,
    #[strum(serialize = "too-many-nodes")]
    TooManyNodes,
    #[strum(serialize = "not-rolled-back")]
    NotRolledBack,
    #[strum(serialize = "version-chosen")]
    VersionChosen,
    #[strum(serialize = "version-passed-over")]
    VersionPassedOver,
    #[strum(serialize = "already-rolled-back")]
    AlreadyRolledBack,
    #[strum(serialize = "retried")]
    Retried,
    #[strum(serialize = "already-ran")]
    AlreadyRan,
    #[strum(serialize = "not-everything-judged")]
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
