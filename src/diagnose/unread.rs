//! What a pass has gone without, where checks could not be read.

use std::collections::BTreeSet;

use crate::nomad::model::{Allocation, Group};
use crate::result::{Code, Finding};
use crate::verdict::drain::{self, Inventory, NodeSnapshot};
use crate::verdict::{CheckPolicy, HealthRules, Now, Reading, VersionView};
use crate::words;

pub fn unread_in_job<'a>(view: &VersionView<'a>) -> Vec<Finding> {
    let of_group =
        |group: &'a Group| finding(group, &group.name, &view.health_rules(group), view.ours(group), true);
    view.job.groups.iter().filter_map(of_group).collect()
}

pub fn unread_in_drain(inventory: &Inventory, seen: &NodeSnapshot, now: Now) -> Vec<Finding> {
    let mut warnings = Vec::new();
    for affected in &inventory.services {
        let Some((snapshot, job, group)) = seen.group(&affected.job, &affected.group) else { continue };
        let rules = drain::health_rules(job, group, snapshot, now);
        let rules = rules.with_evidence(CheckPolicy::default(), affected.arrival_index);
        let members: Vec<&Allocation> =
            snapshot.allocations.iter().filter(|one| one.group == group.name).collect();
        warnings.extend(finding(group, &affected.name(), &rules, &members, false));
    }
    warnings
}

/// `name` is the group as people should read it.
fn finding(
    group: &Group,
    name: &str,
    rules: &HealthRules,
    members: &[&Allocation],
    may_be_retried: bool,
) -> Option<Finding> {
    let unread = members.iter().filter(|one| rules.is_up(one)).filter_map(|one| match rules.checks(one) {
        Reading::Unreadable(read_error) => Some((*one, read_error)),
        _ => None,
    });
    let unread: Vec<_> = unread.collect();
    let gap = || {
        members.iter().flat_map(|one| rules.histories(one)).find_map(|history| history.gap_in_soak.as_ref())
    };
    let read_error = unread
        .first()
        .map(|(_, read_error)| *read_error)
        .or_else(|| gap().filter(|_| group.has_consul_checks()))?;
    let (what, access) = if read_error.is_of_consul {
        let checked = group.consul_services().filter(|service| service.health_checks().next().is_some());
        let services = words::some_of(BTreeSet::from_iter(checked.map(|service| &service.name)), 5);
        (format!("the Consul checks of {name} (service {services})"), "CONSUL_HTTP_ADDR and access to it")
    } else {
        let nodes = words::some_of(BTreeSet::from_iter(unread.iter().map(|(one, _)| &one.node_name)), 3);
        (format!("the checks of {name} on {nodes}"), "GET /v1/client/allocation/*/checks to reach Nomad")
    };
    let why = &read_error.why;
    if unread.is_empty() || !unread.iter().all(|(one, _)| rules.has_fresh_mark(one)) {
        let when = if unread.is_empty() { " for some of the soak" } else { "" };
        let message = format!("{what} were not judged{when}: {why}");
        return Some(
            Finding::warning(Code::NotEverythingJudged, message).hint(format!("that needs {access}")),
        );
    }
    let message = format!(
        "this rests on Nomad's healthy mark, since {what} could not be read; a retry will need {access}, or --checks optional"
    );
    (may_be_retried && !rules.excuses(read_error))
        .then(|| Finding::notice(Code::NotEverythingJudged, message).hint(why))
}
