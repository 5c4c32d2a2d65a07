//! A job's versions, and how they differ from each other.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::client::Nomad;
use super::jobs::{READ, job_path};
use super::model::Job;
use super::request::Request;
use crate::http::{Error, Result};

/// What the server writes into a job, as opposed to what was submitted.
const BOOKKEEPING: &[&str] = &[
    "Version",
    "VersionTag",
    "Stable",
    "Status",
    "StatusDescription",
    "SubmitTime",
    "ModifyIndex",
    "JobModifyIndex",
    "NomadTokenID",
];
const SCALING_BOOKKEEPING: &[&str] = &["ID", "CreateIndex", "ModifyIndex"];

/// What decides where a job's tasks run and what they do. Nomad applies other changes in place.
const WORK_OF_JOB: &[&str] = &["Datacenters", "NodePool", "Constraints", "Meta"];
const WORK_OF_GROUP: &[&str] = &["Name", "Constraints", "Meta", "Networks", "Volumes"];
const WORK_OF_TASK: &[&str] = &[
    "Name",
    "Driver",
    "User",
    "Config",
    "Env",
    "Meta",
    "Constraints",
    "Resources",
    "Templates",
    "Artifacts",
    "Vault",
    "VolumeMounts",
];

#[derive(Clone, Debug)]
pub struct Version {
    pub job: Job,
    /// The job with every field, known to us or not.
    pub whole: Value,
}

impl Version {
    pub fn is_copy_of(&self, other: &Self) -> bool {
        self.is_same_but_for_counts(other) && self.counts() == other.counts()
    }

    /// As when an autoscaler has changed a count, or a second pipeline has sent the same jobspec.
    pub fn is_same_but_for_counts(&self, other: &Self) -> bool {
        self.without_counts() == other.without_counts()
    }

    /// Whether an allocation of either version has done the other's work.
    pub fn does_same_work_as(&self, other: &Self) -> bool {
        self.work() == other.work()
    }

    pub fn counts(&self) -> BTreeMap<&str, usize> {
        self.job.groups.iter().map(|group| (group.name.as_str(), group.count)).collect()
    }

    /// The job as it was submitted.
    pub fn specification(&self) -> Value {
        let mut job = self.whole.clone();
        remove(&mut job, BOOKKEEPING);
        for group in job["TaskGroups"].as_array_mut().into_iter().flatten() {
            if let Some(scaling) = group.get_mut("Scaling") {
                remove(scaling, SCALING_BOOKKEEPING);
            }
        }
        job
    }

    pub(super) fn without_counts(&self) -> Value {
        let mut job = self.specification();
        for group in job["TaskGroups"].as_array_mut().into_iter().flatten() {
            remove(group, &["Count"]);
        }
        job
    }

    fn work(&self) -> Vec<&Value> {
        let mut work: Vec<&Value> = WORK_OF_JOB.iter().map(|field| &self.whole[field]).collect();
        for group in self.whole["TaskGroups"].as_array().into_iter().flatten() {
            work.extend(WORK_OF_GROUP.iter().map(|field| &group[field]));
            for task in group["Tasks"].as_array().into_iter().flatten() {
                work.extend(WORK_OF_TASK.iter().map(|field| &task[field]));
            }
        }
        work
    }
}

fn remove(object: &mut Value, fields: &[&str]) {
    if let Some(object) = object.as_object_mut() {
        object.retain(|key, _| !fields.contains(&key.as_str()));
    }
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
        let reply: Option<Versions> = self.find(Request::get(job_path(id, "/versions"), READ))?;
        let mut versions = Vec::new();
        for whole in reply.and_then(|reply| reply.versions).into_iter().flatten().filter(Value::is_object) {
            let job =
                Job::deserialize(&whole).map_err(|error| Error::undecodable(&super::error::NAMES, error))?;
            versions.push(Version { job, whole });
        }
        versions.sort_by_key(|version| std::cmp::Reverse(version.job.version));
        Ok(versions)
    }

    /// The source that a version was submitted with, if Nomad has it.
    pub fn submission(&self, id: &str, version: u64) -> Option<Value> {
        let request = Request::get(job_path(id, "/submission"), READ).with("version", version);
        self.for_evidence().find(request).ok().flatten()
    }
}
