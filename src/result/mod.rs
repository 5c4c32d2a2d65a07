//! What happened in a run and how it ended: facts, findings, and the result that they add up to.

mod check;
mod code;
mod event;
mod fact;
mod failure;
mod file;
mod finding;
mod origin;
mod outcome;
mod probe;
mod record;
mod recorder;
mod run;
mod state;
mod status;
mod subject;
mod summary;
#[cfg(test)]
mod tests;

pub use check::{Check, GroupCount, Status, Step};
pub use code::Code;
pub use event::{Event, Events, SubjectId};
#[cfg(test)]
pub use fact::JobVersion;
pub use fact::{Fact, NextStep, Progress, Stage, VersionOrigin, WriteKind};
pub use failure::Failure;
pub use file::{read, to_json};
pub use finding::{Excerpt, Finding, Severity};
pub use origin::Origin;
pub use outcome::{Ending, Outcome};
pub use probe::{Burst, ProbeFacts};
pub use record::Record;
pub use recorder::Recorder;
pub use run::{JobResult, RunResult};
pub use state::State;
pub use status::{JobStatus, PastRelease};
pub use subject::{
    Basis, Fingerprint, JobFacts, JobKey, NodeFacts, OldVersion, PinnedImage, PruneAction, PrunedNode,
    Reverter, Sent, Subject, TaskExit,
};
pub use summary::{CheckRecord, CheckState, Summary};
