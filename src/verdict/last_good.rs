//! Which version a rollback goes back to.

use anyhow::{Context, bail};

use super::unfinished::{self, Unfinished};
use super::version_health::{self, History, VersionHealth};
use crate::nomad::model::{Job, Moment};
use crate::nomad::{Version, versions};

const NONE_IS_GOOD: &str = "no earlier version is known to have been healthy";

/// The versions that were looked at, newest first.
#[derive(Debug, Default)]
pub struct Choice {
    pub passed_over: Vec<(u64, VersionHealth)>,
    pub chosen: Option<(u64, VersionHealth)>,
}

/// The version that undoes `ours`, which this run has made or joined. The error says why there is none.
pub fn for_rollback(ours: &Job, before: &History) -> anyhow::Result<u64> {
    let snapshot = &before.snapshot;
    let was_current = snapshot.job.as_ref().is_some_and(|job| job.job_modify_index == ours.job_modify_index);
    // A run that joins an unfinished rollout answers for it.
    let was_unfinished = match snapshot.deployment_of(ours) {
        Some(deployment) => !deployment.has_succeeded(),
        None => was_current && unfinished::rollout(ours, ours, snapshot).is_some(),
    };
    if was_current && !was_unfinished && !ours.kind().is_batch() {
        bail!("this run did not change the job");
    }
    before_version(ours, before, |health| *health == VersionHealth::Good)?.version()
}

/// What `for_rollback` would give for the version that is about to follow `current`.
pub fn for_next_version(current: &Job, history: &History) -> Option<u64> {
    let next = Job { version: current.version + 1, submit_time: Moment(0), ..current.clone() };
    before_version(&next, history, |health| *health == VersionHealth::Good).ok()?.version().ok()
}

/// As `for_rollback`, for a version that an earlier run made. What ran before it is gone, and for
/// some kinds of job nothing is left to show how that fared.
pub fn for_undo(ours: &Job, history: &History) -> anyhow::Result<Choice> {
    before_version(ours, history, |health| matches!(health, VersionHealth::Good | VersionHealth::Unrecorded))
}

fn before_version(
    ours: &Job,
    history: &History,
    will_do: fn(&VersionHealth) -> bool,
) -> anyhow::Result<Choice> {
    if ours.kind().is_batch() {
        bail!("reverting a batch job would run old work again");
    }
    let jobs = history.versions.iter().map(|version| &version.job);
    let earlier = jobs.filter(|job| job.create_index == ours.create_index && job.version < ours.version);
    match earlier.clone().next() {
        None if ours.version == 0 || history.versions.iter().all(|one| one.job.version < ours.version) => {
            bail!("this is the job's first deploy, and a rollback never stops a job")
        }
        Some(previous) if previous.stop => bail!("the job was stopped before v{}", ours.version),
        _ => {}
    }
    let healths = earlier
        .filter(|job| !job.stop)
        .map(|job| (job.version, version_health::of(job, history, ours.submit_time)));
    Ok(Choice::among(healths, will_do))
}

/// The last good version before the current release.
pub fn before_current_release(history: &History) -> Choice {
    let releases = versions::releases(&history.versions);
    let Some((current, earlier)) = releases.split_first() else { return Choice::default() };
    let others = earlier.iter().filter(|release| !release[0].is_same_release(current[0]));
    Choice::among(others.map(|release| of_release(release, history)), |health| *health == VersionHealth::Good)
}

/// The earlier version that the current release is a return to. A release that has failed before, and
/// is now failed or held again, is another try at it and no return.
pub fn returned_to(history: &History) -> Option<u64> {
    let releases = versions::releases(&history.versions);
    let (current, earlier) = releases.split_first()?;
    let (version, health) =
        of_release(earlier.iter().find(|release| release[0].is_same_release(current[0]))?, history);
    let rollout = unfinished::rollout(&current[0].job, &current.last()?.job, &history.snapshot);
    let is_another_try = matches!(health, VersionHealth::Failing(_) | VersionHealth::Unfinished(_))
        && matches!(rollout, Some(Unfinished::Failed | Unfinished::Held));
    (!is_another_try).then_some(version)
}

/// The newest of its versions that was seen to be good or failing decides: a scaling that the next
/// release cut short says nothing against it.
fn of_release(release: &[&Version], history: &History) -> (u64, VersionHealth) {
    let each =
        |version: &&Version| (version.job.version, version_health::of(&version.job, history, Moment(0)));
    let mut healths = release.iter().map(each);
    let decisive =
        healths.find(|(_, health)| matches!(health, VersionHealth::Good | VersionHealth::Failing(_)));
    decisive.unwrap_or_else(|| each(&release[0]))
}

impl Choice {
    fn among(
        healths: impl Iterator<Item = (u64, VersionHealth)>,
        will_do: fn(&VersionHealth) -> bool,
    ) -> Self {
        let mut choice = Self::default();
        for (version, health) in healths {
            if will_do(&health) {
                choice.chosen = Some((version, health));
                break;
            }
            choice.passed_over.push((version, health));
        }
        choice
    }

    pub fn version(&self) -> anyhow::Result<u64> {
        self.chosen.as_ref().map(|(version, _)| *version).context(NONE_IS_GOOD)
    }
}
