//! Whether work may be placed on a node, as far as can be told without Nomad's scheduler.

use std::cmp::Ordering;

use serde_json::Value;

use crate::nomad::Version;
use crate::nomad::model::{Allocation, Group, Job, Node, Volume};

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
        "distinct_hosts" | "distinct_property" => return None,
        operator => match left.zip(right) {
            Some((left, right)) => holds(left, operator, right)?,
            None => false,
        },
    })
}

fn holds(left: &str, operator: &str, right: &str) -> Option<bool> {
    let has = |wanted: &str| left.split(',').any(|item| item.trim() == wanted.trim());
    let numbers = || left.parse::<f64>().ok()?.partial_cmp(&right.parse().ok()?);
    match operator {
        "regexp" => Some(regex_lite::Regex::new(right).ok()?.is_match(left)),
        "set_contains" | "set_contains_all" => Some(right.split(',').all(has)),
        "set_contains_any" => Some(right.split(',').any(has)),
        "version" | "semver" => right.split(',').try_fold(true, |all, bound| {
            let (operator, version) = bound.split_at(bound.find(|c: char| c.is_ascii_digit())?);
            Some(all & is_in_order(operator.trim(), plain_version(left)?.cmp(&plain_version(version)?))?)
        }),
        _ => is_in_order(operator, numbers().unwrap_or_else(|| left.cmp(right))),
    }
}

fn is_in_order(operator: &str, order: Ordering) -> Option<bool> {
    Some(match operator {
        "" | "=" => order.is_eq(),
        "!=" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        _ => return None,
    })
}

/// `None` for a pre-release, which Nomad's two operators order differently.
fn plain_version(text: &str) -> Option<Vec<u64>> {
    let mut numbers: Vec<u64> =
        text.trim().split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    numbers.resize(numbers.len().max(4), 0);
    Some(numbers)
}

/// Whether `distinct_hosts` keeps the group off a node that has this allocation.
pub fn repels(allocation: &Allocation, version: &Version, group: &Group) -> bool {
    let is_distinct = |owner| {
        constraints([owner]).any(|one| one["Operand"] == "distinct_hosts" && one["RTarget"] != "false")
    };
    let of_group =
        allocation.group == group.name && is_distinct(named(&version.whole["TaskGroups"], &group.name));
    allocation.is_live() && (of_group || is_distinct(&version.whole))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operator_is_worked_out_or_left_to_nomad() {
        for (left, operator, right, expected) in [
            ("node2", "regexp", "1$", Some(false)),
            ("node1", "regexp", "1$", Some(true)),
            ("node1", "regexp", "(", None),
            ("a, b", "set_contains", "b,a", Some(true)),
            ("a, b", "set_contains", "b,c", Some(false)),
            ("a, b", "set_contains_any", "b,c", Some(true)),
            ("10", ">", "9", Some(true)),
            ("a10", ">", "a9", Some(false)),
            ("1.10", "version", ">= 1.9.7, < 2", Some(true)),
            ("1.6.3", "semver", ">= 1.8.0", Some(false)),
            ("1.8.0-beta", "semver", ">= 1.8.0", None),
            ("1.8.0", "version", "~> 1.8", None),
        ] {
            assert_eq!(holds(left, operator, right), expected, "{left} {operator} {right}");
        }
    }
}
