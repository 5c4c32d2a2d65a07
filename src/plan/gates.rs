//! Binding each gate to the jobs that have to pass it. One that no job would meet refuses the run.

use std::time::Duration;

use super::job::{GateSpec, PlannedJob, Write};
use super::request::{Goal, RunOptions, Verify};
use crate::cluster::Cluster;
use crate::nomad::model::Kind;
use crate::result::Failure;
use crate::words;

pub fn are_for_service(options: &RunOptions, id: &str) -> bool {
    let is_for_it = |verify: &Verify| verify.jobs.is_empty() || verify.jobs.iter().any(|job| job == id);
    let is_measured = !options.probes.is_empty() || !options.metrics.is_empty();
    options.soak.is_some() || options.verify.iter().any(is_for_it) || is_measured
}

/// Probes and metrics judge a version that the release brings, and never hold up a rollback.
pub fn add_measures(job: &mut PlannedJob, options: &RunOptions, cluster: &Cluster) -> Result<(), Failure> {
    let (id, kind) = (&job.key.id, job.write.kind());
    if job.goal == Goal::Accepted && !(options.probes.is_empty() && options.metrics.is_empty()) {
        return Err(Failure::usage(format!("{id} has a probe or a metric, and --detach judges nothing"))
            .hint("give --probes=false and --metrics=false too"));
    }
    if !kind.is_some_and(Kind::is_long_lived) && kind.is_some() && !options.metrics.is_empty() {
        return Err(Failure::usage(format!("{id} has a metric, which is for service and system jobs")));
    }
    if kind.is_some_and(Kind::is_long_lived)
        && job.is_of_release()
        && !matches!(job.write, Write::Revert(_))
        && job.goal != Goal::Planned
    {
        options.metrics.iter().try_for_each(|metric| metric.try_queries(id, cluster))?;
        job.gates.extend(options.probes.iter().cloned().map(GateSpec::Probe));
        job.gates.extend(options.metrics.iter().cloned().map(GateSpec::Metric));
    }
    Ok(())
}

pub struct Candidate<'a> {
    pub id: &'a str,
    /// `None` if it is not going to be judged.
    pub kind: Option<Kind>,
    /// The run's, unless the job has its own.
    pub options: &'a RunOptions,
}

/// The gates of each job.
pub fn bind(run: &RunOptions, jobs: &[Candidate]) -> Result<Vec<Vec<GateSpec>>, Failure> {
    let keeps_running = |job: &Candidate| job.kind.is_some_and(Kind::is_long_lived);
    let has_service = jobs.iter().any(keeps_running);
    let judged = || jobs.iter().filter(|job| job.kind.is_some());
    if run.soak.is_some() && !run.is_soak_optional && !has_service {
        return Err(Failure::usage("--soak is for service and system jobs, and this run has none")
            .hint("leave out --soak"));
    }
    if let Some(job) = judged().find(|job| {
        job.options.soak != run.soak && job.options.soak > Some(Duration::ZERO) && !keeps_running(job)
    }) {
        return Err(Failure::usage(format!("{} has a soak, which is for service and system jobs", job.id)));
    }
    for verify in &run.verify {
        if let Some(unknown) = verify.jobs.iter().find(|name| !judged().any(|job| job.id == *name)) {
            return Err(Failure::usage(format!("--verify-job {unknown} names no job of this run"))
                .hint(format!("it takes a job's ID: {}", words::some_of(judged().map(|job| job.id), 10))));
        }
        if judged().next().is_none() {
            return Err(Failure::usage("this run has no job to run --verify for").hint("leave out --verify"));
        }
    }
    let of_job = |job: &Candidate| {
        let is_for_it = |verify: &&Verify| match verify.jobs.as_slice() {
            _ if verify.is_own => true,
            [] => keeps_running(job) || !has_service,
            named => named.iter().any(|name| name == job.id),
        };
        let commands = job.options.verify.iter().filter(is_for_it).cloned();
        let commands = commands.map(|Verify { command, timeout, folder, .. }| GateSpec::Verify {
            command,
            timeout,
            folder,
        });
        let soak = job.options.soak.filter(|_| keeps_running(job)).map(GateSpec::Soak);
        soak.into_iter().chain(commands).filter(|_| job.kind.is_some()).collect()
    };
    Ok(jobs.iter().map(of_job).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const API: (&str, Option<Kind>) = ("api", Some(Kind::Service));
    const AGENT: (&str, Option<Kind>) = ("agent", Some(Kind::System));
    const MIGRATE: (&str, Option<Kind>) = ("migrate", Some(Kind::Batch));
    const CRON: (&str, Option<Kind>) = ("cron", Some(Kind::Periodic));
    const LEFT: (&str, Option<Kind>) = ("left", None);

    /// Each gate is `soak`, or a command and the jobs that it is named for.
    fn bound(gates: &[&str], jobs: &[(&str, Option<Kind>)]) -> String {
        let verify = |gate: &&str| {
            let mut words = gate.split(' ').map(String::from);
            Verify { command: words.next().unwrap(), jobs: words.collect(), ..Verify::default() }
        };
        let options = RunOptions {
            soak: gates.contains(&"soak").then_some(Duration::from_secs(1)),
            verify: gates.iter().filter(|gate| **gate != "soak").map(verify).collect(),
            ..RunOptions::default()
        };
        let name = |gate: &GateSpec| match gate {
            GateSpec::Soak(_) => "soak".to_owned(),
            GateSpec::Verify { command, .. } => command.clone(),
            other => format!("{other:?}"),
        };
        let of_job = |own: &Vec<GateSpec>| own.iter().map(name).collect::<Vec<_>>().join("+");
        let jobs: Vec<_> = jobs.iter().map(|&(id, kind)| Candidate { id, kind, options: &options }).collect();
        match bind(&options, &jobs) {
            Ok(gates) => gates.iter().map(of_job).collect::<Vec<_>>().join(","),
            Err(failure) => failure.message().to_string(),
        }
    }

    #[test]
    fn every_gate_is_bound_or_the_run_is_refused() {
        for (gates, jobs, expected) in [
            (&["soak", "a"][..], &[MIGRATE, API, AGENT][..], ",soak+a,soak+a"),
            (&["a"], &[MIGRATE, CRON, LEFT], "a,a,"),
            (&["a migrate", "b api agent", "c"], &[MIGRATE, API, AGENT], "a,b+c,b+c"),
            (&["soak"], &[MIGRATE, CRON], "--soak is for service and system jobs, and this run has none"),
            (&["a api web"], &[API], "--verify-job web names no job of this run"),
            (&["a left"], &[API, LEFT], "--verify-job left names no job of this run"),
            (&["a"], &[LEFT], "this run has no job to run --verify for"),
            (&["a"], &[], "this run has no job to run --verify for"),
        ] {
            assert_eq!(bound(gates, jobs), expected, "{gates:?}");
        }
    }
}
