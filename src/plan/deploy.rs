//! What a deploy has to write for one job. A job that Nomad has already is never registered: with another
//! token or a tag on its version, Nomad would make a new version of it, and run a batch job again.

use super::job::{Decision, Write};
use super::request::{Goal, Limits, OnFailure, RunOptions};
use super::submission::{Needed, Registration, Submission, typed};
use super::{go_back, preflight, required_checks, saved};
use crate::cluster::Cluster;
use crate::nomad::model::{Job, Kind};
use crate::result::{Failure, Outcome, Recorder};
use crate::verdict::last_good::Undone;
use crate::verdict::unfinished::{self, Unfinished};
use crate::verdict::{self, VersionView, system};
use crate::watch::{history, judged};

pub fn decide(
    registration: &Registration,
    options: &RunOptions,
    cluster: &Cluster,
) -> Result<Decision, Failure> {
    required_checks::verify(&typed(&registration.job), Some(&registration.jobspec), &options.limits)?;
    let submission = submit(registration, &options.limits, cluster)?;
    let mut rollback_to = None;
    if options.on_failure == OnFailure::Rollback {
        let history = history::read(cluster, submission.id())?;
        rollback_to = Some(match submission.current_job().filter(|_| !submission.registers()) {
            Some(current) => go_back::from_joined(current, &history),
            None => go_back::destination(Undone::Next(&submission.typed()), &history),
        });
    }
    Ok(Decision { rollback_to, ..Decision::new(Write::Submit(Box::new(submission)), "parsed") })
}

/// `--preflight`, for a job that is to be deployed.
pub fn look_ahead(
    decision: &Decision,
    options: &RunOptions,
    cluster: &Cluster,
    recorder: &Recorder,
) -> Result<(), Failure> {
    match &decision.write {
        Write::Submit(submission)
            if submission.registration.options.preflight && options.goal != Goal::Planned =>
        {
            let way_back =
                decision.rollback_to.clone().and_then(Result::ok).filter(|_| submission.registers());
            preflight::run(
                &submission.registration,
                way_back,
                submission.misfits(&cluster.nomad),
                cluster,
                recorder,
            )
        }
        _ => Ok(()),
    }
}

/// For a job that is no longer as `before` found it. Someone may have scaled it or registered our own job,
/// and Nomad may have collected it. Any other change stays, and ends our deploy.
pub fn replan(before: &Submission, limits: &Limits, cluster: &Cluster) -> Result<Submission, Failure> {
    let now = submit(&before.registration, limits, cluster)?;
    let change = match (&before.current, &now.current) {
        (_, Some(_)) if now.is_already_registered => return Ok(now),
        (Some(then), Some(since)) if since.is_same_but_for_counts(then) => return Ok(now),
        (Some(then), None) if !then.job.is_dead() => "purged the job".into(),
        (_, None) => return Ok(now),
        (_, Some(since)) if since.job.stop => "stopped the job".into(),
        (_, Some(since)) => format!("registered v{}", since.job.version),
    };
    Err(Failure::superseded(format!("someone else has {change} since this run began"))
        .hint("their change stays; deploy again to replace it"))
}

fn submit(registration: &Registration, limits: &Limits, cluster: &Cluster) -> Result<Submission, Failure> {
    let options = registration.options;
    let mut submission = Submission::plan(registration, &cluster.nomad)?;
    let index = submission.current_index();
    if let Some(wanted) = options.check_index.filter(|wanted| *wanted != index) {
        return Err(Failure::superseded(format!(
            "the job has changed since it was planned: its modify index is {index}, and --check-index says {wanted}"
        )));
    }
    if let Some(saved) = &registration.saved {
        saved::require_same_base(saved, &submission)?;
    }
    if options.rerun {
        return submission.run_again(None, &cluster.nomad);
    }
    let Some(current) = submission.current_job().filter(|_| submission.is_already_registered).cloned() else {
        return Ok(submission);
    };
    let mut is_whole = is_whole(&current, &submission);
    if (options.retry_failed || current.kind() == Kind::System)
        && let Some(judged) = judged::if_current(cluster, &current)?
    {
        let rules = limits.rules();
        let view = VersionView::new(&judged.target, &rules, judged.watch.snapshot(), judged.watch.now());
        if options.retry_failed && has_failed(&view) {
            return submission.run_again(Some(current.version), &cluster.nomad);
        }
        // With no deployment to hold a system job back, each evaluation puts it on another batch of nodes.
        is_whole |= current.kind() == Kind::System && system::would_spread(&view);
    }
    submission.needed = if is_whole { Needed::Nothing } else { Needed::Evaluation };
    Ok(submission)
}

/// Whether the scheduler has nothing to do for the job, by its plan.
fn is_whole(current: &Job, submission: &Submission) -> bool {
    let plan = &submission.plan;
    let mut updates = plan.annotations.updates.values();
    match current.kind() {
        Kind::Periodic | Kind::Parameterized => true,
        Kind::Batch if current.is_dead() => true,
        // Nomad miscounts what a system job's plan would do.
        Kind::System => false,
        _ => {
            plan.shortages.is_empty() && updates.all(|one| one.place + one.stop + one.destructive_update == 0)
        }
    }
}

fn has_failed(view: &VersionView) -> bool {
    let outcome = verdict::judge(view).verdict.outcome();
    // A system rollout that has only stalled is carried on as it is.
    let has_failed_rollout = view.deployment.is_some() || view.job.kind() != Kind::System;
    outcome == Some(Outcome::Failed)
        || (has_failed_rollout
            && !outcome.is_some_and(Outcome::is_pass)
            && unfinished::rollout(view.job, view.job, view.snapshot) == Some(Unfinished::Failed))
}
