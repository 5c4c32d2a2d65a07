//! `promote`: continue a rollout that an earlier step left at its canaries.

use super::options;
use crate::cli::Promote;
use crate::engine::release::{self, Entry, Order};
use crate::engine::{Cluster, Failure};
use crate::model::{Canary, Change, Events, Goal, JobName, Operation, Record};

pub fn run(args: &Promote, cluster: &Cluster, events: &Events) -> Result<Vec<Record>, Failure> {
    let operation = Operation {
        job: JobName::new(&args.job),
        change: Change::Promote { version: args.job_version },
        goal: Goal::HealthyOrCompleted(Canary::Promote),
        gates: options::gates(&args.verify, &args.verdict)?,
        on_failure: options::on_failure(&args.rollback),
        limits: options::limits(&args.verdict, cluster),
    };
    Ok(release::run(&[Entry::new(operation, cluster, events)], Order::InTurn, cluster))
}
