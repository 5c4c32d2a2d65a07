//! The warning on a pass for which no one judged a group's Consul checks.

use std::collections::BTreeSet;

use crate::nomad::model::{Allocation, Group};
use crate::result::{Code, Finding};
use crate::verdict::drain::{self, Inventory, NodeSnapshot};
use crate::verdict::{CheckPolicy, HealthRules, Now, Reading, Snapshot, VersionView};
use crate::words;

pub fn unjudged_in_job(view: &VersionView) -> Vec<Finding> {
    let of_group = |group| warning(group, None, &view.health_rules(group), view.snapshot, view.ours(group));
    view.job.groups.iter().filter_map(of_group).collect()
}

pub fn unjudged_in_drain(inventory: &Inventory, seen: &NodeSnapshot, now: Now) -> Vec<Finding> {
    let mut warnings = Vec::new();
    for affected in &inventory.services {
        let Some((snapshot, job, group)) = seen.group(&affected.job, &affected.group) else { continue };
        let rules = drain::health_rules(job, group, snapshot, now);
        let rules = rules.with_evidence(CheckPolicy::default(), affected.arrival_index);
        let members: Vec<&Allocation> =
            snapshot.allocations.iter().filter(|one| one.group == group.name).collect();
        warnings.extend(warning(group, Some(affected.name()), &rules, snapshot, &members));
    }
    warnings
}

/// `name` is the group as people should read it, where that is not its own name.
fn warning(
    group: &Group,
    name: Option<String>,
    rules: &HealthRules,
    snapshot: &Snapshot,
    allocations: &[&Allocation],
) -> Option<Finding> {
    let unread = allocations.iter().find_map(|allocation| match rules.consul_checks(allocation) {
        Reading::Unreadable(read_error) if rules.is_up(allocation) && !rules.has_fresh_mark(allocation) => {
            Some(read_error)
        }
        _ => None,
    });
    let (read_error, when) = match unread {
        Some(read_error) => (read_error, ""),
        None => {
            let mut histories = allocations.iter().filter_map(|one| snapshot.consul_checks.get(&one.id));
            (histories.find_map(|history| history.gap_in_soak.as_ref())?, " for some or all of the soak")
        }
    };
    let checked = group.consul_services().filter(|service| service.health_checks().next().is_some());
    let services: BTreeSet<&String> = checked.map(|service| &service.name).collect();
    let noun = if services.len() == 1 { "service" } else { "services" };
    let message = format!(
        "the Consul checks of {} were not judged{when} ({noun} {}): {}",
        name.as_ref().unwrap_or(&group.name),
        words::some_of(services, 5),
        read_error.why
    );
    Some(Finding::warning(Code::NotEverythingJudged, message).hint("--checks required makes this an error"))
}
