//! `deploy`: register each job, and wait for its verdict.

use super::{operands, options, result_file};
use crate::cli::Deploy;
use crate::engine::release::{self, Entry, Order};
use crate::engine::{Cluster, Failure, load, planned};
use crate::result::{Change, Events, Record, RegisterOptions, Terms};

pub fn run(args: &Deploy, cluster: &Cluster, events: &Events) -> Result<Vec<Record>, Failure> {
    let terms = Terms {
        on_failure: options::on_failure(&args.rollback),
        ..options::terms(options::goal(args.detach, args.canary), &args.verify, &args.verdict, cluster)?
    };
    let operands = operands::expand(&args.first, &args.paths)?;
    if args.check_index.is_some() && operands.paths.len() > 1 {
        return Err(Failure::usage("--check-index is about one job, and there are several jobspecs")
            .hint("--plan does the same for several"));
    }
    let plan = args.plan.as_deref().map(|path| result_file::read(path, &["plan"])).transpose()?;
    let register = RegisterOptions {
        preflight: args.preflight,
        pin_images: args.pin_images,
        rerun: args.rerun,
        retry_failed: args.retry_failed,
        submit_variables: args.submit_vars,
        check_index: args.check_index,
        eval_priority: args.eval_priority,
        ..options::register(&args.preserve)
    };
    let sources = load::Sources {
        are_simultaneous: args.parallel && operands.first == 0,
        ..options::sources(&operands.paths, &args.jobspecs)
    };
    let mut jobs =
        match load::jobs(&sources, register, &cluster.retrying_until(terms.limits.deadline), events) {
            Ok(jobs) => jobs,
            Err(records) => return Ok(records),
        };
    options::require_verified_jobs(&terms, jobs.iter().map(|job| &job.name.id))?;
    if let Some(plan) = plan
        && !planned::attach(&plan.jobs, &mut jobs, cluster)?
    {
        return Ok(jobs.iter().map(|job| job.recorder.record()).collect());
    }
    let mut entries = Vec::new();
    for job in jobs {
        let operation = terms.operation(job.name, Change::Register(Box::new(job.registration)));
        entries.push(Entry { operation, recorder: job.recorder });
    }
    let order = if args.parallel { Order::Together { after: operands.first } } else { Order::InTurn };
    Ok(release::run(entries, order, cluster))
}
