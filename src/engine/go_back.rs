//! Where the `rollback` command takes a job: to its last good release, or to a version that was named.

use super::cluster::Cluster;
use super::failure::Failure;
use super::intent::Intent;
use super::recorder::Recorder;
use super::{history, required_checks};
use crate::nomad::model::{Job, Moment};
use crate::nomad::{Version, versions};
use crate::result::{Change, Code, Finding, Limits, NextStep, Outcome};
use crate::verdict::last_good::{self, Choice};
use crate::verdict::unfinished::{self, Unfinished};
use crate::verdict::version_health::{self, History, VersionHealth};
use crate::{diagnose, words};

pub fn decide(
    id: &str,
    to: Option<u64>,
    limits: &Limits,
    cluster: &Cluster,
    recorder: &Recorder,
) -> Result<Intent, Failure> {
    let history = history::read(cluster, id)?;
    let current = history::current(&history, id, cluster)?;
    if current.job.kind().is_batch() {
        let message =
            format!("{id} is a {} job, and reverting it would run old work again", current.job.scheduler);
        return Err(Failure::usage(message));
    }
    let is_of_release = |version: &&Version| version.job.stop || version.is_same_release(current);
    let first = history.versions.iter().take_while(is_of_release).last().unwrap_or(current);
    let source = match to {
        Some(to) => {
            let source = named(to, &history, recorder)?;
            if source.is_copy_of(current)
                || (source.job.version < first.job.version
                    && source.is_same_release(current)
                    && !current.job.stop)
            {
                let message = format!("v{} is what v{to} was, so nothing is changed", current.job.version);
                return judge_instead(message, &first.job, &history, recorder);
            }
            source
        }
        None if current.job.stop => {
            let message = format!("{id} is stopped, and a rollback does not start a job unless told to");
            return Err(nowhere(message, &history));
        }
        None => {
            if let Some(earlier) = last_good::returned_to(&history) {
                let message = format!(
                    "v{} is already a return to v{earlier}, so nothing is changed",
                    current.job.version
                );
                return judge_instead(message, &first.job, &history, recorder);
            }
            chosen(&last_good::before_current_release(&history), &history, recorder)?
        }
    };
    // Going back within a release undoes the version after the one named, whatever that changed.
    let from = history.versions.iter().rfind(|one| one.job.version > source.job.version).unwrap_or(current);
    let from = if source.job.version < first.job.version { first } else { from };
    revert(&from.job, current, source, limits, recorder)
}

pub fn revert(
    from: &Job,
    current: &Version,
    source: &Version,
    limits: &Limits,
    recorder: &Recorder,
) -> Result<Intent, Failure> {
    required_checks::verify(&source.job, None, limits)?;
    if let Some(warning) = diagnose::image_not_restored(source, current) {
        recorder.found(warning);
    }
    let latest = &current.job;
    let to = source.job.version;
    let change = Change::Revert { from: Box::new(from.clone()), latest: Box::new(latest.clone()), to };
    Ok(Intent::Change(change, format!("go back from v{} to v{to}{}", latest.version, with_images(source))))
}

/// Says which versions were passed over and why, and which was chosen.
pub fn chosen<'a>(
    choice: &Choice,
    history: &'a History,
    recorder: &Recorder,
) -> Result<&'a Version, Failure> {
    for (version, health) in &choice.passed_over {
        let message = format!("passing over v{version}, which {}", health.words());
        recorder.found(Finding::notice(Code::VersionPassedOver, message));
    }
    let found = choice.chosen.as_ref().and_then(|(number, health)| Some((history.version(*number)?, health)));
    let Some((source, health)) = found else {
        let message = if choice.passed_over.is_empty() {
            "Nomad keeps no earlier release of this job"
        } else {
            "no earlier version is known to have been healthy"
        };
        return Err(nowhere(message.into(), history));
    };
    announce(source, health, recorder);
    Ok(source)
}

fn named<'a>(to: u64, history: &'a History, recorder: &Recorder) -> Result<&'a Version, Failure> {
    let source = history.version(to).ok_or_else(|| nowhere(format!("Nomad keeps no v{to}"), history))?;
    if source.job.stop {
        return Err(nowhere(format!("v{to} is a stop, and a rollback never stops a job"), history));
    }
    announce(source, &version_health::of(&source.job, history, Moment(0)), recorder);
    Ok(source)
}

fn announce(source: &Version, health: &VersionHealth, recorder: &Recorder) {
    let version = source.job.version;
    recorder.found(Finding::notice(Code::VersionChosen, format!("chose v{version}{}", with_images(source))));
    if *health != VersionHealth::Good {
        let message = format!("v{version} is not known to be good: it {}", health.words());
        recorder.found(Finding::warning(Code::NotKnownGood, message));
    }
}

fn with_images(version: &Version) -> String {
    let images = version.images();
    if images.is_empty() { String::new() } else { format!(", with {}", words::some_of(images, 5)) }
}

/// Held canaries could be a rollback that was interrupted, or the very release that the user is fleeing.
/// Judging them would be a pass that has taken nothing back.
fn judge_instead(
    message: String,
    first: &Job,
    history: &History,
    recorder: &Recorder,
) -> Result<Intent, Failure> {
    let current = history.versions.first().map_or(first, |version| &version.job);
    let further = format!("`--to VERSION` goes elsewhere; {}", kept(history));
    if unfinished::rollout(current, first, &history.snapshot) == Some(Unfinished::Held) {
        let hint = format!("`{}` finishes it, and {further}", NextStep::Promote(current.into()));
        let message = format!("{message}, but its rollout is held at its canaries");
        return Err(Failure::new(Outcome::Invalid, Code::NowhereToGo, message).hint(hint));
    }
    recorder.found(Finding::notice(Code::AlreadyRolledBack, message).hint(further));
    Ok(Intent::judge(current.version))
}

pub fn nowhere(message: String, history: &History) -> Failure {
    Failure::new(Outcome::Invalid, Code::NowhereToGo, message)
        .hint(format!("`--to VERSION` names a version; {}", kept(history)))
}

fn kept(history: &History) -> String {
    let started = versions::releases(&history.versions).concat();
    format!("Nomad keeps {}", words::some_of(started.iter().map(|one| format!("v{}", one.job.version)), 10))
}
