//! The values that the other modules pass to each other: what to do, what happened, and how it ended.

mod check;
mod code;
mod earlier;
mod event;
mod fact;
mod finding;
mod operation;
mod outcome;
mod record;
mod run;
mod state;
mod subject;
mod summary;
#[cfg(test)]
mod tests;

pub use check::{Check, GroupCount, Status, Step};
pub use code::Code;
pub use earlier::{EarlierJob, Fingerprint, PlannedJob};
pub use event::{Event, Events, SubjectId};
#[cfg(test)]
pub use fact::JobVersion;
pub use fact::{Fact, NextStep, Progress, Stage, VersionOrigin, Write};
pub use finding::{Excerpt, Finding, Severity};
pub use operation::{
    Canary, Change, Dispatch, Gate, Goal, JobName, Limits, OnFailure, Operation, RegisterOptions,
    Registration, Stop, Terms,
};
pub use outcome::{Ending, Outcome};
pub use record::Record;
pub use run::{JobResult, RunResult};
pub use state::State;
pub use subject::{
    Basis, JobFacts, NodeFacts, OldVersion, PinnedImage, PruneAction, PrunedNode, Reverter, Subject, TaskExit,
};
pub use summary::{CheckRecord, CheckState, Summary};
