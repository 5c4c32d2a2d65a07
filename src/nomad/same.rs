//! Whether a submitted job is the one that Nomad has. Nomad's diff has the first word, since only the server
//! knows what it fills in. But it leaves out whole blocks, so the two jobs are also compared here.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::model::{Diff, FieldDiff};
use crate::digest;

/// Compared at another level, or no part of what runs.
const PASSED_OVER: &[&str] = &["TaskGroups", "Tasks", "VersionTag"];

/// The server stores these as they are. Its diff compares them as text, so it misses an empty value and a type.
const USERS_OWN: &[&str] = &["CanaryMeta", "Env", "Meta"];

/// The server makes these blocks, or adds to them, where a job has none.
const FILLED_IN: &[&str] = &[
    "Audience",
    "CheckRestart",
    "Constraints",
    "Consul",
    "Datacenters",
    "DynamicPorts",
    "EphemeralDisk",
    "Gateway",
    "Identities",
    "Identity",
    "LogConfig",
    "Networks",
    "ReschedulePolicy",
    "Resources",
    "RestartPolicy",
    "Update",
];

/// Some or all servers diff no part of these, so a value that was left out has to be at its default.
const UNDIFFED: &[&str] = &[
    "Actions",
    "CSIPluginConfig",
    "Config",
    "Devices",
    "Disconnect",
    "Lifecycle",
    "Migrate",
    "Scaling",
    "ScalingPolicies",
    "Spreads",
    "VolumeMounts",
];

/// Within those blocks, what the server puts for a value that was left out.
fn default_of(field: &str) -> Value {
    match field {
        "Count" | "MaxParallel" => json!(1),
        "HealthCheck" => json!("checks"),
        "MinHealthyTime" => json!(10_000_000_000_u64),
        "HealthyDeadline" => json!(300_000_000_000_u64),
        "HealthTimeout" | "Stagger" => json!(30_000_000_000_u64),
        "Max" => json!(-1),
        "Weight" => json!(50),
        "Enabled" | "Replace" => json!(true),
        "Reconcile" => json!("best_score"),
        "MountDir" => json!("/csi"),
        "StagePublishBaseDir" => json!("/local/csi"),
        "PropagationMode" => json!("private"),
        _ => Value::Null,
    }
}

/// `nomads` is the plan's diff of `job` against `stored`. The answer is empty if they are the same job.
pub fn diff(nomads: &Diff, job: &Value, stored: &Value) -> Diff {
    let mut diff = nomads.clone();
    diff.objects.retain(|object| object.name != "VersionTag");
    let mut rest = job.clone();
    add_update(&mut diff, &rest["Update"].take(), &stored["Update"]);
    add_blocks(&mut diff, &rest, stored);
    for (group, old_group) in by_name(job, stored, "TaskGroups") {
        let of_group = part(&mut diff.groups, group);
        add_blocks(of_group, &group_as_stored(group, job, old_group), old_group);
        for (task, old_task) in by_name(group, old_group, "Tasks") {
            let of_task = part(&mut of_group.tasks, task);
            add_blocks(of_task, task, old_task);
            add_restart_policy(of_task, task, old_task, old_group);
        }
    }
    mark_edited(&mut diff);
    diff
}

fn mark_edited(diff: &mut Diff) {
    diff.groups.iter_mut().chain(&mut diff.tasks).for_each(mark_edited);
    let has_field = diff.fields.iter().any(|field| field.change != "None");
    if diff.change == "None"
        && (has_field || !diff.objects.iter().chain(&diff.groups).chain(&diff.tasks).all(Diff::is_empty))
    {
        diff.change = "Edited".into();
    }
}

/// Is the same for a plan's diff and for that of the version which the register then makes.
pub fn digest(diff: &Diff) -> String {
    fn changes(diff: &Diff) -> Value {
        let fields = diff.fields.iter().filter(|field| field.change != "None");
        let parts = diff.objects.iter().chain(&diff.groups).chain(&diff.tasks);
        let parts = parts.filter(|part| !part.is_empty() && part.name != "VersionTag").map(changes);
        let mut all: Vec<String> = fields
            .map(|one| json!([one.name, one.old, one.new]))
            .chain(parts)
            .map(|one| one.to_string())
            .collect();
        all.sort();
        json!([diff.name, digest::of(all.concat())])
    }
    digest::of(changes(diff).to_string())
}

