//! One version of a job, and how it differs from another.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::model::{Job, Kind};
use crate::http::{Error, Result};

/// The job meta key through which `--rerun` and `restart` make a new version.
pub const RERUN_KEY: &str = "nomad_gate_rerun";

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
    pub(super) fn decode(whole: Value) -> Result<Self> {
        let job =
            Job::deserialize(&whole).map_err(|error| Error::undecodable(&super::error::NAMES, error))?;
        Ok(Self { job, whole })
    }

    /// They differ at most in their counts, and in having been restarted or run again.
    pub fn is_same_release(&self, other: &Self) -> bool {
        without_rerun_key(self.without_counts()) == without_rerun_key(other.without_counts())
    }

    pub fn is_restart_of(&self, other: &Self) -> bool {
        self.is_same_release(other) && self.rerun_key() != other.rerun_key()
    }

    pub fn rerun_key(&self) -> Option<&Value> {
        self.whole["Meta"].get(RERUN_KEY)
    }

    /// The images that its tasks name, each once.
    pub fn images(&self) -> Vec<&str> {
        let mut images = Vec::new();
        for group in self.whole["TaskGroups"].as_array().into_iter().flatten() {
            for task in group["Tasks"].as_array().into_iter().flatten() {
                images.extend(task["Config"]["image"].as_str().filter(|image| !images.contains(image)));
            }
        }
        images
    }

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

    /// A system job's number of canaries is a count too: it is set to 0 to get past a stall.
    fn without_counts(&self) -> Value {
        let mut job = self.specification();
        if self.job.kind() == Kind::System {
            remove_canaries(&mut job);
        }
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

/// A job with a new key is a new version, for which Nomad replaces every allocation.
pub fn new_rerun_key() -> Value {
    format!("{:016x}", fastrand::u64(..)).into()
}

pub fn set_rerun_key(job: &mut Value, key: Value) {
    if !job["Meta"].is_object() {
        job["Meta"] = Value::Null;
    }
    job["Meta"][RERUN_KEY] = key;
}

pub fn without_rerun_key(mut job: Value) -> Value {
    if let Some(meta) = job.get_mut("Meta") {
        remove(meta, &[RERUN_KEY]);
        if meta.as_object().is_some_and(|keys| keys.is_empty()) {
            *meta = Value::Null;
        }
    }
    job
}

pub fn remove_canaries(job: &mut Value) {
    let remove_from = |parent: &mut Value| {
        if let Some(update) = parent.get_mut("Update").and_then(Value::as_object_mut) {
            update.insert("Canary".into(), 0.into());
            update.insert("AutoPromote".into(), false.into());
        }
    };
    remove_from(job);
    for group in job["TaskGroups"].as_array_mut().into_iter().flatten() {
        remove_from(group);
    }
}

fn remove(object: &mut Value, fields: &[&str]) {
    if let Some(object) = object.as_object_mut() {
        object.retain(|key, _| !fields.contains(&key.as_str()));
    }
}
