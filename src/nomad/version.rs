//! One version of a job, and how it differs from another.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::model::{Job, Kind};
use super::rerun;
use crate::digest;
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
    pub(super) fn decode(whole: Value) -> Result<Self> {
        let job =
            Job::deserialize(&whole).map_err(|error| Error::undecodable(&super::error::NAMES, error))?;
        Ok(Self { job, whole })
    }

    /// They differ at most in their counts, and in having been restarted or run again.
    pub fn is_same_release(&self, other: &Self) -> bool {
        self.release() == other.release()
    }

    /// The same for every version of one release, and for no job that was purged and made again.
    pub fn release_digest(&self) -> String {
        digest::of_json(self.release())
    }

    fn release(&self) -> Value {
        rerun::without_keys(self.without_counts())
    }

    pub fn is_restart_of(&self, other: &Self) -> bool {
        self.is_same_release(other) && rerun::keys(&self.whole) != rerun::keys(&other.whole)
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
        self.work(None) == other.work(None)
    }

    /// Whether the two could share the group's allocations, but for their rerun keys.
    pub fn has_same_group_as(&self, other: &Self, group: &str) -> bool {
        let [one, other] =
            [self, other].map(|version| Self { whole: version.release(), job: Job::default() });
        one.work(Some(group)) == other.work(Some(group))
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

    /// Nor with what a run changes for a while: `auto_promote` while it holds the canaries for a gate, and a
    /// system job's number of canaries to get past a stall.
    fn without_counts(&self) -> Value {
        let mut job = self.specification();
        set_auto_promote(&mut job, false);
        if self.job.kind() == Kind::System {
            remove_canaries(&mut job);
        }
        for group in job["TaskGroups"].as_array_mut().into_iter().flatten() {
            remove(group, &["Count"]);
        }
        job
    }

    fn work(&self, only: Option<&str>) -> Vec<&Value> {
        let mut work: Vec<&Value> = WORK_OF_JOB.iter().map(|field| &self.whole[field]).collect();
        let groups = self.whole["TaskGroups"].as_array().into_iter().flatten();
        for group in groups.filter(|group| only.is_none_or(|name| group["Name"] == name)) {
            work.extend(WORK_OF_GROUP.iter().map(|field| &group[field]));
            for task in group["Tasks"].as_array().into_iter().flatten() {
                work.extend(WORK_OF_TASK.iter().map(|field| &task[field]));
            }
        }
        work
    }
}

pub fn remove_canaries(job: &mut Value) {
    set_auto_promote(job, false);
    each_update_block(job, |update| update["Canary"] = 0.into());
}

/// Nomad refuses it where there are no canaries.
pub fn set_auto_promote(job: &mut Value, is_on: bool) {
    each_update_block(job, |update| {
        update["AutoPromote"] = (is_on && update["Canary"].as_u64() > Some(0)).into()
    });
}

fn each_update_block(job: &mut Value, edit: impl Fn(&mut Value)) {
    let edit_in = |owner: &mut Value| owner.get_mut("Update").filter(|update| update.is_object()).map(&edit);
    edit_in(job);
    for group in job["TaskGroups"].as_array_mut().into_iter().flatten() {
        edit_in(group);
    }
}

/// A setting of the group's `update` block, which in a jobspec has yet to inherit from the job's.
pub fn update_setting<'a>(job: &'a Value, group: &'a Value, name: &str) -> &'a Value {
    Some(&group["Update"][name]).filter(|value| !value.is_null()).unwrap_or(&job["Update"][name])
}

fn remove(object: &mut Value, fields: &[&str]) {
    if let Some(object) = object.as_object_mut() {
        object.retain(|key, _| !fields.contains(&key.as_str()));
    }
}
