//! Carrying out a plan: each job as its needs allow, then the promotions that were held, a last look at
//! every job, and the way back.

mod context;
mod follow;
mod gates;
mod job;
mod keeper;
mod monitor;
mod old_version;
mod patience;
mod rollback;
mod rollout;
mod schedule;
mod stall;
mod stop;
mod write;

pub use gates::stop_children;
pub use write::Writer;

use std::sync::OnceLock;

use self::context::{Context, Release};
use self::job::JobRun;
use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::plan::{Canary, Claim, Plan, PlannedJob, Write, order};
use crate::probe::{Probes, Purpose};
use crate::record::ProjectRecord;
use crate::result::{Code, Ending, Events, Failure, Finding, Outcome};
use crate::{parallel, words};

pub fn run(plan: &Plan, cluster: &Cluster, writer: &Writer, events: &Events) -> Result<(), Failure> {
    let probes = start_probes(plan, cluster, events)?;
    let writing = plan.jobs.iter().filter(|job| job.makes_version());
    let owner = plan.claim.as_ref().map(|claim| claim.environment.clone());
    let release =
        Release::of(writing.map(|job| cluster.whole_key(&job.key)).collect(), owner, probes.clone());
    update_project(plan, writer, |record, claim| {
        record.claim(&claim.jobs, claim.is_whole);
        if claim.is_release && plan.jobs.iter().chain(&plan.pruned).any(PlannedJob::makes_version) {
            record.add_release(&cluster.records.origin().release);
        }
    })?;
    let mut runs: Vec<JobRun> =
        plan.jobs.iter().map(|job| JobRun::new(Context::new(job, cluster, writer, &release))).collect();
    let needs: order::Needs = plan.jobs.iter().map(|job| job.needs.clone()).collect();
    let acts: Vec<bool> = plan.jobs.iter().map(PlannedJob::acts).collect();
    let waits = order::waits(&needs, &acts);
    if plan.jobs.iter().any(|job| job.canary() == Canary::PromoteTogether) {
        parallel::map_all(&mut runs, JobRun::start);
        if confirm(&mut runs) {
            schedule::run(&mut runs, &waits, plan.keeps_going, |_, run| run.promote());
        }
    } else {
        start_in_order(&mut runs, &waits, plan.keeps_going);
    }
    let deadline = plan.jobs.first().map_or(Deadline::NONE, |job| job.limits.deadline);
    if runs.iter().all(|run| run.outcome.is_pass())
        && let Some((url, errors)) = probes.steady_errors(deadline)
    {
        runs.iter_mut().for_each(|run| run.blame(&url, &errors));
    }
    confirm(&mut runs);
    runs.iter_mut().for_each(JobRun::join_if_resumed);
    rollback::run(&mut runs, &needs, release.goes_back());
    let outcomes = || runs.iter().filter(|run| !run.was_taken_back()).map(|run| run.outcome);
    let is_open = outcomes().any(leaves_release_open) && outcomes().all(|outcome| outcome != Outcome::Failed);
    let has_passed = runs.iter().all(|run| run.outcome == Outcome::Passed);
    let is_red = runs.iter().any(|run| !run.outcome.is_pass());
    let spares =
        is_red || (plan.pruned.iter().any(PlannedJob::makes_version) && !probes.would_pass(deadline));
    parallel::map_all(&plan.pruned, |job| {
        if (spares || !has_passed) && job.makes_version() {
            return job.recorder.end(Ok(if spares { Release::abandoned() } else { left_running(job) }));
        }
        let mut run = JobRun::new(Context::new(job, cluster, writer, &release));
        run.start();
        run.finish(false);
        run.outcome
    });
    parallel::map_all(&mut runs, |run| run.finish(is_open));
    probes.finish(!is_red, deadline);
    if cluster.records.is_incomplete() {
        tell_of_unknown_past(&runs);
    }
    if has_passed && plan.claim.as_ref().is_some_and(|claim| claim.purges_all) {
        update_project(plan, writer, |record, _| record.jobs.clear())?;
    }
    Ok(())
}

