//! Finding codes. They are public interface, and `docs/findings.md` explains each.

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// Ordered from the likeliest root cause to the merest consequence.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code { $($variant,)* }

        impl Code {
            #[cfg(test)]
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

codes! {
    InvalidUsage = "invalid-usage",
    InvalidJobspec = "invalid-jobspec",
    Refused = "refused",
    NotFound = "not-found",
    AccessDenied = "access-denied",
    Unreachable = "unreachable",
    ReportNotWritten = "report-not-written",
    InternalError = "internal-error",
    Superseded = "superseded",
    VerifyFailed = "verify-failed",
    OomKilled = "oom-killed",
    DriverFailure = "driver-failure",
    ArtifactFailed = "artifact-failed",
    SetupFailed = "setup-failed",
    TemplateBlocked = "template-blocked",
    TaskExited = "task-exited",
    CheckFailing = "check-failing",
    NodeLost = "node-lost",
    TaskKilled = "task-killed",
    TaskRestarted = "task-restarted",
    NoNodes = "no-nodes",
    DriverMissing = "driver-missing",
    ConstraintUnmet = "constraint-unmet",
    PortCollision = "port-collision",
    ResourcesExhausted = "resources-exhausted",
    QuotaExhausted = "quota-exhausted",
    DeadlineMissed = "deadline-missed",
    CheckFailed = "check-failed",
    TimedOut = "timed-out",
    Interrupted = "interrupted",
    RollbackFailed = "rollback-failed",
    JobspecWarning = "jobspec-warning",
    NomadWarning = "nomad-warning",
    ScaleDown = "scale-down",
    AutoPromote = "auto-promote",
    OldVersionRunning = "old-version-running",
    AlreadyUnhealthy = "already-unhealthy",
    BrieflyDown = "briefly-down",
    TooManyNodes = "too-many-nodes",
    NotRolledBack = "not-rolled-back",
    AlreadyRan = "already-ran",
    NotEverythingJudged = "not-everything-judged",
}

impl Code {
    pub fn is_about_placement(self) -> bool {
        (Self::NoNodes..=Self::QuotaExhausted).contains(&self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_docs_list_exactly_these_codes() {
        let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/findings.md")).unwrap();
        let rows = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
        let (mut documented, mut real): (Vec<_>, Vec<_>) =
            (rows.collect(), Code::ALL.iter().map(|c| c.name()).collect());
        documented.sort_unstable();
        real.sort_unstable();
        assert_eq!(documented, real);
    }
}
