//! What a reader could take a verdict to mean, and it does not.

use std::collections::BTreeSet;

use super::unread::unread_in_job;
use crate::nomad::model::{Allocation, ClientStatus, Group, Kind};
use crate::result::{Code, Finding, Outcome, Severity, Status};
use crate::verdict::{VersionView, maintenance};
use crate::words;

/// `is_ours` says that this run asked for the version, and so may expect it to have run.
pub fn caveats(view: &VersionView, outcome: Outcome, is_ours: bool) -> Vec<Finding> {
    let version = view.job.version;
    let mut caveats = Vec::new();
    if matches!(outcome, Outcome::Passed | Outcome::Failed) && was_over_before_we_came(view) {
        let message = match view.auto_reverted_to() {
            Some(_) => format!(
                "v{version} had failed and been reverted before this run; --job-version {} judges the revert",
                version + 1
            ),
            None if is_ours && outcome == Outcome::Failed => format!(
                "v{version} did not run again: this is the result of its earlier run; without --retry-failed=false, a deploy starts a new one"
            ),
            None if is_ours => format!(
                "v{version} did not run again: this is the result of its earlier run; `deploy --rerun` starts a new one"
            ),
            None => String::new(),
        };
        caveats.extend((!message.is_empty()).then(|| Finding::notice(Code::AlreadyRan, message)));
    }
    if outcome == Outcome::Unknown {
        caveats.extend(unreadable_checks(view));
    }
    caveats.extend(in_maintenance(view));
    if outcome.is_pass() && view.job.kind().is_long_lived() {
        caveats.extend(unread_in_job(view));
    }
    if outcome != Outcome::Passed || !view.job.kind().is_long_lived() {
        return caveats;
    }
    let old = view.snapshot.allocations.iter().filter(|a| a.is_live() && !view.target.includes(a));
    let nodes = words::some_of(old.map(|allocation| &allocation.node_name), 5);
    if view.job.kind() == Kind::System && !nodes.is_empty() {
        let message = format!("an older version still runs on nodes that are not eligible: {nodes}");
        caveats.push(Finding::warning(Code::OldVersionRunning, message));
    }
    caveats.extend(still_stopping(view));
    let unseen = view.job.groups.iter().filter_map(|group| unjudged_part(view, group));
    caveats.extend(unseen.take(3).map(|message| Finding::notice(Code::NotEverythingJudged, message)));
    caveats
}

fn in_maintenance(view: &VersionView) -> Option<Finding> {
    let resting = maintenance::instances(view).map(|one| format!("{} on {}", one.group, one.node_name));
    let resting = Some(words::some_of(resting, 5)).filter(|names| !names.is_empty())?;
    let is_cause =
        view.job.groups.iter().any(|group| maintenance::failure(view, &view.healthy(group)).is_some());
    let severity = if is_cause { Severity::Error } else { Severity::Warning };
    let message = format!("Consul sends no one to {resting}: it is in maintenance");
    Some(
        Finding::new(severity, Code::InMaintenance, message)
            .hint("`consul maint` on that node says why, and -disable ends it"),
    )
}

/// With a long `kill_timeout` or `shutdown_delay`, the old version can go on serving after the pass.
fn still_stopping(view: &VersionView) -> Option<Finding> {
    let is_stopping = |a: &&Allocation| {
        a.client_status == ClientStatus::Running
            && !a.is_wanted()
            && !a.has_ended()
            && !a.has_failed()
            && !view.target.includes(a)
    };
    let old: Vec<&Allocation> = view.snapshot.allocations.iter().filter(is_stopping).collect();
    let verb = match old.len() {
        0 => return None,
        1 => "is",
        _ => "are",
    };
    let versions: BTreeSet<u64> = old.iter().map(|allocation| allocation.job_version).collect();
    let versions = words::some_of(versions.iter().map(|version| format!("v{version}")), 3);
    let message =
        format!("{} of {versions} {verb} still shutting down", words::count(old.len(), "allocation"));
    Some(Finding::notice(Code::StillStopping, message))
}

fn unreadable_checks(view: &VersionView) -> Vec<Finding> {
    let of_group = |group| {
        let rules = view.health_rules(group);
        match view.ours(group).iter().find_map(|allocation| rules.give_up_on_reading(allocation))? {
            Status::Failed(_, why) => Some(Finding::error(Code::ChecksUnreadable, why)),
            _ => None,
        }
    };
    view.job.groups.iter().filter_map(of_group).collect()
}

fn was_over_before_we_came(view: &VersionView) -> bool {
    let arrival = view.target.arrival_index;
    if !view.job.kind().is_batch() {
        return view.target.auto_reverted_to.is_some()
            || view
                .deployment
                .is_some_and(|deployment| deployment.has_failed() && deployment.modify_index <= arrival);
    }
    let is_old = |a: &Allocation| a.has_ended() && a.create_index < arrival && !view.changed_during_run(a);
    view.job.groups.iter().any(|group| !view.ours(group).is_empty())
        && view.snapshot.allocations.iter().all(is_old)
}

fn unjudged_part<'a>(view: &VersionView<'a>, group: &'a Group) -> Option<String> {
    let name = &group.name;
    let healthy: Vec<&Allocation> = view.healthy(group);
    let rollout =
        view.deployment.and_then(|deployment| Some((deployment.modify_index, deployment.groups.get(name)?)));
    let mut tasks = healthy.first().map(|_| healthy.iter().flat_map(|allocation| allocation.tasks()))?;
    if let Some((task, _)) =
        tasks.find(|(task, state)| state.is_running() && group.runs_once_at("poststart", task))
    {
        return Some(format!("{name}/{task} was still running at its healthy_deadline, and may yet fail"));
    }
    let deployed = rollout
        .map(|(_, rollout)| rollout.desired_total)
        .filter(|&nodes| view.runs_on_every_node() && nodes > healthy.len())?;
    Some(format!("{name} was deployed to {deployed} nodes, and Nomad now lists it on {}", healthy.len()))
}
