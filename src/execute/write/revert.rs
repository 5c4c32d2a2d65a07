//! Registering an earlier version again, unless someone else has deployed since.

use std::cell::Cell;

use serde_json::Value;

use super::copy;
use crate::diagnose;
use crate::execute::context::Context;
use crate::execute::old_version;
use crate::nomad::model::Job;
use crate::nomad::{self, Version};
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
    let warning = Cell::new(None);
    let (reply, replaced) = copy::while_still(latest, nomad, |current, versions| {
        let source = versions.iter().find(|version| version.job.version == to);
        let source = source.ok_or_else(|| Failure::not_found(format!("Nomad no longer keeps v{to}")))?;
        warning.set(diagnose::image_not_restored(source, current));
        // Nomad's own revert cannot keep a count.
        let Some(job) = with_scaled_counts(source, from, versions) else {
            return Ok(context.write(WriteKind::Revert, |permit| nomad.revert(permit, &current.job, to)));
        };
        let submission = nomad.submission(source, versions)?;
        Ok(copy::register(WriteKind::Revert, &job, submission, &current.job, context))
    })?;
    recorder.tell(Fact::Reverted { as_version: replaced.version + 1 });
    // The `rollback` command has said so already, when it chose the version.
    if let Some(warning) = warning.take().filter(|one| !recorder.summary().findings.contains(one)) {
        recorder.found(warning);
    }
    let judged = judged::registered(cluster, &from.id, &reply, context.job.limits.checks)?
        .announce(VersionOrigin::Reverted, recorder);
    old_version::tell(&judged.target.job, replaced.version, nomad, recorder);
    Ok(judged)
}

/// The old job with the last count that each group has been scaled to since. `None` if that makes no
/// difference. A count that `from` itself set is a part of what is undone.
fn with_scaled_counts(source: &Version, from: &Job, versions: &[Version]) -> Option<Value> {
    let is_scaling = |pair: &&[Version]| {
        pair[1].job.version >= source.job.version
            && pair[0].job.version != from.version
            && pair[0].is_same_release(&pair[1])
    };
    let mut job = source.specification();
    let mut differs = false;
    for group in job["TaskGroups"].as_array_mut()? {
        let count_in = |version: &Version| Some(version.job.group(group["Name"].as_str()?)?.count as u64);
        let last =
            versions.windows(2).filter(is_scaling).find(|pair| count_in(&pair[0]) != count_in(&pair[1]));
        let Some(scaled) = last.and_then(|pair| count_in(&pair[0])) else { continue };
        let count = nomad::within_scaling_limits(group, scaled);
        differs |= group["Count"] != count;
        group["Count"] = count.into();
    }
    differs.then_some(job)
}
