//! `promote`: continue rollouts that an earlier step left at their canaries.

use super::{options, result_file};
use crate::cli::Promote;
use crate::engine::release::{self, Entry, Order};
use crate::engine::request::{self, Action, Request};
use crate::engine::{Cluster, Failure};
use crate::result::{Canary, Change, Events, Goal, JobName, Record, Terms};

const ORDER: Order = Order::Together { after: 0 };

pub fn run(args: &Promote, cluster: &Cluster, events: &Events) -> Result<Vec<Record>, Failure> {
    let jobs = options::distinct(&args.jobs);
    let canary = if jobs.len() == 1 { Canary::Promote } else { Canary::PromoteTogether };
    let terms = Terms {
        on_failure: options::on_failure(&args.rollback),
        ..options::terms(Goal::HealthyOrCompleted(canary), &args.verify, &args.verdict, cluster)?
    };
    if let Some(path) = &args.from {
        return from_result(path, &terms, cluster, events);
    }
    options::require_one_job("--job-version", args.job_version.is_some(), &jobs)?;
    options::require_verified_jobs(&terms, &jobs)?;
    let entry = |id: &String| {
        Entry::new(
            terms.operation(JobName::new(id), Change::Promote { version: args.job_version }),
            cluster,
            events,
        )
    };
    Ok(release::run(jobs.iter().map(entry).collect(), ORDER, cluster))
}

/// The jobs that the run changed and did not leave waiting are judged too, since they are a part of its release.
fn from_result(
    path: &str,
    terms: &Terms,
    cluster: &Cluster,
    events: &Events,
) -> Result<Vec<Record>, Failure> {
    let run = result_file::read(path, &["deploy", "restart", "wait"])?;
    options::require_verified_jobs(terms, run.jobs.iter().filter_map(|job| job.id.as_ref()))?;
    if run.exit_code != 0 {
        let message = format!("the run in {path} ended as {}, so its release is not whole", run.outcome);
        return Err(Failure::usage(message).hint("deploy it again, or name the jobs to promote"));
    }
    let mut requests = Vec::new();
    for job in run.jobs.iter().filter(|job| job.changed || job.was_left_waiting()) {
        requests.extend(
            result_file::name_of(job).map(|name| Request { job: name, action: Action::Adopt(job.clone()) }),
        );
    }
    if requests.is_empty() {
        return Ok(request::nothing_to_do(
            "promote",
            "that run changed nothing, and left nothing waiting",
            events,
        ));
    }
    Ok(request::run(&requests, terms, Some(ORDER), cluster, events))
}
