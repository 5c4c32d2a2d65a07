//! Deciding for the commands that name a job as Nomad has it.

use super::context::Context;
use super::job::{Decision, Keeping, WayBack, Write};
use super::request::{Stop, Switch};
use super::{checks, gates, go_back};
use crate::nomad::model::Job;
use crate::record::{Command, State};
use crate::result::{Code, Fact, Failure, Finding, NextStep, Outcome};
use crate::verdict::Target;
use crate::verdict::unfinished::{self, Unfinished};
use crate::verdict::version_health::{self, History};
use crate::watch::judged;
use crate::{diagnose, words};

pub fn wait(version: Option<u64>, context: &Context) -> Result<Decision, Failure> {
    let target = target(version, context)?;
    let description = format!("judge v{}", target.job.version);
    Ok(Decision::new(Write::None(target), description))
}

pub fn promote(version: Option<u64>, context: &Context) -> Result<Decision, Failure> {
    let target = target(version, context)?;
    let job = &target.job;
    if !job.kind().is_long_lived() {
        return Err(Failure::usage(format!(
            "{} is a {} job, which has no canaries to promote",
            job.id, job.scheduler
        )));
    }
    let history = context.history()?;
    let is_unfinished = match history.snapshot.deployment_of(job) {
        Some(deployment) => !deployment.has_succeeded(),
        None => unfinished::rollout(job, job, &history.snapshot).is_some(),
    };
    Ok(take_over(target, is_unfinished, &history, context))
}

/// Promotes a version that an earlier run made. This run answers for it if `is_ours`, or if that run left it open.
pub fn take_over(target: Box<Target>, is_ours: bool, history: &History, context: &Context) -> Decision {
    let earlier = context.record().and_then(|record| record.current(&history.versions));
    let earlier = earlier.filter(|entry| entry.version <= Some(target.job.version));
    let takes_over = is_ours || earlier.is_some_and(|entry| matches!(entry.state, State::Open | State::Held));
    let to = match context.options.on_failure {
        on_failure if on_failure.rolls_back() && takes_over => {
            Some(go_back::from_release(&target.job, earlier, history))
        }
        on_failure => on_failure.is_asked_for().then(|| Err("this run did not change the job".into())),
    };
    let auto_revert_is_off = earlier.map_or_else(
        || takes_over && source_turns_auto_revert_off(&target.job, context),
        |entry| entry.auto_revert_is_off,
    );
    let was_failing = !takes_over && version_health::is_unwell(&target.job, history);
    let description = format!("promote v{}", target.job.version);
    Decision {
        holds_auto_promote: earlier.is_some_and(|entry| entry.holds_auto_promote)
            && target.job.needs_promotion(),
        way_back: WayBack { to, auto_revert_is_off, was_failing },
        record: Some(Keeping { earlier: earlier.cloned(), takes_over, ..Keeping::new(Command::Promote) }),
        ..Decision::new(Write::Promote(target), description)
    }
}

/// For a version that has no record. Its stored source may be HCL or JSON.
fn source_turns_auto_revert_off(job: &Job, context: &Context) -> bool {
    let stored = context.cluster.nomad.for_evidence().submission(job).ok().flatten().unwrap_or_default();
    let letters = stored["Source"].as_str().unwrap_or_default().chars().filter(char::is_ascii_alphabetic);
    String::from_iter(letters).to_ascii_lowercase().contains("autorevertfalse")
}

fn target(version: Option<u64>, context: &Context) -> Result<Box<Target>, Failure> {
    let target = judged::existing(&context.cluster, context.id, version)?.target;
    checks::require(&target.job, None, &context.options.limits)?;
    Ok(Box::new(target))
}

pub fn restart(context @ Context { id, options, recorder, .. }: &Context) -> Result<Decision, Failure> {
    let history = context.history()?;
    let current = context.current(&history)?;
    let job = &current.job;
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
    checks::require(job, None, &options.limits)?;
    diagnose::warnings_of_restart(current, &history.snapshot, !options.probes.is_empty())
        .into_iter()
        .for_each(|warning| recorder.found(warning));
    let live = history.snapshot.allocations.iter().filter(|allocation| allocation.is_live()).count();
    let what = format!("restart v{}, which has {}", job.version, words::count(live, "allocation"));
    Ok(Decision {
        holds_auto_promote: job.promotes_itself() && gates::are_for_service(options, id),
        ..Decision::new(Write::Restart(Box::new(job.clone())), what)
    })
}

pub fn stop(mut options: Stop, context @ Context { id, cluster, .. }: &Context) -> Result<Decision, Failure> {
    let job = cluster.nomad.job(id)?;
    // Nomad collects a stopped job, and leaves its record for a purge to delete.
    options.if_exists |=
        options.purge && job.is_none() && context.record().is_some_and(|record| !record.releases.is_empty());
    if job.is_none()
        && let Some(failure) = judged::elsewhere(&cluster.nomad, id)?
    {
        return Err(failure);
    }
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
    let children = cluster.nomad.unfinished_children(id, job.as_ref())?;
    if let Some(child) =
        children.iter().find(|child| child.kind().has_children() && options.children == Switch::Default)
    {
        let message = format!("{} would go on launching on its schedule, and never ends by itself", child.id);
        return Err(Failure::usage(message).hint("--children stops it, and --children=false leaves it"));
    }
    if !children.is_empty() {
        what += &format!(
            ", {} {}",
            match options.children {
                Switch::On => "stop",
                Switch::Default => "wait for",
                Switch::Off => "leave",
            },
            words::some_of(children.iter().map(|child| &child.id), 5)
        );
    }
    if options.purge && job.is_some() {
        what += ", and purge the job";
    }
    Ok(Decision::new(Write::Stop { read: job.map(Box::new), options }, what))
}

/// For a project's job that its repository no longer has. It is never purged, so that a rollback can start it again.
pub fn prune(context @ Context { project, recorder, .. }: &Context) -> Result<Decision, Failure> {
    recorder.tell(Fact::Removed);
    if project.is_some_and(|project| project.prunes) {
        return stop(Stop { purge: false, if_exists: true, children: Switch::Off }, context);
    }
    let message = format!("{} is no longer in the repository, and still runs", context.id);
    recorder.note(Finding::warning(Code::Removed, message).hint("`deploy --prune` stops it"));
    Ok(Decision::new(Write::Leave, "left running"))
}
