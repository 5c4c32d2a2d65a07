//! What a deploy changed, in a few lines. Only images and counts have their values: a deploy's log
//! is public in many pipelines, and any other value may be a secret that nobody declared.

use super::templates;
use crate::nomad::images;
use crate::nomad::model::{Diff, FieldDiff};
use crate::secrets::guess::mask_inside;
use crate::text::Line;
use crate::words;

const MAX_LINES: usize = 8;
const MAX_NAMES: usize = 8;

/// `web: count 2 → 3`, `web/app: image app:1 → app:2, Env[MODE]`.
pub fn describe_changes(diff: &Diff) -> Vec<Line> {
    let mut diff = diff.clone();
    templates::pair(&mut diff);
    let mut lines = Vec::from_iter(describe("job", &diff));
    for group in &diff.groups {
        lines.extend(describe(&group.name, group));
        if group.change == "Edited" {
            lines.extend(
                group
                    .tasks
                    .iter()
                    .filter_map(|task| describe(&format!("{}/{}", group.name, task.name), task)),
            );
        }
    }
    if lines.len() > MAX_LINES {
        let rest = lines.split_off(MAX_LINES - 1);
        lines.push(format!("and {} more groups and tasks", rest.len()));
    }
    lines.iter().map(|line| words::short_digests(line).into()).collect()
}

fn describe(place: &str, diff: &Diff) -> Option<String> {
    let mut parts = Vec::new();
    match diff.change.as_str() {
        "Deleted" => parts.push("removed".to_owned()),
        "Added" => {
            parts.push("added".to_owned());
            parts.extend([diff].into_iter().chain(&diff.tasks).flat_map(with_values));
        }
        _ => {
            parts.extend(with_values(diff));
            let names = names(diff);
            if !names.is_empty() {
                parts.push(words::some_of(names, MAX_NAMES));
            }
        }
    }
    (!parts.is_empty()).then(|| format!("{place}: {}", parts.join(", ")))
}

fn changed(diff: &Diff) -> impl Iterator<Item = &FieldDiff> {
    diff.fields.iter().filter(|field| field.change != "None")
}

fn with_values(diff: &Diff) -> Vec<String> {
    let configs = diff.objects.iter().filter(|object| object.name == "Config");
    let counts = changed(diff).filter(|field| field.name == "Count");
    let images = configs.flat_map(changed).filter(|field| field.name == "image");
    let describe = |field: &FieldDiff| {
        let name = field.name.to_lowercase();
        let new = mask_inside(&field.new);
        match field.change.as_str() {
            "Added" => format!("{name} {new}"),
            // Where a secret is now, its predecessor was before.
            "Edited" if new == field.new => format!("{name} {}", from_to(&mask_inside(&field.old), &new)),
            _ => name,
        }
    };
    counts.chain(images).map(describe).collect()
}

/// An image's registry and path show only if they change.
fn from_to(old: &str, new: &str) -> String {
    let path = |image: &str| image.rsplit_once('/').map(|(path, _)| path.to_owned());
    if path(old) == path(new) {
        format!("{} → {}", words::short_image(old), words::short_image(new))
    } else {
        format!("{old} → {new}")
    }
}

fn names(diff: &Diff) -> Vec<String> {
    let mut names: Vec<String> = changed(diff)
        .map(|field| field.name.clone())
        .filter(|name| name != "Count" && !name.contains(images::TAG_KEY))
        .collect();
    for object in diff.objects.iter().filter(|object| !object.is_empty()) {
        if object.name == "Config" {
            let keys = changed(object).filter_map(|field| field.name.split('[').next());
            names.extend(keys.filter(|key| *key != "image").map(str::to_owned));
        } else {
            names.push(templates::title(object));
        }
    }
    names.dedup();
    names
}