fn start_probes(plan: &Plan, cluster: &Cluster, events: &Events) -> Result<Probes, Failure> {
    let is_taken_over = |job: &PlannedJob| {
        job.is_of_release()
            && !job.submission().is_some_and(|one| one.registers())
            && !matches!(job.write, Write::Restart(_))
    };
    let purpose = if plan.keeps_going {
        Purpose::Rollback
    } else if plan.jobs.iter().any(is_taken_over) {
        Purpose::TakeOver
    } else {
        Purpose::Release
    };
    let changed = plan.jobs.iter().chain(&plan.pruned).filter(|job| job.is_of_release());
    Probes::start(&plan.probes, changed.map(|job| job.key.clone()).collect(), purpose, cluster, events)
}

fn update_project(
    plan: &Plan,
    writer: &Writer,
    edit: impl Fn(&mut ProjectRecord, &Claim),
) -> Result<(), Failure> {
    let (Some(claim), Some(lease), Some(permit)) = (&plan.claim, writer.lease, writer.permit_for_records())
    else {
        return Ok(());
    };
    lease.update(permit, |record| edit(record, claim))
}

/// A release that is held has yet to replace what it would prune.
fn left_running(job: &PlannedJob) -> Ending {
    let message = format!("{} is not stopped until the release has rolled out", job.key.id);
    job.recorder.note(Finding::notice(Code::Removed, &message).hint("the next deploy stops it"));
    Ending::new(Outcome::Passed, message)
}

/// A retry can still bring such a release to its end.
fn leaves_release_open(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::TimedOut | Outcome::Unplaced | Outcome::Unknown)
}

/// With no record, a job that an earlier try at this release changed looks like any unchanged one.
fn tell_of_unknown_past(runs: &[JobRun]) {
    let is_unchanged = |job: &&PlannedJob| {
        job.record.is_none() && job.submission().is_some_and(|one| one.is_already_registered)
    };
    let unchanged = words::some_of(
        runs.iter().map(|run| run.context.job).filter(is_unchanged).map(|job| &job.key.id),
        20,
    );
    if let Some(red) =
        runs.iter().find(|run| run.outcome.calls_for_rollback()).filter(|_| !unchanged.is_empty())
    {
        let message = format!(
            "with no release record, nothing shows whether an earlier try at this release changed {unchanged}"
        );
        red.context.recorder.note(
            Finding::warning(Code::NoRecord, message)
                .hint("if it did, `nomad-gate rollback JOB` takes that back"),
        );
    }
}

/// Jobs that start together are all looked at before any of them is written.
fn start_in_order(runs: &mut [JobRun], waits: &[Vec<usize>], keeps_going: bool) {
    let looks: Vec<_> = runs.iter().map(|run| (run.context.clone(), OnceLock::new())).collect();
    let is_ready = |position: usize| {
        let (context, look) = &looks[position];
        *look.get_or_init(|| job::is_ready(context))
    };
    schedule::run(runs, waits, keeps_going, |position, run| {
        let mut together = (0..waits.len()).filter(|other| waits[*other] == waits[position]);
        if !(is_ready(position) && together.all(is_ready)) {
            return Outcome::Skipped;
        }
        let outcome = run.start();
        rollback::alone(run);
        outcome
    });
}

/// A pass is about the end of the run, so each job is judged again. If one needs time to recover, the
/// others' verdicts are old by then, and all are made again. Returns whether every job passes.
fn confirm(runs: &mut [JobRun]) -> bool {
    let all_pass = |runs: &[JobRun]| runs.iter().all(|run| run.outcome.is_pass());
    while runs.len() > 1 && all_pass(runs) {
        let last_action = runs.iter().filter(|run| run.context.job.acts()).map(|run| run.judged_at).max();
        if !parallel::map_all(&mut *runs, |run| run.confirm(last_action)).contains(&false) {
            break;
        }
    }
    all_pass(runs)
}
