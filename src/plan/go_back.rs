//! Where going back takes a job: to its last good release, or to a version that was named.

use super::checks;
use super::context::Context;
use super::job::{Decision, Revert, Write};
use crate::nomad::model::{Job, Moment};
use crate::nomad::{Version, versions};
use crate::record::Entry;
use crate::result::{Code, Failure, Finding, NextStep, Outcome, Recorder};
use crate::verdict::Target;
use crate::verdict::last_good::{self, Choice, Undone};
use crate::verdict::unfinished::{self, Unfinished};
use crate::verdict::version_health::{self, History, VersionHealth};
use crate::{diagnose, words};

/// The way back for `--rollback`, or why there is none.
pub fn destination(undone: Undone, history: &History) -> Result<u64, String> {
    last_good::choose(undone, history).and_then(|choice| choice.version()).map_err(|why| why.to_string())
}

/// As `destination`, for a version that was there before the run. Its entry tells where its release began.
pub fn from_release(joined: &Job, entry: Option<&Entry>, history: &History) -> Result<u64, String> {
    let versions = history.versions.iter().skip_while(|one| one.job.version > joined.version);
    let Some(own) = versions.clone().next() else { return destination(Undone::Version(joined), history) };
    let made = entry.and_then(|entry| entry.modify_index);
    let first =
        versions.clone().find(|one| Some(one.job.job_modify_index) == made && one.is_same_release(own));
    destination(Undone::Version(&first.unwrap_or(own).job), history)
}

/// Judges the version, and changes nothing.
pub fn judge(job: &Job, history: &History) -> Decision {
    let target = Target::new(job.clone(), history.snapshot.latest_index());
    Decision::new(Write::None(Box::new(target)), format!("judge v{}, and change nothing", job.version))
}

/// For the `rollback` command.
pub fn decide(
    to: Option<u64>,
    context @ Context { id, recorder, .. }: &Context,
) -> Result<Decision, Failure> {
    let history = context.history()?;
    let current = context.current(&history)?;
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
            let choice = last_good::choose(Undone::Release, &history).unwrap_or_default();
            chosen(&choice, &history, recorder)?
        }
    };
    // Going back within a release undoes the version after the one named, whatever that changed.
    let from = history.versions.iter().rfind(|one| one.job.version > source.job.version).unwrap_or(current);
    let from = if source.job.version < first.job.version { first } else { from };
    revert(&from.job, current, source, context)
}

pub fn revert(
    from: &Job,
    current: &Version,
    source: &Version,
    Context { options, recorder, .. }: &Context,
) -> Result<Decision, Failure> {
    checks::require(&source.job, None, &options.limits)?;
    if let Some(warning) = diagnose::image_not_restored(source, current) {
        recorder.found(warning);
    }
    let latest = &current.job;
    let to = source.job.version;
    let write = Write::Revert(Box::new(Revert { from: from.clone(), latest: latest.clone(), to }));
    Ok(Decision::new(write, format!("go back from v{} to v{to}{}", latest.version, with_images(source))))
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
    if images.is_empty() {
        String::new()
    } else {
        format!(", with {}", words::some_of(images.iter().map(|one| words::short_image(one)), 5))
    }
}

/// Held canaries could be a rollback that was interrupted, or the very release that the user is fleeing.
/// Judging them would be a pass that has taken nothing back.
fn judge_instead(
    message: String,
    first: &Job,
    history: &History,
    recorder: &Recorder,
) -> Result<Decision, Failure> {
    let current = history.versions.first().map_or(first, |version| &version.job);
    let further = format!("`--to VERSION` goes elsewhere; {}", kept(history));
    if unfinished::rollout(current, first, &history.snapshot) == Some(Unfinished::Held) {
        let hint = format!("`{}` finishes it, and {further}", NextStep::Promote(current.into()));
        let message = format!("{message}, but its rollout is held at its canaries");
        return Err(Failure::new(Outcome::Invalid, Code::NowhereToGo, message).hint(hint));
    }
    recorder.found(Finding::notice(Code::AlreadyRolledBack, message).hint(further));
    Ok(judge(current, history))
}

fn nowhere(message: String, history: &History) -> Failure {
    Failure::new(Outcome::Invalid, Code::NowhereToGo, message)
        .hint(format!("`--to VERSION` names a version; {}", kept(history)))
}

fn kept(history: &History) -> String {
    let started = versions::releases(&history.versions).concat();
    format!("Nomad keeps {}", words::some_of(started.iter().map(|one| format!("v{}", one.job.version)), 10))
}
