//! A job's record, format 1. Every later nomad-gate has to open it, so it only ever gains fields. It holds
//! digests, and no value or command of the user's.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::project::Environment;
use crate::nomad::Version;
use crate::nomad::model::Job;
use crate::result::{JobKey, Origin, Sent};

const KEPT_RELEASES: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobRecord {
    pub job: String,
    pub owner: Option<Owner>,
    /// Newest first.
    pub releases: Vec<Entry>,
}

/// The project that deployed the job last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub environment: Environment,
    /// A job that someone purges and makes again is theirs. It is 0 while the first register is under way.
    pub create_index: u64,
    /// Of a batch job that has completed. Nomad forgets it within hours.
    pub completed: Option<Completed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Completed {
    /// A digest of the job as its jobspec gave it.
    pub job: String,
    /// The digests that its images were pinned to.
    pub images: Vec<String>,
}

/// What one release did to the job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Of the entry itself. A release that is taken back has two.
    pub id: String,
    #[serde(flatten)]
    pub origin: Origin,
    pub command: Command,
    pub state: State,
    /// It stays set when the version is rolled back.
    pub has_failed: bool,
    /// Likewise.
    pub has_passed: bool,
    pub opened: String,
    pub ended: Option<String>,
    /// This and the next three are set once the write is known to have landed.
    pub version: Option<u64>,
    pub modify_index: Option<u64>,
    pub create_index: Option<u64>,
    /// Of the job as Nomad has it, less its counts.
    pub digest: Option<String>,
    pub replaced: Option<u64>,
    pub sent: Option<Sent>,
    /// While it is open: every job that its release may have written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<JobKey>,
    /// The jobspec writes `auto_revert = false`, which Nomad's copy cannot tell from leaving it out.
    pub auto_revert_is_off: bool,
    /// The jobspec has `auto_promote`, and the version was registered without it.
    pub holds_auto_promote: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Command {
    Deploy,
    /// Of canaries that something else had registered.
    Promote,
    Restart,
    Rollback,
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Open,
    Held,
    Passed,
    /// Closed with no verdict.
    Detached,
    Failed,
    RolledBack,
}

/// The runner's clock. It is only ever shown.
fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

impl Entry {
    pub fn new(command: Command, origin: &Origin) -> Self {
        Self {
            id: format!("{:016x}", fastrand::u64(..)),
            origin: origin.clone(),
            command,
            state: State::Open,
            has_failed: false,
            has_passed: false,
            opened: now(),
            ended: None,
            version: None,
            modify_index: None,
            create_index: None,
            digest: None,
            replaced: None,
            sent: None,
            jobs: Vec::new(),
            auto_revert_is_off: false,
            holds_auto_promote: false,
        }
    }

    pub fn made(&mut self, version: &Version) {
        self.version = Some(version.job.version);
        self.modify_index = Some(version.job.job_modify_index);
        self.create_index = Some(version.job.create_index);
        self.digest = Some(version.release_digest());
        self.sent = None;
    }

    pub fn end(&mut self, state: State) {
        self.has_failed = state == State::Failed || (self.has_failed && state != State::Passed);
        self.has_passed = state == State::Passed || (self.has_passed && !self.has_failed);
        self.state = state;
        self.ended = Some(now());
        self.jobs.clear();
    }

    /// Whether the version is this entry's job. The digest can change with Nomad's own version, so the
    /// entry's version is asked too while Nomad keeps it.
    pub fn is_same_job_as(&self, version: &Version, versions: &[Version]) -> bool {
        let own = versions.iter().find(|one| Some(one.job.job_modify_index) == self.modify_index);
        own.map_or_else(|| self.digest == Some(version.release_digest()), |own| own.is_same_release(version))
    }

    /// Whether the job is still what this entry made of it, but for scaling. `versions` are newest first.
    pub fn is_current(&self, versions: &[Version]) -> bool {
        let Some(index) = self.modify_index else { return false };
        let mut since = versions.iter().take_while(|one| one.job.job_modify_index >= index).peekable();
        since.peek().is_some()
            && since.all(|one| {
                Some(one.job.create_index) == self.create_index && self.is_same_job_as(one, versions)
            })
    }
}

impl JobRecord {
    /// Adds the entry, or replaces the one that it was.
    pub fn put(&mut self, entry: &Entry) {
        match self.releases.iter_mut().find(|known| known.id == entry.id) {
            Some(known) => known.clone_from(entry),
            None => self.releases.insert(0, entry.clone()),
        }
        self.releases.iter_mut().skip(1).for_each(|older| older.jobs.clear());
        // One whose write is refused is taken out again, and must not have pushed another out.
        self.releases.truncate(KEPT_RELEASES + usize::from(entry.version.is_none()));
    }

    /// `job` is `None` once Nomad has collected it.
    pub fn belongs_to(&self, environment: &Environment, job: Option<&Job>) -> bool {
        self.owner.as_ref().is_some_and(|owner| {
            owner.environment == *environment
                && job.is_none_or(|job| [0, job.create_index].contains(&owner.create_index))
        })
    }

    /// The entry that the job's current version is credited to.
    pub fn current(&self, versions: &[Version]) -> Option<&Entry> {
        self.releases.iter().find(|entry| entry.version.is_some()).filter(|entry| entry.is_current(versions))
    }

    /// Whether the version is of a release that was taken back. A later return to the same job is not.
    pub fn was_rolled_back(&self, version: &Version) -> bool {
        self.releases.windows(2).any(|pair| {
            let span = pair[1].modify_index.zip(pair[0].modify_index);
            pair[1].state == State::RolledBack
                && span.is_some_and(|(from, to)| (from..to).contains(&version.job.job_modify_index))
        })
    }

    /// The last word on this job, if that is a failure.
    pub fn failure_of(&self, version: &Version, versions: &[Version]) -> Option<&Entry> {
        let mut judged = self.releases.iter().filter(|entry| entry.has_failed || entry.has_passed);
        judged.find(|entry| entry.is_same_job_as(version, versions)).filter(|entry| entry.has_failed)
    }
}
