//! The versions that Nomad keeps of a job.

use serde::Deserialize;
use serde_json::Value;

use super::client::Nomad;
use super::jobs::{READ, job_path};
use super::model::Job;
use super::request::{Query, Request};
use super::version::Version;
use crate::http::{ErrorKind, Result};

/// The runs of versions that are one release, newest first. Stops are left out.
pub fn releases(versions: &[Version]) -> Vec<Vec<&Version>> {
    let started: Vec<&Version> = versions.iter().filter(|version| !version.job.stop).collect();
    started.chunk_by(|newer, older| newer.is_same_release(older)).map(<[_]>::to_vec).collect()
}

/// The latest version, if it and every one since `ours` differ from that in counts at most.
pub fn latest_of_same_release<'a>(versions: &'a [Version], ours: &Job) -> Option<&'a Version> {
    let position =
        versions.iter().position(|version| version.job.job_modify_index == ours.job_modify_index)?;
    let (newer, rest) = versions.split_at(position);
    newer.iter().all(|version| version.is_same_but_for_counts(&rest[0])).then(|| &versions[0])
}

/// The version that `auto_revert` went back to from `failed`. An auto-revert is the only kind of version
/// that is older by its submit time than the one before it, since it keeps its source's.
pub fn auto_reverted_to(versions: &[Version], failed: u64) -> Option<u64> {
    let job = |number| versions.iter().map(|version| &version.job).find(|job| job.version == number);
    let revert = job(failed.checked_add(1)?)?;
    let is_source = |job: &&Job| job.version < failed && job.submit_time == revert.submit_time;
    let source = versions.iter().map(|version| &version.job).find(is_source)?;
    (revert.submit_time < job(failed)?.submit_time).then_some(source.version)
}

#[derive(Deserialize)]
struct Versions {
    #[serde(rename = "Versions")]
    versions: Option<Vec<Value>>,
}

impl Nomad {
    /// The versions that Nomad still keeps, newest first.
    pub fn versions(&self, id: &str) -> Result<Vec<Version>> {
        let reply: Option<Versions> = self.find(Request::get(job_path(id, "/versions"), READ).untyped())?;
        let all = reply.and_then(|reply| reply.versions).into_iter().flatten().filter(Value::is_object);
        let mut versions = all.map(Version::decode).collect::<Result<Vec<_>>>()?;
        versions.sort_by_key(|version| std::cmp::Reverse(version.job.version));
        Ok(versions)
    }

    pub fn current_version(&self, id: &str) -> Result<Option<Version>> {
        self.find(Query::job(id).request.untyped())?.map(Version::decode).transpose()
    }

    /// The source that the version was submitted with, if Nomad has it.
    pub fn submission(&self, job: &Job) -> Result<Option<Value>> {
        let request = Request::get(job_path(&job.id, "/submission"), READ).with("version", job.version);
        match self.find(request.untyped()) {
            // The source is a convenience, and no reason to refuse a write that Nomad would take.
            Err(error) if error.kind == ErrorKind::Denied => Ok(None),
            found => found,
        }
    }
}
