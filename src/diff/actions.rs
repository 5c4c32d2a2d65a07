//! What the scheduler would do to each group's allocations.

use crate::nomad::model::{Plan, Updates};

/// `web: 1 to create, 2 to replace`, for each group.
pub fn describe_actions(plan: &Plan) -> Vec<String> {
    let describe = |(group, updates): (&String, &Updates)| {
        let mut tasks =
            plan.diff.groups.iter().filter(|diff| diff.name == *group).flat_map(|diff| &diff.tasks);
        let forces_replacement =
            tasks.any(|task| task.annotations.iter().any(|note| note.contains("create/destroy")));
        Some(format!("{group}: {}", actions(updates, forces_replacement)?))
    };
    plan.annotations.updates.iter().filter_map(describe).collect()
}

/// Nomad counts only a rollout's first step, and calls the allocations whose turn comes later "ignored".
fn actions(updates: &Updates, forces_replacement: bool) -> Option<String> {
    let is_rolling = forces_replacement || updates.destructive_update > 0 || updates.canary > 0;
    let (later, untouched) = if is_rolling { (updates.ignore, 0) } else { (0, updates.ignore) };
    let counts = [
        (updates.place, "to create"),
        (updates.canary, "to create as canaries"),
        (updates.destructive_update.saturating_add(later), "to replace"),
        (updates.in_place_update, "to update in place"),
        (updates.migrate, "to move"),
        (updates.stop, "to stop"),
        (updates.preemptions, "of other jobs to preempt"),
        (untouched, "unchanged"),
    ];
    let parts: Vec<String> =
        counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}
