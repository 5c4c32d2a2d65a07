//! The `placement` check.

use std::time::Duration;

use super::evaluation::{self, evaluations, is_busy};
use super::snapshot::Now;
use super::stall;
use super::view::VersionView;
use crate::nomad::model::{Allocation, Evaluation, Group, Moment, Shortage};
use crate::result::{Outcome, Status};
use crate::words;

/// A group that the scheduler has no room for.
pub struct GroupShortage<'a> {
    pub group: &'a str,
    /// `None` when Nomad gives no reason, as for a system job whose datacenter has no nodes.
    pub shortage: Option<&'a Shortage>,
    pub since: Moment,
}

impl<'a> GroupShortage<'a> {
    /// Each evaluation weighs the whole job, so the latest complete one has the truth. Blocked ones
    /// are cancelled and replaced, and can outlive their cause.
    pub fn latest(evaluations: impl Iterator<Item = &'a Evaluation>, group: &'a str) -> Option<Self> {
        let (mut complete, rest): (Vec<&Evaluation>, Vec<_>) =
            evaluations.partition(|evaluation| evaluation.is_complete());
        if complete.is_empty() {
            // Nomad has collected them, and kept only what is still waiting.
            complete = rest.into_iter().filter(|evaluation| evaluation.is_blocked()).collect();
        }
        complete.sort_by_key(|evaluation| std::cmp::Reverse(evaluation.modify_index));
        let shortage = complete.first()?.shortages.get(group)?;
        let first =
            complete.iter().take_while(|evaluation| evaluation.shortages.contains_key(group)).last()?;
        Some(Self { group, shortage: Some(shortage), since: first.modify_time })
    }

    /// How long it has gone without a placement. Each one restarts the wait.
    pub fn waited<'b>(&self, allocations: impl Iterator<Item = &'b Allocation>, now: Now) -> Duration {
        now.watched_since(allocations.map(|allocation| allocation.create_time).fold(self.since, Moment::max))
    }

    pub fn status(&self, waited: Duration, limit: Duration) -> Status {
        if waited < limit {
            return Status::Pending(format!("room for {} (for up to {})", self.group, words::span(limit)));
        }
        Status::Failed(Outcome::Unplaced, format!("no room for {} in {}", self.group, words::span(limit)))
    }
}

/// The groups that are short of room now.
pub fn shortages<'a>(view: &VersionView<'a>) -> Vec<GroupShortage<'a>> {
    let groups = view.job.groups.iter().filter(|group| group.count > 0);
    if !view.runs_on_every_node() {
        let is_short = |group: &&Group| filled(view, group) < group.count;
        return groups
            .filter(is_short)
            .filter_map(|group| GroupShortage::latest(evaluations(view), &group.name))
            .collect();
    }
    let runs_nowhere = groups.clone().all(|group| filled(view, group) == 0)
        && !is_busy(view)
        && !stall::is_long_stalled(view);
    let nowhere = |group: &'a Group| {
        let silent = GroupShortage { group: &group.name, shortage: None, since: Moment::default() };
        runs_nowhere.then(|| GroupShortage::latest(evaluations(view), &group.name).unwrap_or(silent))
    };
    let lacking = |group: &'a Group| {
        let runs = view.snapshot.allocations.iter().any(|one| one.group == group.name && one.is_live());
        let latest = GroupShortage::latest(evaluations(view), &group.name)?;
        (!runs && filled(view, group) == 0 && latest.shortage?.is_lack()).then_some(latest)
    };
    groups
        .filter_map(|group| exhausted_node(view, group).or_else(|| nowhere(group)).or_else(|| lacking(group)))
        .collect()
}

/// The groups of a job for every node that run on none, though they are short of nothing.
pub fn kept_off_every_node<'a>(view: &VersionView<'a>) -> Vec<&'a str> {
    let is_idle = |group: &&Group| view.runs_on_every_node() && group.count > 0 && filled(view, group) == 0;
    view.job.groups.iter().filter(is_idle).map(|group| group.name.as_str()).collect()
}

/// The places in which something runs, has run to its end, or has failed.
fn filled(view: &VersionView, group: &Group) -> usize {
    let fills = |allocation: &&Allocation| {
        if view.runs_on_every_node() {
            allocation.is_wanted() || view.job.kind().is_batch()
        } else {
            allocation.is_live() || (allocation.is_wanted() && !allocation.has_failed())
        }
    };
    view.ours(group).iter().copied().filter(fills).count()
}

/// A system job's exhaustion may show only in a blocked evaluation, one for the node in question.
fn exhausted_node<'a>(view: &VersionView<'a>, group: &'a Group) -> Option<GroupShortage<'a>> {
    let is_served = |node: &str| view.ours(group).iter().any(|a| a.node_id == node && a.is_wanted());
    let blocked =
        evaluations(view).filter(|e| e.is_blocked() && e.create_index >= view.target.evaluation_index);
    let mut blocked = blocked.filter(|evaluation| !is_served(&evaluation.node_id)).filter_map(|evaluation| {
        let shortage = evaluation.shortages.get(&group.name);
        shortage.is_some().then_some(GroupShortage {
            group: &group.name,
            shortage,
            since: evaluation.create_time,
        })
    });
    let is_exhaustion = |shortage: &GroupShortage| shortage.shortage.is_some_and(Shortage::is_exhaustion);
    GroupShortage::latest(evaluations(view), &group.name)
        .filter(is_exhaustion)
        .or_else(|| blocked.find(is_exhaustion))
}

pub fn placement(view: &VersionView) -> Status {
    if evaluation::status(view).is_pending() {
        return Status::Pending("the scheduler to place the job".into());
    }
    let waits = shortages(view).into_iter().filter_map(|shortage| {
        let allocations = view.ours(view.job.group(shortage.group)?).iter().copied();
        Some((shortage.waited(allocations, view.now), shortage))
    });
    match waits.max_by_key(|(waited, _)| *waited) {
        Some((waited, shortage)) => shortage.status(waited, view.rules.placement_timeout),
        None => Status::Passed("no group is short of room".into()),
    }
}
