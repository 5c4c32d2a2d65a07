//! `Change::Restart`: a rollout of the job as Nomad has it, with a new rerun key and nothing else.

use crate::cluster::Cluster;
use crate::result::Failure;
use super::intent::Intent;
use super::pin::{self, Pinned};
use crate::result::Recorder;
use super::{copy, history, required_checks};
use crate::nomad::model::Job;
use crate::nomad::version;
use crate::result::{Change, Code, Fact, Limits, NextStep, Outcome, Status, Step, VersionOrigin};
use crate::verdict::unfinished::{self, Unfinished};
use crate::words;

pub fn decide(id: &str, limits: &Limits, cluster: &Cluster) -> Result<Intent, Failure> {
    let history = history::read(cluster, id)?;
    let job = &history::current(&history, id, cluster)?.job;
    if !job.kind().is_long_lived() {
        let message =
            format!("{id} is a {} job, and only service and system jobs can be restarted", job.type_name());
        return Err(Failure::usage(message).hint("`deploy --rerun` runs a batch job again"));
    }
    if job.stop {
        return Err(Failure::usage(format!("{id} is stopped")).hint("`deploy` starts it"));
    }
    if let Some(state) = unfinished::unapproved(&history) {
        let message = format!(
            "the rollout of v{} {}, and a restart would ship that release",
            job.version,
            state.words()
        );
        let forward = match state {
            Unfinished::Failed => "deploy a release that works".to_owned(),
            Unfinished::Held | Unfinished::UnderWay => {
                format!("finish it with `{}`", NextStep::Promote(job.into()))
            }
        };
        return Err(Failure::new(Outcome::Invalid, Code::NotApproved, message)
            .hint(format!("first go back with `{}`, or {forward}", NextStep::Rollback(job.into(), None))));
    }
    required_checks::verify(job, None, limits)?;
    let live = history.snapshot.allocations.iter().filter(|allocation| allocation.is_live()).count();
    let what = format!("restart v{}, which has {}", job.version, words::count(live, "allocation"));
    Ok(Intent::Change(Change::Restart(Box::new(job.clone())), what))
}

pub fn restart(
    read: &Job,
    cluster: &Cluster,
    limits: &Limits,
    recorder: &Recorder,
) -> Result<JudgedVersion, Failure> {
    let nomad = &cluster.nomad;
    // One key for every attempt, so that an attempt that landed can be told from someone else's.
    let key = version::new_rerun_key();
    let (reply, replaced) =
        copy::of_current(read, |job| version::set_rerun_key(job, key.clone()), nomad, recorder)?;
    let pinned = pin::registered(cluster, &read.id, &reply, limits)?;
    let what = format!("v{} is a copy of v{}", pinned.target.job.version, replaced.version);
    recorder.check(Step::Register.is(Status::Passed(what)));
    recorder.tell(Fact::Replaced { previous_version: replaced.version, changes: Vec::new() });
    Ok(pinned.announce(VersionOrigin::Restarted, recorder))
}
