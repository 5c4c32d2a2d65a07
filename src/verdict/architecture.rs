//! Whether a task may be placed on a node, as far as that bears on its image's architecture.

use serde_json::Value;

use crate::nomad::model::{Job, Node};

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
pub fn meets_constraints(node: &Node, job: &Value, group: &str, task: &str) -> bool {
    let group = named(&job["TaskGroups"], group);
    let owners = [job, group, named(&group["Tasks"], task)];
    owners.iter().filter_map(|owner| owner["Constraints"].as_array()).flatten().all(|constraint| {
        let text = |field: &str| constraint[field].as_str().unwrap_or_default();
        let (left, right) = (resolve(text("LTarget"), node), resolve(text("RTarget"), node));
        match text("Operand") {
            "" | "=" | "==" | "is" => left.is_some() && left == right,
            "!=" | "not" => left != right,
            "is_set" => left.is_some(),
            "is_not_set" => left.is_none(),
            _ => text("LTarget") != ARCHITECTURE,
        }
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
