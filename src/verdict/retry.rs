//! Whether a version has failed in Nomad, which never tries it again by itself, and in which groups.

use super::unfinished::{self, Unfinished};
use super::view::VersionView;
use super::{job, maintenance};
use crate::nomad::model::{Allocation, Group, Kind};
use crate::result::Outcome;

pub fn has_failed(view: &VersionView) -> bool {
    let outcome = job::judge(view).verdict.outcome();
    // A system rollout that has only stalled is carried on as it is.
    let has_failed_rollout = view.deployment.is_some() || view.job.kind() != Kind::System;
    (outcome == Some(Outcome::Failed) && maintenance::instances(view).next().is_none())
        || (has_failed_rollout
            && !outcome.is_some_and(Outcome::is_pass)
            && unfinished::rollout(view.job, view.job, view.snapshot) == Some(Unfinished::Failed))
}

/// The groups that a retry has to replace. Empty stands for the whole job, which is how batch work runs again.
pub fn failed_groups<'a>(view: &VersionView<'a>) -> Vec<&'a str> {
    let has_failed = |group: &&'a Group| {
        let rules = view.health_rules(group);
        let is_well = |one: &&Allocation| {
            rules.is_up(one) && rules.deployment_health(one) != Some(false) && !rules.checks_object(one)
        };
        let wanted = || view.last_attempts(group).filter(|one| one.is_wanted());
        let mut live =
            view.snapshot.allocations.iter().filter(|one| one.group == group.name && one.is_live());
        let desired = if view.runs_on_every_node() { wanted().count().max(1) } else { group.count };
        group.count > 0
            && (wanted().filter(is_well).count() < desired || live.any(|one| !view.target.includes(one)))
    };
    let groups = view.job.groups.iter().filter(|_| view.job.kind().is_long_lived());
    groups.filter(has_failed).map(|group| group.name.as_str()).collect()
}
