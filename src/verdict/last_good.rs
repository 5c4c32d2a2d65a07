//! Which version a rollback goes back to. `Stable` alone misleads both ways: a version that crashed
//! after its deployment keeps the flag, and one that had no deployment never gets it.

use std::time::Duration;

use super::{Now, Rules, Scene, Snapshot, Target};
use crate::nomad::model::{Allocation, Job};

/// `before` and `versions` (newest first) were read before `ours` was registered. The error says
/// why there is nothing to go back to.
pub fn choose(ours: &Job, before: &Snapshot, versions: &[Job]) -> Result<u64, String> {
    let mut earlier =
        versions.iter().filter(|job| job.create_index == ours.create_index && job.version < ours.version);
    match earlier.clone().next() {
        None => return Err("this is the job's first deploy, and a rollback never stops a job".into()),
        Some(previous) if previous.stop => return Err("the job was stopped before this run".into()),
        Some(_) => {}
    }
    let now = Now { moment: before.latest_moment().max(ours.submit_time), watched: Duration::ZERO };
    let good = earlier.find(|job| !job.stop && was_good(job, before, now));
    good.map(|job| job.version).ok_or_else(|| "no earlier version is known to have been healthy".into())
}

fn was_good(job: &Job, before: &Snapshot, now: Now) -> bool {
    let target = Target { job: job.clone(), evaluation_index: 0, arrival_index: 0 };
    let rules = Rules { placement_timeout: Duration::ZERO, max_failures: None };
    let scene = Scene::new(&target, &rules, before, now);
    let (mut served, mut is_whole) = (0, true);
    for group in &job.groups {
        let vitals = scene.vitals(group);
        for last in scene.slots(group).iter().filter_map(|slot| slot.last()) {
            let is_crashing = last.restarts() > 0 && !vitals.is_healthy(last);
            let is_ailing = last.is_live() && (is_crashing || vitals.checks_are_green(last) == Some(false));
            if is_ailing || last.has_failed() || vitals.nomads_word(last) == Some(false) {
                return false;
            }
        }
        // Once it has been replaced, a version shows that it was well only if it had no checks to fail.
        let is_unchecked = !group.has_native_checks() && group.checks(false).next().is_none();
        let served_its_time = |a: &Allocation| {
            let lasted = a.modify_time.since(a.create_time) >= vitals.policy.min_healthy_time.duration();
            is_unchecked
                && !a.is_wanted()
                && lasted
                && a.restarts() == 0
                && a.tasks().any(|(_, state)| state.exit_code().is_some())
                && !a.has_failed()
        };
        let up = scene
            .ours(group)
            .iter()
            .filter(|a| served_its_time(a) || (vitals.is_up(a) && vitals.checks_are_green(a) == Some(true)));
        let up = up.count();
        served += up;
        is_whole &= scene.runs_on_every_node() || up >= group.count;
    }
    match scene.deployment {
        Some(deployment) => deployment.has_succeeded(),
        None => job.stable || (is_whole && served > 0),
    }
}
