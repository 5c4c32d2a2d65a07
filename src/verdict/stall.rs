//! Whether a system rollout has stopped before it reached every node.

use std::collections::HashSet;

use super::evaluation;
use super::snapshot::Snapshot;
use super::view::VersionView;
use crate::nomad::model::{Allocation, ClientStatus, Deployment, Evaluation, Kind};

/// From 1.11, once a system job's deployment has failed or been cancelled, later versions get none.
/// Nomad then replaces `max_parallel` allocations for each evaluation, and makes no further one.
pub fn is_stalled(view: &VersionView) -> bool {
    has_system_deployments(view.snapshot)
        && view.deployment.is_none_or(Deployment::has_succeeded)
        && view.auto_reverted_to().is_none()
        && !evaluation::is_busy(view)
        && outdated(view).next().is_some()
}

/// It stalled so long ago that Nomad has collected its evaluations, and with them any batch that failed.
pub fn is_long_stalled(view: &VersionView) -> bool {
    view.job.kind() == Kind::System && is_stalled(view) && evaluation::is_collected(view)
}

/// Whether the server is 1.11 or later, which a deploy token cannot ask it.
pub fn has_system_deployments(snapshot: &Snapshot) -> bool {
    !snapshot.deployments.is_empty() || snapshot.evaluations.iter().any(Evaluation::is_from_1_11)
}

/// A disconnected node is not eligible.
pub fn is_counted(allocation: &Allocation) -> bool {
    allocation.is_wanted() && !matches!(allocation.client_status, ClientStatus::Unknown | ClientStatus::Lost)
}

/// An older allocation for each place that has yet to get our version. One that fails before its turn
/// still stands for its node, until an evaluation has seen it failed and could have replaced it.
pub fn outdated<'a>(view: &VersionView<'a>) -> impl Iterator<Item = &'a Allocation> + use<'a> {
    let (target, snapshot) = (view.target, view.snapshot);
    let complete = snapshot.evaluations.iter().filter(|evaluation| evaluation.is_complete());
    let evaluated_until = complete.map(|one| one.snapshot_index.max(one.create_index)).max().unwrap_or(0);
    let place = |allocation: &'a Allocation| (&allocation.node_id, &allocation.group);
    let mut places: HashSet<_> =
        snapshot.allocations.iter().filter(|one| target.includes(one)).map(place).collect();
    let is_still_declared =
        |older: &Allocation| target.job.group(&older.group).is_some_and(|group| group.count > 0);
    let awaits_evaluation = move |older: &Allocation| {
        has_system_deployments(snapshot) && older.modify_index > evaluated_until && is_still_declared(older)
    };
    let older = snapshot.allocations.iter().filter(move |one| !target.includes(one) && is_counted(one));
    let (live, ended): (Vec<_>, Vec<_>) = older.partition(|one| one.is_live());
    places.extend(live.iter().map(|one| place(one)));
    live.into_iter()
        .chain(ended.into_iter().filter(move |one| awaits_evaluation(one) && places.insert(place(one))))
}
