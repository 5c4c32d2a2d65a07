//! Whether a plan finds room for a job.

use crate::nomad::model::{Job, Plan, Updates};

/// The groups that would not fit.
pub fn misfits<'a>(plan: &Plan, job: &'a Job) -> Vec<&'a str> {
    let groups = job.groups.iter().map(|group| group.name.as_str());
    if !job.kind().runs_on_every_node() {
        return groups.filter(|group| plan.shortages.contains_key(*group)).collect();
    }
    // A shortage from constraints means that every node still to be served was ruled out, so only
    // what is already there would run. The other counts are not to be trusted then.
    let would_run = |group: &str| {
        plan.annotations.updates.get(group).is_some_and(|updates| {
            let Updates { ignore, in_place_update, place, destructive_update, canary, .. } = *updates;
            let is_any = |counts: &[usize]| counts.iter().any(|&count| count > 0);
            is_any(&[ignore, in_place_update])
                || (!plan.shortages.contains_key(group) && is_any(&[place, destructive_update, canary]))
        })
    };
    let runs_nowhere = !groups.clone().any(would_run);
    let is_short = |group: &str| {
        plan.shortages
            .get(group)
            .is_some_and(|one| one.is_exhaustion() || (one.is_lack() && !would_run(group)))
    };
    groups.filter(|group| runs_nowhere || is_short(group)).collect()
}
