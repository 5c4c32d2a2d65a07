//! Carrying out a plan: each job as its needs allow, then the promotions that were held, a last look at
//! every job, and the way back.

mod context;
mod follow;
mod gates;
mod job;
mod monitor;
mod old_version;
mod rollback;
mod rollout;
mod schedule;
mod stall;
mod stop;
mod write;

pub use gates::stop_children;
pub use write::Writer;

use std::sync::OnceLock;

use self::context::{Alarm, Context};
use self::job::JobRun;
use crate::cluster::Cluster;
use crate::parallel;
use crate::plan::{Canary, Plan, PlannedJob, order};
use crate::result::Outcome;

pub fn run(plan: &Plan, cluster: &Cluster, writer: &Writer) {
    let alarm = Alarm::default();
    let mut runs: Vec<JobRun> =
        plan.jobs.iter().map(|job| JobRun::new(Context::new(job, cluster, writer, &alarm))).collect();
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
    confirm(&mut runs);
    rollback::run(&runs, &needs, alarm.goes_back());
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
        if is_ready(position) && together.all(is_ready) { run.start() } else { Outcome::Skipped }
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