fn by_name<'a>(new: &'a Value, old: &'a Value, list: &str) -> Vec<(&'a Value, &'a Value)> {
    let items = |parent: &'a Value| parent[list].as_array().into_iter().flatten();
    items(new).filter_map(|item| Some((item, items(old).find(|old| old["Name"] == item["Name"])?))).collect()
}

/// The diff of this group or task, which a plan may have left out.
fn part<'a>(parts: &'a mut Vec<Diff>, item: &Value) -> &'a mut Diff {
    let name = item["Name"].as_str().unwrap_or_default();
    let position = parts.iter().position(|part| part.name == name).unwrap_or_else(|| {
        parts.push(Diff { change: "None".into(), name: name.into(), ..Diff::default() });
        parts.len() - 1
    });
    &mut parts[position]
}

/// A job's `update` block goes to its groups. The job keeps two of its settings, or none if `max_parallel` is 0.
fn add_update(diff: &mut Diff, new: &Value, old: &Value) {
    // Which types of job get a default block depends on the server.
    let is_dropped = new["MaxParallel"] == 0 || (new.is_null() && old["MaxParallel"] == 0);
    let (mut fields, zero) = (Vec::new(), json!(0));
    for name in ["MaxParallel", "Stagger"] {
        compare(name, name, if is_dropped { &zero } else { &new[name] }, &old[name], true, &mut fields);
    }
    add_block(diff, "Update", fields);
}

/// The group with what the server gives it from its job, its count and its checks.
fn group_as_stored(group: &Value, job: &Value, stored: &Value) -> Value {
    let mut group = group.clone();
    let of_job = job["Migrate"].as_object().into_iter().flatten();
    let of_group = group["Migrate"].as_object().into_iter().flatten();
    let migrate: Map<_, _> = of_job
        .chain(of_group)
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    group["Migrate"] = migrate.into();
    if group["Scaling"].is_object() && group["Scaling"]["Min"].is_null() {
        group["Scaling"]["Min"] = group["Count"].as_u64().unwrap_or(1).into();
    }
    for (position, service) in group["Services"].as_array_mut().into_iter().flatten().enumerate() {
        if service["Checks"].as_array().into_iter().flatten().any(|check| check["Expose"] == true)
            && let Some(proxy) = service.pointer_mut("/Connect/SidecarService/Proxy")
        {
            *proxy = stored["Services"][position]["Connect"]["SidecarService"]["Proxy"].clone();
        }
    }
    group
}

/// Adds each block of a job, group or task that differs, and that Nomad's diff does not name.
fn add_blocks(diff: &mut Diff, new: &Value, old: &Value) {
    for (block, old) in old.as_object().into_iter().flatten() {
        let is_named =
            |object: &Diff| !object.is_empty() && block.starts_with(object.name.trim_end_matches('y'));
        let is_block = [old, &new[block]].iter().any(|value| value.is_object() || value.is_array());
        if !is_block || PASSED_OVER.contains(&block.as_str()) || diff.objects.iter().any(is_named) {
            continue;
        }
        let mut fields = Vec::new();
        if block == "Config" || USERS_OWN.contains(&block.as_str()) {
            compare_entries(block, &new[block], old, &mut fields);
            fields.retain(|own| {
                diff.fields.iter().all(|known| known.name != own.name || known.change == "None")
            });
            diff.fields.extend(fields);
        } else {
            compare(block, "", &new[block], old, false, &mut fields);
            add_block(diff, block, fields);
        }
    }
}

fn add_block(diff: &mut Diff, name: &str, fields: Vec<FieldDiff>) {
    if !fields.is_empty() {
        diff.objects.push(Diff { change: "Edited".into(), name: name.into(), fields, ..Diff::default() });
    }
}

