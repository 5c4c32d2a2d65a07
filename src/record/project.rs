//! A project's record in one environment: its jobs, its last releases, and who holds its lease.

use serde::{Deserialize, Serialize};

use super::store::{self, ROOT, encode};
use crate::http::{self, ErrorKind};
use crate::nomad::{Nomad, Permit};
use crate::result::{Code, Failure, JobKey, Origin, Outcome};

const KEPT_RELEASES: usize = 20;

/// Two review environments differ in their namespace alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    pub project: String,
    pub name: Option<String>,
    pub namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProjectRecord {
    /// Each after those that it needs. A job's own record has the last word on whose it is.
    pub jobs: Vec<Member>,
    /// The IDs of those that wrote something, newest first.
    pub releases: Vec<String>,
    pub holder: Option<Holder>,
    /// Each run draws a ticket as it begins. This is the last that was drawn.
    pub tickets: u64,
    /// The highest that has had the lease.
    pub served: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    #[serde(flatten)]
    pub key: JobKey,
    /// What the project file calls it.
    pub name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    /// The last whole deploy had no jobspec for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_removed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    #[serde(flatten)]
    pub origin: Origin,
    pub command: String,
    /// In nanoseconds, on the servers' clock.
    pub renewed: i64,
}

impl Environment {
    /// No job's name encodes to `~project`.
    fn path(&self) -> String {
        format!(
            "{ROOT}/~project/{}/{}",
            encode(&self.project),
            self.name.as_deref().map_or("~".into(), encode)
        )
    }

    pub fn read(&self, nomad: &Nomad) -> Result<ProjectRecord, Failure> {
        store::read(&self.path(), nomad).map(|(record, _)| record).map_err(|error| self.failure(error, nomad))
    }

    pub(super) fn update<R>(
        &self,
        nomad: &Nomad,
        permit: &Permit,
        edit: impl Fn(&mut ProjectRecord) -> R,
    ) -> Result<R, Failure> {
        store::update(&self.path(), nomad, permit, edit).map_err(|error| self.failure(error, nomad))
    }

    pub(super) fn delete(&self, nomad: &Nomad, permit: &Permit) -> Result<(), Failure> {
        nomad.delete_variable(permit, &self.path()).map_err(|error| self.failure(error, nomad))
    }

    fn failure(&self, error: http::Error, nomad: &Nomad) -> Failure {
        match error.kind {
            ErrorKind::Denied => store::denial(&error, nomad),
            ErrorKind::Unusable | ErrorKind::Rejected => {
                let outcome = if error.message.contains("nonexistent namespace") {
                    Outcome::Invalid
                } else {
                    Outcome::Unknown
                };
                Failure::new(
                    outcome,
                    Code::NoRecord,
                    format!("the project's record {} cannot be used: {error}", self.path()),
                )
            }
            _ => error.into(),
        }
    }
}

impl ProjectRecord {
    /// Those that a run of named jobs adds go last. After a whole deploy, the others are the removed ones.
    pub fn claim(&mut self, jobs: &[Member], is_whole: bool) {
        if is_whole {
            self.jobs.retain(|old| jobs.iter().all(|job| job.key != old.key));
            self.jobs.iter_mut().for_each(|old| old.is_removed = true);
            self.jobs.splice(..0, jobs.iter().cloned());
        }
        for job in jobs.iter().filter(|_| !is_whole) {
            match self.jobs.iter_mut().find(|old| old.key == job.key) {
                Some(old) => old.is_removed = false,
                None => self.jobs.push(job.clone()),
            }
        }
    }

    pub fn add_release(&mut self, release: &str) {
        if self.releases.first().is_none_or(|last| last != release) {
            self.releases.insert(0, release.to_owned());
            self.releases.truncate(KEPT_RELEASES);
        }
    }
}
