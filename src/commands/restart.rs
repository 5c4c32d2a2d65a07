//! `restart`: replace the allocations of jobs as Nomad has them, by a rollout.

use super::options;
use crate::cli::Restart;
use crate::engine::release::Order;
use crate::engine::request::{self, Action, Request};
use crate::engine::{Cluster, Failure};
use crate::result::{Events, OnFailure, Record, Terms};

pub fn run(args: &Restart, cluster: &Cluster, events: &Events) -> Result<Vec<Record>, Failure> {
    let terms = Terms {
        on_failure: OnFailure::FailDeployment,
        ..options::terms(options::goal(false, args.canary), &args.verify, &args.verdict, cluster)?
    };
    options::require_verified_jobs(&terms, &args.jobs)?;
    let requests = Request::each(&options::distinct(&args.jobs), &Action::Restart);
    Ok(request::run(&requests, &terms, options::order(&args.schedule, Order::InTurn), cluster, events))
}
