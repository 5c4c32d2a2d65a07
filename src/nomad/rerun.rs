//! The meta key that makes Nomad replace allocations which have no other change. On the job it reaches every
//! group. On a group it reaches that one, and overrides the job's.

use std::collections::BTreeMap;

use serde_json::Value;

const KEY: &str = "nomad_gate_rerun";

pub fn new_key() -> Value {
    format!("{:016x}", fastrand::u64(..)).into()
}

/// The key that each group's tasks get. A group that gets none is left out.
pub fn keys(job: &Value) -> BTreeMap<&str, &Value> {
    let groups = job["TaskGroups"].as_array().into_iter().flatten();
    groups
        .filter_map(|group| Some((group["Name"].as_str()?, group["Meta"].get(KEY).or(job["Meta"].get(KEY))?)))
        .collect()
}

pub fn set_on_job(job: &mut Value, key: &Value) {
    *job = without_keys(job.take());
    set(job, key);
}

pub fn set_on_groups<'a>(job: &mut Value, key_of: impl Fn(&str) -> Option<&'a Value>) {
    for group in groups(job) {
        if let Some(key) = group["Name"].as_str().and_then(&key_of) {
            set(group, key);
        }
    }
}

/// Dropping a key would be a change, and would run a finished batch job once more.
pub fn carry_over(job: &mut Value, current: &Value) {
    if let Some(key) = current["Meta"].get(KEY) {
        set(job, key);
    }
    let old_groups = || current["TaskGroups"].as_array().into_iter().flatten();
    set_on_groups(job, |name| old_groups().find(|old| old["Name"] == name)?["Meta"].get(KEY));
}

pub fn without_keys(mut job: Value) -> Value {
    groups(&mut job).filter(|group| group["Meta"].get(KEY).is_some()).for_each(remove);
    remove(&mut job);
    job
}

fn groups(job: &mut Value) -> impl Iterator<Item = &mut Value> {
    job.get_mut("TaskGroups").and_then(Value::as_array_mut).into_iter().flatten()
}

fn set(owner: &mut Value, key: &Value) {
    if !owner["Meta"].is_object() {
        owner["Meta"] = Value::Null;
    }
    owner["Meta"][KEY] = key.clone();
}

fn remove(owner: &mut Value) {
    if let Some(meta) = owner.get_mut("Meta").and_then(Value::as_object_mut) {
        meta.shift_remove(KEY);
        if meta.is_empty() {
            owner["Meta"] = Value::Null;
        }
    }
}
