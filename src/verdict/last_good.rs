//! Which version a rollback goes back to.

use anyhow::{Context, bail, ensure};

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

/// What is to be taken back.
#[derive(Clone, Copy)]
pub enum Undone<'a> {
    /// The version that this job is about to become.
    Next(&'a Job),
    Version(&'a Job),
    /// The current version, with every scaling and restart of it.
    Release,
}

/// The newest release before `undone` that is known to be good. The error says why going back would be wrong.
pub fn choose(undone: Undone, history: &History) -> anyhow::Result<Choice> {
    let mut earlier = history.versions.as_slice();
    let mut replaced_at = Moment(0);
    if let Undone::Next(job) | Undone::Version(job) = undone {
        ensure!(!job.kind().is_batch(), "reverting a batch job would run old work again");
        if let Undone::Version(ours) = undone {
            earlier = &earlier[earlier.partition_point(|one| one.job.version >= ours.version)..];
            replaced_at = ours.submit_time;
        }
        match earlier.first() {
            None if job.version == 0 || history.versions.is_empty() => {
                bail!("this is the job's first deploy, and a rollback never stops a job")
            }
            Some(Version { job, .. }) if job.stop => bail!("the job was stopped before v{}", job.version + 1),
            _ => {}
        }
    }
    let mut releases = versions::releases(earlier);
    if let (Undone::Release, Some(current)) = (undone, releases.first().map(|release| release[0])) {
        releases.retain(|release| !release[0].is_same_release(current));
    }
    let mut choice = Choice::default();
    for (version, health) in releases.iter().map(|release| of_release(release, history, replaced_at)) {
        // What ran before a version that is out already is gone, and some kinds of job leave no record of it.
        let is_excused = health == VersionHealth::Unrecorded && matches!(undone, Undone::Version(_));
        if health == VersionHealth::Good || is_excused {
            choice.chosen = Some((version, health));
            break;
        }
        choice.passed_over.push((version, health));
    }
    Ok(choice)
}

/// The earlier version that the current release is a return to. A release that has failed before, and
/// is now failed or held again, is another try at it and no return.
pub fn returned_to(history: &History) -> Option<u64> {
    let releases = versions::releases(&history.versions);
    let (current, earlier) = releases.split_first()?;
    let (version, health) = of_release(
        earlier.iter().find(|release| release[0].is_same_release(current[0]))?,
        history,
        Moment(0),
    );
    let rollout = unfinished::rollout(&current[0].job, &current.last()?.job, &history.snapshot);
    let is_another_try = matches!(health, VersionHealth::Failing(_) | VersionHealth::Unfinished(_))
        && matches!(rollout, Some(Unfinished::Failed | Unfinished::Held));
    (!is_another_try && health != VersionHealth::Failed).then_some(version)
}

/// The newest of its versions that was seen to be good or failing decides: a scaling that the next
/// release cut short says nothing against it.
fn of_release(release: &[&Version], history: &History, replaced_at: Moment) -> (u64, VersionHealth) {
    let each =
        |version: &&Version| (version.job.version, version_health::of(&version.job, history, replaced_at));
    let mut healths = release.iter().map(each);
    let decisive = healths.find(|(_, health)| {
        matches!(health, VersionHealth::Good | VersionHealth::Failing(_) | VersionHealth::Failed)
    });
    // One that held or lifted its canaries is followed by a copy that has them as the jobspec does.
    let is_copied = |number| history.version(number).is_some_and(|version| version.is_copy_of(release[0]));
    match decisive {
        Some((number, VersionHealth::Good)) if is_copied(number) => {
            (release[0].job.version, VersionHealth::Good)
        }
        decisive => decisive.unwrap_or_else(|| each(&release[0])),
    }
}

impl Choice {
    pub fn version(&self) -> anyhow::Result<u64> {
        self.chosen.as_ref().map(|(version, _)| *version).context(NONE_IS_GOOD)
    }
}
