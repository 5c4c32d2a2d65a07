//! A service passes when its deployment, if it has one, has succeeded, and each group has its count
//! healthy now. A system job is held to the same, with a count that its nodes give.

use super::judgement::{Judgement, Verdict};
use super::view::VersionView;
use super::{canary, evaluation, maintenance, scheduling, slots};
use crate::nomad::model::{Deployment, Group};
use crate::result::{GroupCount, Outcome, Status, Step};
use crate::words;

pub fn judge(view: &VersionView) -> Judgement {
    judge_with_counts(view, |group| group.count)
}

pub fn judge_with_counts(view: &VersionView, desired: impl Fn(&Group) -> usize) -> Judgement {
    let mut counts = Vec::new();
    for group in &view.job.groups {
        let healthy = view.healthy(group).len();
        counts.push(GroupCount { group: group.name.clone(), desired: desired(group), healthy });
    }

    let evaluation = evaluation::status(view);
    if let Status::Pending(what) = &evaluation
        && failure(view).is_none()
    {
        let waiting = Verdict::Waiting(what.clone());
        return Judgement::of(vec![Step::Evaluation.is(evaluation)], counts, waiting);
    }
    let mut checks = vec![Step::Evaluation.is(evaluation)];

    if let Some(why) = failure_for_lack_of_room(view) {
        let not_placed = || Status::Skipped("the job could not be placed".into());
        checks.push(Step::Placement.is(Status::Failed(Outcome::Unplaced, why.clone())));
        checks.push(Step::Canary.is(not_placed()));
        checks.extend(view.job.groups.iter().map(|group| Step::Health.of(&group.name, not_placed())));
        return Judgement::of(checks, counts, Verdict::reached(Outcome::Unplaced, why));
    }

    checks.push(Step::Placement.is(scheduling::placement(view)));
    checks.push(Step::Canary.is(canary::status(view)));
    for (group, count) in view.job.groups.iter().zip(&counts) {
        checks.push(Step::Health.of(&group.name, group_health(view, group, count)));
    }
    let otherwise = verdict_once_checks_pass(view, &counts);
    let mut judgement = Judgement::of(checks, counts, otherwise);
    if let Verdict::Waiting(what) = &mut judgement.verdict
        && view.deployment.is_some_and(Deployment::is_paused)
    {
        what.push_str("; the deployment is paused");
    }
    judgement
}

fn verdict_once_checks_pass(view: &VersionView, counts: &[GroupCount]) -> Verdict {
    if let Some(why) = failure(view) {
        return Verdict::reached(Outcome::Failed, why);
    }
    if let Some(deployment) = view.deployment.filter(|deployment| deployment.is_active()) {
        if !deployment.has_unpromoted_canaries() || !(deployment.is_running() || deployment.is_paused()) {
            return Verdict::Waiting("Nomad to finish the deployment".into());
        }
        if deployment.promotes_itself() {
            return Verdict::Waiting("Nomad to promote the canaries".into());
        }
        let (healthy, desired) = canary::canary_count(view);
        return Verdict::reached(
            Outcome::AwaitingPromotion,
            format!("{healthy} of {desired} canaries healthy"),
        );
    }
    if counts.is_empty() {
        return Verdict::reached(Outcome::Unknown, "the job has no groups");
    }
    if counts.iter().all(|count| count.desired == 0) {
        return Verdict::reached(Outcome::Passed, "the count is 0, and nothing runs");
    }
    Verdict::reached(Outcome::Passed, format!("{} healthy", GroupCount::total(counts)))
}

fn group_health<'a>(view: &VersionView<'a>, group: &'a Group, count: &GroupCount) -> Status {
    let GroupCount { desired, healthy, .. } = *count;
    if canary::unpromoted_groups(view).iter().any(|(held, _)| held.name == group.name) {
        return Status::Skipped("the canaries have not been promoted".into());
    }
    if let Some(why) = failure(view) {
        let rollout = view.deployment.map(|deployment| deployment.groups.get(&group.name));
        match rollout {
            Some(None) if healthy < desired => return Status::Skipped("the deployment failed".into()),
            Some(Some(rollout)) if rollout.healthy_allocs < rollout.desired_total => {
                return Status::failed(why);
            }
            _ if healthy < desired => return Status::failed(why),
            _ => {}
        }
    }
    if group.count == 0 {
        let left =
            view.snapshot.allocations.iter().filter(|a| a.group == group.name && !a.has_ended()).count();
        if left > 0 {
            return Status::Pending(format!(
                "{} of {} to stop",
                words::count(left, "allocation"),
                group.name
            ));
        }
        return Status::Passed("the count is 0, and nothing runs".into());
    }
    if desired == 0 {
        return Status::Skipped("no eligible node runs this group".into());
    }
    if healthy >= desired {
        let passed = Status::Passed(format!("{healthy} of {desired} healthy"));
        return maintenance::failure(view, &view.healthy(group)).unwrap_or(passed);
    }
    slots::trouble(view, group)
        .unwrap_or_else(|| Status::Pending(format!("{} to be healthy ({healthy} of {desired})", group.name)))
}

/// Why Nomad has given up on this version, if it has.
fn failure(view: &VersionView) -> Option<String> {
    match (view.deployment, view.target.auto_reverted_to) {
        (Some(deployment), _) => deployment.has_failed().then(|| deployment.failure()),
        (None, Some(version)) => {
            Some(format!("the deployment failed, and auto_revert went back to v{version}"))
        }
        (None, None) => None,
    }
}

fn failure_for_lack_of_room(view: &VersionView) -> Option<String> {
    let deployment = view.deployment?;
    if !deployment.has_failed() || deployment.was_failed_by_hand() || slots::has_failed_allocations(view) {
        return None;
    }
    let was_short = |name: &str| {
        let mut evaluations = view.snapshot.evaluations.iter();
        evaluations.any(|e| e.modify_index >= view.job.job_modify_index && e.shortages.contains_key(name))
    };
    let mut groups = deployment.groups.iter();
    let (name, _) =
        groups.find(|(name, rollout)| rollout.placed_allocs < rollout.desired_total && was_short(name))?;
    Some(format!("no room for {name}, and {}", deployment.failure()))
}
