//! `wait`: judge jobs that something else submitted.

use super::options;
use crate::cli::{CanaryMode, Wait};
use crate::engine::release::{self, Entry, Order};
use crate::engine::{Cluster, Failure};
use crate::result::{Change, Events, JobName, Record};

pub fn run(args: &Wait, cluster: &Cluster, events: &Events) -> Result<Vec<Record>, Failure> {
    let terms = options::terms(options::goal(false, args.canary), &args.verify, &args.verdict, cluster)?;
    if args.canary == CanaryMode::Promote {
        return Err(Failure::usage("wait never writes, so it cannot take --canary promote")
            .hint("use `nomad-gate promote`"));
    }
    options::require_one_job("--job-version", args.job_version.is_some(), &args.jobs)?;
    options::require_verified_jobs(&terms, &args.jobs)?;
    let entry = |id: &String| {
        Entry::new(
            terms.operation(JobName::new(id), Change::None { version: args.job_version }),
            cluster,
            events,
        )
    };
    Ok(release::run(args.jobs.iter().map(entry).collect(), Order::Together { after: 0 }, cluster))
}
