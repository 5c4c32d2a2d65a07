//! The release record: what it keeps, and what a later run makes of it.

mod keeping;
mod retry;

use serde_json::{Value, json};

use crate::support::Scene;

fn path(scene: &Scene) -> String {
    format!("/v1/var/nomad-gate/{}", scene.id)
}

/// `Null` if there is none.
pub fn record(scene: &Scene) -> Value {
    scene.api.get(&path(scene))["Items"]["record"]
        .as_str()
        .map_or(Value::Null, |text| serde_json::from_str(text).unwrap())
}

pub fn put_record(scene: &Scene, format: &str, text: &str) {
    scene.api.put(&path(scene), json!({"Items": {"format": format, "record": text}}));
}

/// Newest first: `deploy passed, deploy failed`.
fn states(scene: &Scene) -> String {
    let entry = |entry: &Value| {
        format!("{} {}", entry["command"].as_str().unwrap(), entry["state"].as_str().unwrap())
    };
    Vec::from_iter(record(scene)["releases"].as_array().into_iter().flatten().map(entry)).join(", ")
}
