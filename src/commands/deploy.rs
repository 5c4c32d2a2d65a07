//! `deploy`: register each job, and wait for its verdict.

use super::options;
use crate::cli::Deploy;
use crate::engine::release::{self, Entry, Order};
use crate::engine::{Cluster, Failure, load};
use crate::model::{Change, Events, Operation, Record, RegisterOptions};

pub fn run(args: &Deploy, cluster: &Cluster, events: &Events) -> Result<Vec<Record>, Failure> {
    let gates = options::gates(&args.verify, &args.verdict)?;
    if args.check_index.is_some() && args.paths.len() > 1 {
        return Err(Failure::usage("--check-index is about one job, and there are several jobspecs"));
    }
    let limits = options::limits(&args.verdict, cluster);
    let register = RegisterOptions {
        rerun: args.rerun,
        submit_variables: args.submit_vars,
        check_index: args.check_index,
        eval_priority: args.eval_priority,
        ..options::register(&args.preserve)
    };
    let sources = options::sources(&args.paths, &args.jobspecs);
    let jobs = match load::jobs(&sources, register, &cluster.retrying_until(limits.deadline), events) {
        Ok(jobs) => jobs,
        Err(records) => return Ok(records),
    };
    let mut entries = Vec::new();
    for job in jobs {
        let operation = Operation {
            job: job.name,
            change: Change::Register(Box::new(job.registration)),
            goal: options::goal(args.detach, args.canary),
            gates: gates.clone(),
            on_failure: options::on_failure(&args.rollback),
            limits,
        };
        entries.push(Entry { operation, recorder: job.recorder });
    }
    Ok(release::run(&entries, if args.parallel { Order::Together } else { Order::InTurn }, cluster))
}
