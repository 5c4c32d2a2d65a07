//! What a pass rests on.

use super::reading::Reading;
use super::view::VersionView;
use crate::nomad::model::Group;
use crate::result::Basis;
use crate::words;

pub fn basis(view: &VersionView) -> Basis {
    if view.job.kind().is_batch() {
        let has_run = view.all_ours().next().is_some();
        return if has_run { Basis::Completed } else { Basis::Registered };
    }
    let running = running_groups(view);
    if running.is_empty() {
        return Basis::Registered;
    }
    running.iter().find_map(|group| gap(view, group)).unwrap_or(Basis::Checks)
}

/// Words to follow "3 of 3 healthy", when that is not by checks.
pub fn qualification(view: &VersionView) -> Option<String> {
    let running = running_groups(view);
    let first_gap = running.iter().find_map(|group| gap(view, group))?;
    let alike: Vec<&Group> =
        running.iter().copied().filter(|group| gap(view, group) == Some(first_gap)).collect();
    let first_gap = if first_gap == Basis::Running { "no health check" } else { "health checks not read" };
    if alike.len() == running.len() {
        return Some(format!(" (running, {first_gap})"));
    }
    Some(format!(" ({}: running, {first_gap})", words::some_of(alike.iter().map(|group| &group.name), 3)))
}

fn running_groups<'a>(view: &VersionView<'a>) -> Vec<&'a Group> {
    if !view.job.kind().is_long_lived() {
        return Vec::new();
    }
    view.job.groups.iter().filter(|group| !view.healthy(group).is_empty()).collect()
}

/// Why all that is known of the group is that it runs.
fn gap<'a>(view: &VersionView<'a>, group: &'a Group) -> Option<Basis> {
    let rules = view.health_rules(group);
    if !rules.has_checks() {
        return Some(Basis::Running);
    }
    let was_checked =
        |allocation| matches!(rules.checks(allocation), Reading::Passing) || rules.has_fresh_mark(allocation);
    if view.healthy(group).into_iter().all(was_checked) { None } else { Some(Basis::RunningUnread) }
}
