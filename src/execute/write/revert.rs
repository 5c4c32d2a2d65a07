//! `Change::Revert`: registers an earlier version again, unless someone else has deployed since.

use std::cell::Cell;

use serde_json::Value;

use crate::cluster::Cluster;
use crate::result::Failure;
use super::pin::{self, Pinned};
use crate::result::Recorder;
use super::{changes, copy};
use crate::diagnose;
use crate::nomad::model::Job;
use crate::nomad::{self, Version};
use crate::result::{Fact, Limits, VersionOrigin, Write};

/// `from` is the version that the undone release began with, and `latest` the last that is known to be of it.
pub fn revert(
    from: &Job,
    latest: &Job,
    to: u64,
    cluster: &Cluster,
    limits: &Limits,
    recorder: &Recorder,
) -> Result<JudgedVersion, Failure> {
    let nomad = &cluster.nomad;
    let warning = Cell::new(None);
    let (reply, replaced) = copy::while_still(latest, nomad, |current, versions| {
        let source = versions.iter().find(|version| version.job.version == to);
        let source = source.ok_or_else(|| Failure::not_found(format!("Nomad no longer keeps v{to}")))?;
        warning.set(diagnose::image_not_restored(source, current));
        // Nomad's own revert cannot keep a count.
        let Some(job) = with_scaled_counts(source, from, versions) else {
            return Ok(recorder.write(Write::Revert, || nomad.revert(&current.job, to)));
        };
        let submission = nomad.submission(source, versions)?;
        Ok(recorder.write(Write::Revert, || copy::register(&job, submission, &current.job, nomad)))
    })?;
    recorder.tell(Fact::Reverted { as_version: replaced.version + 1 });
    // The `rollback` command has said so already, when it chose the version.
    if let Some(warning) = warning.take().filter(|one| !recorder.record().summary.findings.contains(one)) {
        recorder.found(warning);
    }
    let pinned =
        pin::registered(cluster, &from.id, &reply, limits)?.announce(VersionOrigin::Reverted, recorder);
    changes::tell(&pinned.target.job, replaced.version, nomad, recorder);
    Ok(pinned)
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
