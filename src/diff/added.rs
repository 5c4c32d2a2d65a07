//! A new job, group or task, in short. Nomad's diff lists each of its hundred defaults, so this is
//! made from the job as it was written: what says most with its value, and the rest by name.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::nomad::model::{Diff, FieldDiff};
use crate::words;

/// Said in a title or not worth a mention: Nomad's parser fills some of them in.
const UNLISTED: &[&str] = &["ID", "Name", "TaskGroups", "Tasks", "Templates", "LogConfig"];

/// Replaces each part of `diff` that is new, and empties each that is gone.
pub fn summarise(diff: &mut Diff, written: &Value) {
    match diff.change.as_str() {
        "Added" if written.is_object() => {
            *diff = Diff { annotations: diff.annotations.clone(), ..summary(written) }
        }
        "Deleted" => {
            for list in [&mut diff.objects, &mut diff.groups, &mut diff.tasks] {
                list.clear();
            }
            diff.fields.retain(|field| field.name == "Count");
        }
        _ => {
            for (parts, list) in [(&mut diff.groups, "TaskGroups"), (&mut diff.tasks, "Tasks")] {
                for part in parts {
                    let written =
                        items(&written[list]).iter().find(|item| item["Name"] == part.name.as_str());
                    summarise(part, written.unwrap_or(&Value::Null));
                }
            }
        }
    }
}

fn summary(written: &Value) -> Diff {
    let mut diff = added(written["Name"].as_str().unwrap_or_default());
    let mut others = Vec::new();
    for (name, value) in entries(written) {
        match name {
            "Count" | "Type" | "Datacenters" | "NodePool" | "Driver" | "Env" | "Meta" => {
                add_fields(&mut diff, name, value)
            }
            "Config" | "Resources" | "Periodic" if value.is_object() => diff.objects.push(block(name, value)),
            // Unlike other empty blocks, this one changes what the job is.
            "ParameterizedJob" if value.is_object() => others.push(name),
            _ if is_set(value) && !UNLISTED.contains(&name) => others.push(name),
            _ => {}
        }
    }
    for template in items(&written["Templates"]) {
        let mut block = added("Template");
        add_fields(&mut block, "DestPath", &template["DestPath"]);
        if let Some(text) = template["EmbeddedTmpl"].as_str().filter(|text| !text.is_empty()) {
            block.annotations.push(words::count(text.lines().count(), "line"));
        }
        diff.objects.push(block);
    }
    if !others.is_empty() {
        diff.objects.push(added(&format!("also sets {}", others.join(", "))));
    }
    diff.groups = items(&written["TaskGroups"]).iter().map(summary).collect();
    diff.tasks = items(&written["Tasks"]).iter().map(summary).collect();
    diff
}

fn block(name: &str, value: &Value) -> Diff {
    let mut block = added(name);
    for (name, value) in entries(value) {
        add_fields(&mut block, name, value);
    }
    block
}

/// Under the names that Nomad's diff would give them: `args[0]`, `Env[PORT]`.
fn add_fields(diff: &mut Diff, name: &str, value: &Value) {
    let new = match value {
        Value::Null => return,
        Value::Array(items) => {
            for (position, item) in items.iter().enumerate() {
                add_fields(diff, &format!("{name}[{position}]"), item);
            }
            return;
        }
        Value::Object(_) => {
            for (key, item) in entries(value) {
                add_fields(diff, &format!("{name}[{key}]"), item);
            }
            return;
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    diff.fields.push(FieldDiff {
        change: "Added".into(),
        name: name.to_owned(),
        new,
        ..FieldDiff::default()
    });
}

fn added(name: &str) -> Diff {
    Diff { change: "Added".into(), name: name.to_owned(), ..Diff::default() }
}

/// By name, because Nomad's parser gives a map's keys in no fixed order.
fn entries(object: &Value) -> BTreeMap<&str, &Value> {
    object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value)).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(is_on) => *is_on,
        Value::Number(number) => number.as_u64() != Some(0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => entries.values().any(|value| !value.is_null()),
    }
}
