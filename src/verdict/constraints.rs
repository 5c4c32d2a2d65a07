//! Whether work may be placed on a node, as far as can be told without Nomad's scheduler.

use serde_json::Value;

use crate::nomad::Version;
use crate::nomad::model::{Group, Job, Node, Volume};

const ARCHITECTURE: &str = "${attr.cpu.arch}";

/// By what the list of nodes says.
pub fn takes_work_of(node: &Node, job: &Job) -> bool {
    let matches =
        |pattern: &String| glob::Pattern::new(pattern).is_ok_and(|one| one.matches(&node.datacenter));
    let pool = |name: &str| if name.is_empty() { "default".to_owned() } else { name.to_owned() };
    node.is_ready()
        && node.is_eligible()
        && (job.datacenters.is_empty() || job.datacenters.iter().any(matches))
        && (job.node_pool == "all" || pool(&job.node_pool) == pool(&node.node_pool))
}

/// For a node that has been read in full. A constraint that only Nomad can work out counts as met,
/// unless it is on the architecture, which its author has then thought of.
pub fn admit_task(node: &Node, job: &Value, group: &str, task: &str) -> bool {
    let group = named(&job["TaskGroups"], group);
    let mut all = constraints([job, group, named(&group["Tasks"], task)]);
    all.all(|one| is_met(one, node).unwrap_or(one["LTarget"] != ARCHITECTURE))
}

/// Whether the node, read in full, surely cannot run the group.
pub fn rule_out(node: &Node, version: &Version, group: &Group) -> bool {
    let whole = named(&version.whole["TaskGroups"], &group.name);
    let mut all = constraints(
        [&version.whole, whole].into_iter().chain(whole["Tasks"].as_array().into_iter().flatten()),
    );
    let lacks_volume = |volume: &Volume| {
        !volume.is_csi() && !volume.per_alloc && !node.host_volumes.contains_key(&volume.source)
    };
    all.any(|one| is_met(one, node) == Some(false))
        || group.tasks.iter().any(|task| !node.attributes.contains_key(&format!("driver.{}", task.driver)))
        || group.volumes.values().any(lacks_volume)
}

fn constraints<'a>(owners: impl IntoIterator<Item = &'a Value>) -> impl Iterator<Item = &'a Value> {
    owners.into_iter().filter_map(|owner| owner["Constraints"].as_array()).flatten()
}

/// `None` for an operator that only Nomad can work out.
fn is_met(constraint: &Value, node: &Node) -> Option<bool> {
    let text = |field: &str| constraint[field].as_str().unwrap_or_default();
    let (left, right) = (resolve(text("LTarget"), node), resolve(text("RTarget"), node));
    Some(match text("Operand") {
        "" | "=" | "==" | "is" => left.is_some() && left == right,
        "!=" | "not" => left != right,
        "is_set" => left.is_some(),
        "is_not_set" => left.is_none(),
        _ => return None,
    })
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().into_iter().flatten().find(|item| item["Name"] == name).unwrap_or(&Value::Null)
}

fn resolve<'a>(target: &'a str, node: &'a Node) -> Option<&'a str> {
    let Some(name) = target.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) else {
        return Some(target);
    };
    let value = match name.split_once('.')? {
        ("attr", name) => node.attributes.get(name)?,
        ("meta", name) => node.meta.get(name)?,
        ("node", "unique.id") => &node.id,
        ("node", "unique.name") => &node.name,
        ("node", "datacenter") => &node.datacenter,
        ("node", "class") => &node.node_class,
        ("node", "pool") => &node.node_pool,
        _ => return None,
    };
    Some(value)
}
