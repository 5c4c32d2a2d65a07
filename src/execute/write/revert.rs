//! Registering an earlier version again, unless someone else has deployed since.

use std::cell::Cell;

use serde_json::Value;

use super::copy;
use crate::diagnose;
use crate::execute::context::Context;
use crate::execute::old_version;
use crate::nomad::model::{Group, Job};
use crate::nomad::{self, Version, rerun};
use crate::plan::Revert;
use crate::result::{Fact, Failure, VersionOrigin, WriteKind};
use crate::watch::{JudgedVersion, judged};

pub fn revert(
    &Revert { ref from, ref latest, to }: &Revert,
    context: &Context,
) -> Result<JudgedVersion, Failure> {
    let Context { cluster, recorder, .. } = context;
    let nomad = &cluster.nomad;
    context.require_time("its turn came")?;
    context.keeper.open(Some(latest), None, context);
    let warning = Cell::new(None);
    let (reply, replaced) = copy::while_still(latest, nomad, |current, versions| {
        let source = versions.iter().find(|version| version.job.version == to);
        let source = source.ok_or_else(|| Failure::not_found(format!("Nomad no longer keeps v{to}")))?;
        warning.set(diagnose::image_not_restored(source, current));
        let mut job = source.specification();
        let is_scaled = keep_scaled_counts(&mut job, source, from, versions);
        // Nomad's own revert can keep neither.
        if !keep_rerun_keys(&mut job, source, current) && !is_scaled {
            return Ok(context.write(WriteKind::Revert, |permit| nomad.revert(permit, &current.job, to)));
        }
        let submission = if is_scaled { None } else { nomad.submission(&source.job)? };
        Ok(copy::register(WriteKind::Revert, &job, submission, &current.job, context))
    })?;
    recorder.tell(Fact::Reverted { as_version: replaced.version + 1 });
    // The `rollback` command has said so already, when it chose the version.
    if let Some(warning) = warning.take().filter(|one| !recorder.summary().findings.contains(one)) {
        recorder.found(warning);
    }
    let judged = judged::registered(cluster, &from.id, &reply, context.job.limits.checks)?
        .announce(VersionOrigin::Reverted, recorder);
    context.keeper.made(&judged.target.job, context);
    old_version::tell(&judged.target.job, replaced.version, nomad, recorder);
    Ok(judged)
}

/// A group that is the same in both keeps the key of a restart since, or it would be replaced for nothing.
/// Going back within a release undoes that restart. Returns whether the job has changed.
fn keep_rerun_keys(job: &mut Value, source: &Version, current: &Version) -> bool {
    let (then, now) = (rerun::keys(&source.whole), rerun::keys(&current.whole));
    let key_of =
        |group: &str| if source.has_same_group_as(current, group) { &now } else { &then }.get(group).copied();
    let differs = |group: &Group| key_of(&group.name) != then.get(group.name.as_str()).copied();
    if source.is_same_release(current) || !source.job.groups.iter().any(differs) {
        return false;
    }
    *job = rerun::without_keys(job.take());
    rerun::set_on_groups(job, key_of);
    true
}

/// Gives the old job the last count that each group has been scaled to since, and returns whether that makes a
/// difference. A count that `from` itself set is a part of what is undone.
fn keep_scaled_counts(job: &mut Value, source: &Version, from: &Job, versions: &[Version]) -> bool {
    let is_scaling = |pair: &&[Version]| {
        pair[1].job.version >= source.job.version
            && pair[0].job.version != from.version
            && pair[0].is_same_release(&pair[1])
    };
    let mut differs = false;
    for group in job["TaskGroups"].as_array_mut().into_iter().flatten() {
        let count_in = |version: &Version| Some(version.job.group(group["Name"].as_str()?)?.count as u64);
        let last =
            versions.windows(2).filter(is_scaling).find(|pair| count_in(&pair[0]) != count_in(&pair[1]));
        let Some(scaled) = last.and_then(|pair| count_in(&pair[0])) else { continue };
        let count = nomad::within_scaling_limits(group, scaled);
        differs |= group["Count"] != count;
        group["Count"] = count.into();
    }
    differs
}
