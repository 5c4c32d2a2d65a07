//! A system job passes when every eligible node runs it healthily, at least one does, and none was
//! exhausted. A deploy token often cannot read nodes, so the scheduler's own work says which are
//! eligible: they are the nodes where it wants our version, or has yet to replace an older one.

use super::judgement::{Judgement, Verdict};
use super::stall::{has_system_deployments, is_counted, is_stalled, outdated};
use super::view::VersionView;
use super::{evaluation, service};
use crate::nomad::model::{Allocation, Deployment, Evaluation, Group, Kind};
use crate::result::{Check, GroupCount, Outcome, Status, Step};
use crate::words;

pub fn judge(view: &VersionView) -> Judgement {
    let is_busy = evaluation::is_busy(view);
    // Before 1.11, an idle scheduler has reached every node but those that are not eligible.
    let will_replace_outdated = is_busy || has_system_deployments(view.snapshot);
    let nodes = |group: &Group| {
        if group.count == 0 {
            return 0;
        }
        let outdated = outdated(view).filter(|a| will_replace_outdated && a.group == group.name);
        served(view, group) + outdated.count()
    };
    let mut judgement = service::judge_with_counts(view, nodes);
    if is_stalled(view) {
        return judge_stalled(view, judgement);
    }
    if judgement.verdict.outcome() != Some(Outcome::Passed) {
        return judgement;
    }
    let groups = &view.job.groups;
    if is_busy {
        judgement.verdict = Verdict::Waiting("the scheduler to reach every node".into());
    } else if groups.iter().all(|group| nodes(group) == 0) && groups.iter().any(|group| group.count > 0) {
        judgement.verdict = Verdict::Waiting("a node to run it".into());
    }
    judgement
}

pub fn holds_canaries(view: &VersionView) -> bool {
    view.job.kind() == Kind::System && is_stalled(view) && is_held(view)
}

/// Whether another evaluation would put this version on more nodes, with no deployment to hold it back.
pub fn would_spread(view: &VersionView) -> bool {
    has_system_deployments(view.snapshot)
        && !view.deployment.is_some_and(Deployment::is_active)
        && outdated(view).next().is_some()
}

fn judge_stalled(view: &VersionView, judgement: Judgement) -> Judgement {
    let Judgement { mut checks, groups, verdict } = judgement;
    if verdict.outcome().is_some_and(|outcome| !outcome.is_pass()) {
        return Judgement { verdict, checks, groups };
    }
    let reached: usize = view.job.groups.iter().map(|group| served(view, group)).sum();
    let healthy: usize = groups.iter().map(|count| count.healthy).sum();
    let is_placed = !checks.iter().any(|check| check.step != Step::Health && check.status.is_pending());
    let nodes = words::some_of(outdated(view).map(|allocation| &allocation.node_name), 5);
    if reached == 0 && is_placed {
        let why = format!(
            "no node runs v{}, and Nomad has stopped; an older version runs on {nodes}",
            view.job.version
        );
        set(&mut checks, Step::Health, &Status::failed(&why));
        return Judgement::of(checks, groups, Verdict::reached(Outcome::Failed, why));
    }
    let is_batch_healthy = is_placed && healthy >= reached;
    if is_held(view) {
        let canaries = format!("{healthy} of {reached} canaries healthy");
        let status = if is_batch_healthy {
            Status::Passed(canaries.clone())
        } else {
            Status::Pending(format!("canaries ({healthy} of {reached} healthy)"))
        };
        set(&mut checks, Step::Canary, &status);
        set(&mut checks, Step::Health, &Status::Skipped("the canaries have not been promoted".into()));
        return Judgement::of(checks, groups, Verdict::reached(Outcome::AwaitingPromotion, canaries));
    }
    if !is_batch_healthy {
        return Judgement::of(checks, groups, Verdict::Waiting("the latest batch to be healthy".into()));
    }
    let why = format!(
        "the rollout has stalled at {} nodes, with an older version on {nodes}",
        GroupCount::total(&groups)
    );
    Judgement { verdict: Verdict::Stalled(why), checks, groups }
}

fn set(checks: &mut [Check], step: Step, status: &Status) {
    for check in checks.iter_mut().filter(|check| check.step == step) {
        check.status = status.clone();
    }
}

/// With no deployment Nomad holds no canaries, so the first batch stands for them. Asking for the
/// next evaluation is then their promotion.
fn is_held(view: &VersionView) -> bool {
    let is_promotion = |e: &Evaluation| e.is_from_register() && e.create_index > view.job.job_modify_index;
    view.deployment.is_none()
        && view.job.needs_promotion()
        && !view.snapshot.evaluations.iter().any(is_promotion)
}

/// The number of nodes that have been given our version.
fn served(view: &VersionView, group: &Group) -> usize {
    view.last_attempts(group).filter(|allocation| is_counted(allocation)).count()
}

/// An allocation that was updated in place takes up one of `max_parallel` until Nomad has marked it healthy.
pub fn unmarked_in_place(view: &VersionView) -> usize {
    let is_unmarked = |one: &&Allocation| {
        one.is_live()
            && one.create_index < view.job.job_modify_index
            && one.deployment_status.healthy.is_none()
    };
    view.all_ours().filter(is_unmarked).count()
}
