//! What a reader could take a verdict to mean, and it does not.

use std::collections::BTreeSet;

use super::unjudged::unjudged_in_job;
use crate::nomad::model::{Allocation, ClientStatus, Group, Kind};
use crate::result::{Code, Finding, Outcome, Status};
use crate::verdict::{Reading, VersionView};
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
                "v{version} did not run again: this is the result of its earlier run; `deploy --retry-failed` starts a new one"
            ),
            None if is_ours => format!(
                "v{version} did not run again: this is the result of its earlier run; `deploy --rerun` starts a new one"
            ),
            None => String::new(),
        };
        caveats.extend((!message.is_empty()).then(|| Finding::notice(Code::AlreadyRan, message)));
    }
    caveats.extend(unread_checks(view, outcome));
    if outcome.is_pass() && view.job.kind().is_long_lived() {
        caveats.extend(unjudged_in_job(view));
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

/// Native checks that could not be read: the cause of an `unknown`, or what a pass has gone without.
fn unread_checks(view: &VersionView, outcome: Outcome) -> Vec<Finding> {
    let mut findings = Vec::new();
    for group in &view.job.groups {
        let rules = view.health_rules(group);
        if outcome == Outcome::Unknown
            && let Some(Status::Failed(_, why)) =
                view.ours(group).iter().find_map(|a| rules.give_up_on_reading(a))
        {
            findings.push(Finding::error(Code::ChecksUnreadable, why));
        }
        if !outcome.is_pass() {
            continue;
        }
        let unread: Vec<_> = view
            .healthy(group)
            .into_iter()
            .filter_map(|allocation| match rules.native_checks(allocation) {
                Reading::Unreadable(read_error) => Some((allocation, read_error)),
                _ => None,
            })
            .collect();
        let Some((_, read_error)) = unread.first() else { continue };
        let nodes: BTreeSet<&String> = unread.iter().map(|(allocation, _)| &allocation.node_name).collect();
        let what = format!("the checks of {} could not be read on {}", group.name, words::some_of(nodes, 3));
        let basis = if unread.iter().all(|(allocation, _)| rules.has_fresh_mark(allocation)) {
            "this rests on Nomad's healthy mark"
        } else {
            "nothing shows that they pass"
        };
        let message = format!("{what}, so {basis}: {}", read_error.why);
        let hint =
            "let GET /v1/client/allocation/*/checks reach Nomad; --checks required makes this an error";
        findings.push(Finding::warning(Code::NotEverythingJudged, message).hint(hint));
    }
    findings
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
    let is_one_shot = |task: &str| {
        group.task(task).and_then(|task| task.lifecycle.as_ref()).is_some_and(|lifecycle| !lifecycle.sidecar)
    };
    let mut tasks = healthy.first().map(|_| healthy.iter().flat_map(|allocation| allocation.tasks()))?;
    if let Some((task, _)) = tasks.find(|(task, state)| state.is_running() && is_one_shot(task)) {
        return Some(format!("{name}/{task} is still running, and may yet fail; --soak would wait to see"));
    }
    let deployed = rollout
        .map(|(_, rollout)| rollout.desired_total)
        .filter(|&nodes| view.runs_on_every_node() && nodes > healthy.len())?;
    Some(format!("{name} was deployed to {deployed} nodes, and Nomad now lists it on {}", healthy.len()))
}
