//! `Change::Revert`: registers an earlier version again, unless someone else has deployed since.

use serde_json::Value;

use super::cluster::Cluster;
use super::failure::Failure;
use super::pin::{self, Pinned};
use super::recorder::Recorder;
use crate::http::ErrorKind;
use crate::model::{Arrival, Fact, Limits, Write};
use crate::nomad::model::Job;
use crate::nomad::versions::{self, Version};
use crate::nomad::{self, Nomad, RegisterRequest, Registered};

/// An autoscaler can get in between our read and our write.
const MAX_ATTEMPTS: usize = 3;

/// `from` is the version that the undone release began with, and `latest` the last that is known to be of it.
pub fn revert(
    from: &Job,
    latest: &Job,
    to: u64,
    cluster: &Cluster,
    limits: &Limits,
    recorder: &Recorder,
) -> Result<Pinned, Failure> {
    let nomad = &cluster.nomad;
    let mut attempts = 0;
    loop {
        attempts += 1;
        let versions = nomad.versions(&from.id)?;
        let current = match (versions::latest_of_same_release(&versions, latest), versions.first()) {
            (Some(current), _) => &current.job,
            (None, None) => return Err(Failure::superseded("the job was purged")),
            (None, Some(other)) => {
                return Err(Failure::superseded(format!(
                    "someone else has registered v{} since",
                    other.job.version
                )));
            }
        };
        let source = versions.iter().find(|version| version.job.version == to);
        let source = source.ok_or_else(|| Failure::not_found(format!("Nomad no longer keeps v{to}")))?;
        let reply = recorder.write(Write::Revert, || match with_scaled_counts(source, from, current) {
            Some(job) => register_copy(&job, to, current, nomad),
            None => nomad.revert(current, to),
        });
        if reply.as_ref().is_ok_and(|reply| !reply.overtaken) {
            recorder.tell(Fact::Reverted { as_version: current.version + 1 });
        }
        let has_lost_race = match &reply {
            Ok(reply) => reply.overtaken,
            Err(error) => error.kind == ErrorKind::Rejected && nomad::error::is_version_conflict(error),
        };
        if !has_lost_race || attempts == MAX_ATTEMPTS {
            return Ok(
                pin::registered(cluster, &from.id, &reply?, limits)?.announce(Arrival::Reverted, recorder)
            );
        }
    }
}

/// The old job with each count that has been scaled since `from`. `None` if that makes no difference.
fn with_scaled_counts(source: &Version, from: &Job, current: &Job) -> Option<Value> {
    let mut job = source.specification();
    let mut differs = false;
    for group in job["TaskGroups"].as_array_mut()? {
        let count_in = |job: &Job| Some(job.group(group["Name"].as_str()?)?.count as u64);
        let Some(scaled) = count_in(current).filter(|count| Some(*count) != count_in(from)) else { continue };
        let count = nomad::within_scaling_limits(group, scaled);
        differs |= group["Count"] != count;
        group["Count"] = count.into();
    }
    differs.then_some(job)
}

/// Nomad's own revert cannot keep a count.
fn register_copy(job: &Value, source: u64, current: &Job, nomad: &Nomad) -> crate::http::Result<Registered> {
    nomad.register(&RegisterRequest {
        job,
        submission: nomad.submission(&current.id, source),
        check_index: Some(current.job_modify_index),
        eval_priority: None,
        policy_override: false,
        preserve_counts: false,
        previous_index: current.job_modify_index,
    })
}