/// A task has its group's value of each setting that it leaves out, and a zero that it gives is its own.
fn add_restart_policy(diff: &mut Diff, task: &Value, old_task: &Value, old_group: &Value) {
    const BLOCK: &str = "RestartPolicy";
    let mut fields = Vec::new();
    for (name, old) in old_task[BLOCK].as_object().into_iter().flatten() {
        let new = Some(&task[BLOCK][name]).filter(|own| !own.is_null()).unwrap_or(&old_group[BLOCK][name]);
        compare(name, name, new, old, true, &mut fields);
    }
    if diff.objects.iter().all(|object| object.name != BLOCK || object.is_empty()) {
        add_block(diff, BLOCK, fields);
    }
}

/// An entry that is empty is not one that is missing.
fn compare_entries(path: &str, new: &Value, old: &Value, found: &mut Vec<FieldDiff>) {
    let keys = [new, old].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
    for key in BTreeSet::from_iter(keys) {
        let is_stored_as_null = old.get(key).is_some_and(Value::is_null) && is_unset(&new[key]);
        if !is_stored_as_null && !is_identical(&new[key], &old[key]) {
            found.push(field(&format!("{path}[{key}]"), &old[key], &new[key]));
        }
    }
}

/// The server keeps every number as a float, and an empty list or block may come back as null.
fn is_identical(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| is_identical(new, old))
        }
        (Value::Object(_), Value::Object(_)) => {
            let mut found = Vec::new();
            compare_entries("", new, old, &mut found);
            found.is_empty()
        }
        _ => new == old || (new.is_number() && new.as_f64() == old.as_f64()),
    }
}

/// `key` is the last name in `path`. With `is_exact`, Nomad's diff cannot be relied on for what was left out.
fn compare(key: &str, path: &str, new: &Value, old: &Value, is_exact: bool, found: &mut Vec<FieldDiff>) {
    if USERS_OWN.contains(&key) {
        return compare_entries(path, new, old, found);
    }
    let is_exact = is_exact || UNDIFFED.contains(&key);
    let is_filled_in = FILLED_IN.contains(&key) && !is_exact;
    if is_unset(new) && is_filled_in {
        return;
    }
    match (new, old) {
        (Value::Array(_), _) | (_, Value::Array(_)) => {
            let length = |list: &Value| list.as_array().map_or(0, Vec::len);
            let own = if is_filled_in { length(new) } else { length(new).max(length(old)) };
            for index in 0..own {
                compare(
                    "",
                    &format!("{path}[{index}]"),
                    &new[index],
                    &old[index],
                    is_exact || new[index].is_null(),
                    found,
                );
            }
        }
        (Value::Object(_), _) | (_, Value::Object(_)) => {
            let keys =
                |object: &Value| Vec::from_iter(object.as_object().into_iter().flat_map(Map::keys).cloned());
            let mut names = keys(old);
            // A name that only the job has is one that the server does not know, unless it is the user's own.
            if names.is_empty() || path.contains("Policy") || path.contains("Config") {
                names.extend(keys(new).into_iter().filter(|name| old.get(name).is_none()));
            }
            for name in names.iter().filter(|name| !is_servers(key, name)) {
                let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
                compare(name, &path, &new[name], &old[name], is_exact || new.is_null(), found);
            }
        }
        _ if is_unset(new) && !is_exact => {}
        _ => {
            let new = if new.is_null() || new == "" || (new == 0 && key == "HealthTimeout") {
                &default_of(key)
            } else {
                new
            };
            let is_same = new == old || (new.is_number() && new.as_f64() == old.as_f64());
            if !(is_same || (is_unset(new) && is_unset(old))) {
                found.push(field(path, old, new));
            }
        }
    }
}

fn is_servers(block: &str, field: &str) -> bool {
    matches!(field, "ID" | "CreateIndex" | "ModifyIndex" | "Target")
        || (block == "Scaling" && field == "Type")
}

fn is_unset(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => value.is_null() || value == false || value == 0 || value == "",
    }
}

fn field(name: &str, old: &Value, new: &Value) -> FieldDiff {
    let text = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let change = if old.is_null() {
        "Added"
    } else if new.is_null() {
        "Deleted"
    } else {
        "Edited"
    };
    FieldDiff { change: change.into(), name: name.into(), old: text(old), new: text(new) }
}
