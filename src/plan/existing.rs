//! Deciding for the commands that name a job as Nomad has it.

use super::job::{Decision, Write};
use super::request::{Limits, OnFailure, RunOptions, Stop};
use super::{go_back, required_checks};
use crate::cluster::Cluster;
use crate::result::{Code, Failure, NextStep, Outcome};
use crate::verdict::Target;
use crate::verdict::last_good::Undone;
use crate::verdict::unfinished::{self, Unfinished};
use crate::watch::{history, judged};
use crate::words;

pub fn wait(id: &str, version: Option<u64>, limits: &Limits, cluster: &Cluster) -> Result<Decision, Failure> {
    let target = target(id, version, limits, cluster)?;
    let description = format!("judge v{}", target.job.version);
    Ok(Decision::new(Write::None(target), description))
}

pub fn promote(
    id: &str,
    version: Option<u64>,
    options: &RunOptions,
    cluster: &Cluster,
) -> Result<Decision, Failure> {
    let target = target(id, version, &options.limits, cluster)?;
    let job = &target.job;
    if !job.kind().is_long_lived() {
        return Err(Failure::usage(format!(
            "{id} is a {} job, which has no canaries to promote",
            job.scheduler
        )));
    }
    let mut rollback_to = None;
    if options.on_failure == OnFailure::Rollback {
        rollback_to = Some(go_back::from_joined(job, &history::read(cluster, id)?));
    }
    let description = format!("promote v{}", job.version);
    Ok(Decision { write: Write::Promote(target), description, rollback_to })
}

fn target(
    id: &str,
    version: Option<u64>,
    limits: &Limits,
    cluster: &Cluster,
) -> Result<Box<Target>, Failure> {
    let target = judged::existing(cluster, id, version)?.target;
    required_checks::verify(&target.job, None, limits)?;
    Ok(Box::new(target))
}

pub fn restart(id: &str, options: &RunOptions, cluster: &Cluster) -> Result<Decision, Failure> {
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
    required_checks::verify(job, None, &options.limits)?;
    let live = history.snapshot.allocations.iter().filter(|allocation| allocation.is_live()).count();
    let what = format!("restart v{}, which has {}", job.version, words::count(live, "allocation"));
    let rolls_back = options.on_failure == OnFailure::Rollback;
    Ok(Decision {
        rollback_to: rolls_back.then(|| go_back::destination(Undone::Next(job), &history)),
        ..Decision::new(Write::Restart(Box::new(job.clone())), what)
    })
}

pub fn stop(id: &str, options: Stop, cluster: &Cluster) -> Result<Decision, Failure> {
    let job = cluster.nomad.job(id)?;
    let mut what = match &job {
        None if !options.if_exists => {
            return Err(
                judged::no_such_job(&cluster.nomad, id).hint("give the job's whole ID, or --if-exists")
            );
        }
        None => "find no such job".to_owned(),
        Some(job) if job.stop => format!("check that v{}, which is a stop, has ended", job.version),
        Some(job) => format!("stop v{}", job.version),
    };
    let children = cluster.nomad.unfinished_children(id, job.as_ref(), options.children)?;
    if !children.is_empty() {
        what += &format!(
            ", {} {}",
            if options.children { "stop" } else { "leave" },
            words::some_of(children.iter().map(|child| &child.id), 5)
        );
    }
    if options.purge && job.is_some() {
        what += ", and purge the job";
    }
    Ok(Decision::new(Write::Stop { read: job.map(Box::new), options }, what))
}
