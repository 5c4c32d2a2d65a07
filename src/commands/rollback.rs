//! `rollback`: take jobs back to their last good release, or undo what a run changed.

use super::{options, result_file};
use crate::cli::Rollback;
use crate::engine::release::Order;
use crate::engine::request::{self, Action, Request};
use crate::engine::{Cluster, Failure};
use crate::result::{Canary, Events, Goal, Record};

pub fn run(args: &Rollback, cluster: &Cluster, events: &Events) -> Result<Vec<Record>, Failure> {
    let terms =
        options::terms(Goal::HealthyOrCompleted(Canary::Promote), &args.verify, &args.verdict, cluster)?;
    let mut requests = Request::each(&options::distinct(&args.jobs), &Action::Rollback { to: args.to });
    options::require_one_job("--to", args.to.is_some(), &requests)?;
    let mut known = args.jobs.clone();
    if let Some(path) = &args.from {
        let run = result_file::read(path, &["deploy", "restart", "rollback"])?;
        known.extend(run.jobs.iter().filter_map(|job| job.id.clone()));
        for job in run.jobs.iter().rev().filter(|job| job.changed || job.is_in_doubt()) {
            requests.extend(
                result_file::name_of(job)
                    .map(|name| Request { job: name, action: Action::Undo(job.clone()) }),
            );
        }
    }
    options::require_verified_jobs(&terms, &known)?;
    if requests.is_empty() {
        return Ok(request::nothing_to_do("rollback", "that run changed nothing", events));
    }
    Ok(request::run(&requests, &terms, options::order(&args.schedule, Order::EachInTurn), cluster, events))
}
