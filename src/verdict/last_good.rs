//! Which version a rollback goes back to. `Stable` alone misleads both ways: a version that crashed
//! after its deployment keeps the flag, and one that had no deployment never gets it.

use std::time::Duration;

use anyhow::{Context, bail};

use super::{Now, Reading, Rules, Snapshot, Target, VersionView};
use crate::model::CheckPolicy;
use crate::nomad::model::{Allocation, Job};

/// A job as it was before this run touched it.
pub struct History {
    pub snapshot: Snapshot,
    /// Newest first.
    pub versions: Vec<Job>,
}

/// The version that undoes `ours`. The error says why there is none.
pub fn for_rollback(ours: &Job, before: &History) -> anyhow::Result<u64> {
    let History { snapshot, versions } = before;
    if !ours.kind().is_long_lived() {
        bail!("reverting a batch job would run old work again");
    }
    let was_current = snapshot.job.as_ref().is_some_and(|job| job.job_modify_index == ours.job_modify_index);
    // A run that joins an unfinished rollout answers for it.
    let was_unfinished = snapshot.deployment_of(ours).is_some_and(|deployment| !deployment.has_succeeded());
    if was_current && !was_unfinished {
        bail!("this run did not change the job");
    }
    let mut earlier =
        versions.iter().filter(|job| job.create_index == ours.create_index && job.version < ours.version);
    match earlier.clone().next() {
        None => bail!("this is the job's first deploy, and a rollback never stops a job"),
        Some(previous) if previous.stop => bail!("the job was stopped before this run"),
        Some(_) => {}
    }
    let now = Now { moment: snapshot.latest_moment().max(ours.submit_time), watched: Duration::ZERO };
    let good = earlier.find(|job| !job.stop && was_good(job, snapshot, now));
    good.map(|job| job.version).context("no earlier version is known to have been healthy")
}

fn was_good(job: &Job, before: &Snapshot, now: Now) -> bool {
    let target = Target::new(job.clone(), 0);
    let limits =
        Rules { placement_timeout: Duration::ZERO, max_failures: None, checks: CheckPolicy::default() };
    let view = VersionView::new(&target, &limits, before, now);
    let mut served = 0;
    let mut is_whole = true;
    for group in &job.groups {
        let rules = view.health_rules(group);
        for last in view.last_attempts(group) {
            let is_crashing = last.restarts() > 0 && !rules.is_healthy(last);
            let is_unwell = last.is_live() && (is_crashing || rules.checks_object(last));
            if is_unwell || last.has_failed() || rules.deployment_health(last) == Some(false) {
                return false;
            }
        }
        // Once it has been replaced, a version shows that it was well only if it had no checks to fail.
        let is_unchecked = !group.has_native_checks() && !group.has_consul_checks();
        let ran_until_replaced = |a: &Allocation| {
            let lasted = a.modify_time.since(a.create_time) >= rules.policy.min_healthy_time.duration();
            is_unchecked
                && !a.is_wanted()
                && lasted
                && a.restarts() == 0
                && a.tasks().any(|(_, state)| state.exit_code().is_some())
                && !a.has_failed()
        };
        let up = view.ours(group).iter().filter(|a| {
            ran_until_replaced(a) || (rules.is_up(a) && matches!(rules.native_checks(a), Reading::Passing))
        });
        let up = up.count();
        served += up;
        is_whole &= view.runs_on_every_node() || up >= group.count;
    }
    match view.deployment {
        Some(deployment) => deployment.has_succeeded(),
        None => job.stable || (is_whole && served > 0),
    }
}
