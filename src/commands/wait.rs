//! `wait`: judge jobs that something else submitted.

use super::options;
use crate::cli::{CanaryMode, Wait};
use crate::engine::release::{self, Entry, Order};
use crate::engine::{Cluster, Failure};
use crate::model::{Change, Events, JobName, OnFailure, Operation, Record};

pub fn run(args: &Wait, cluster: &Cluster, events: &Events) -> Result<Vec<Record>, Failure> {
    let gates = options::gates(&args.verify, &args.verdict)?;
    if args.canary == CanaryMode::Promote {
        return Err(Failure::usage("wait never writes, so it cannot take --canary promote")
            .hint("use `nomad-gate promote`"));
    }
    if args.job_version.is_some() && args.jobs.len() > 1 {
        return Err(Failure::usage("--job-version is about one job, and there are several"));
    }
    let limits = options::limits(&args.verdict, cluster);
    let mut entries = Vec::new();
    for id in &args.jobs {
        let operation = Operation {
            job: JobName::new(id),
            change: Change::None { version: args.job_version },
            goal: options::goal(false, args.canary),
            gates: gates.clone(),
            on_failure: OnFailure::Leave,
            limits,
        };
        entries.push(Entry::new(operation, cluster, events));
    }
    Ok(release::run(&entries, Order::Together, cluster))
}
