//! The flags that several commands share, in the engine's terms.

use std::collections::HashSet;

use crate::cli::{
    CanaryMode, ChecksMode, JobspecArgs, PreserveArgs, RollbackArgs, ScheduleArgs, VerdictArgs, VerifyArgs,
};
use crate::deadline::Deadline;
use crate::engine::load::Sources;
use crate::engine::release::Order;
use crate::engine::{Cluster, Failure};
use crate::result::{Canary, Gate, Goal, Limits, OnFailure, RegisterOptions, Terms};
use crate::verdict::{CheckPolicy, Checks};
use crate::{jobspec, words};

/// Starts the clock of `--timeout`.
pub fn limits(args: &VerdictArgs, cluster: &Cluster) -> Limits {
    Limits {
        deadline: Deadline::after(args.timeout),
        placement_timeout: args.placement_timeout,
        max_failures: if args.no_fail_fast { None } else { Some(args.max_failures.into()) },
        log_lines: args.log_lines,
        follows_logs: args.follow,
        checks: checks(args.checks, cluster),
    }
}

pub fn checks(mode: ChecksMode, cluster: &Cluster) -> CheckPolicy {
    let mode = match mode {
        ChecksMode::Auto => Checks::Auto,
        ChecksMode::Required => Checks::Required,
        ChecksMode::Optional => Checks::Optional,
    };
    CheckPolicy { mode, retry_for: cluster.nomad.retry_for() }
}

pub fn goal(detach: bool, canary: CanaryMode) -> Goal {
    if detach {
        return Goal::Accepted;
    }
    Goal::HealthyOrCompleted(match canary {
        CanaryMode::Hold => Canary::Hold,
        CanaryMode::Promote => Canary::Promote,
        CanaryMode::Wait => Canary::Wait,
    })
}

pub fn terms(
    goal: Goal,
    verify: &VerifyArgs,
    verdict: &VerdictArgs,
    cluster: &Cluster,
) -> Result<Terms, Failure> {
    Ok(Terms {
        gates: gates(verify, verdict)?,
        verified_jobs: verify.verify_job.clone(),
        ..Terms::new(goal, limits(verdict, cluster))
    })
}

/// A mistyped name would leave the command unrun, and the run green.
pub fn require_verified_jobs<'a>(
    terms: &Terms,
    jobs: impl IntoIterator<Item = &'a String>,
) -> Result<(), Failure> {
    let jobs: Vec<&String> = jobs.into_iter().collect();
    let Some(unknown) = terms.verified_jobs.iter().find(|name| !jobs.contains(name)) else { return Ok(()) };
    Err(Failure::usage(format!("--verify-job {unknown} names no job of this run"))
        .hint(format!("it takes a job's ID: {}", words::some_of(jobs, 10))))
}

pub fn require_one_job<T>(flag: &str, is_given: bool, jobs: &[T]) -> Result<(), Failure> {
    if is_given && jobs.len() > 1 {
        return Err(Failure::usage(format!("{flag} is about one job, and there are several")));
    }
    Ok(())
}

/// A job that is named twice is written to once.
pub fn distinct(jobs: &[String]) -> Vec<String> {
    let mut seen = HashSet::new();
    jobs.iter().filter(|id| seen.insert(*id)).cloned().collect()
}

/// `None` for a dry run.
pub fn order(args: &ScheduleArgs, usual: Order) -> Option<Order> {
    (!args.dry_run).then_some(if args.parallel { Order::Together { after: 0 } } else { usual })
}

/// Refuses a soak that could only time out.
fn gates(args: &VerifyArgs, verdict: &VerdictArgs) -> Result<Vec<Gate>, Failure> {
    let mut gates = Vec::new();
    if let Some(soak) = args.soak {
        if !verdict.timeout.is_zero() && soak >= verdict.timeout {
            let message = format!(
                "--soak {} does not fit in --timeout {}",
                words::span(soak),
                words::span(verdict.timeout)
            );
            return Err(Failure::usage(message));
        }
        gates.push(Gate::Soak(soak));
    }
    if let Some(command) = &args.verify {
        gates.push(Gate::Command { command: command.clone(), timeout: args.verify_timeout });
    }
    Ok(gates)
}

pub fn on_failure(args: &RollbackArgs) -> OnFailure {
    if args.rollback {
        OnFailure::Rollback { timeout: args.rollback_timeout }
    } else {
        OnFailure::FailDeployment
    }
}

pub fn register(args: &PreserveArgs) -> RegisterOptions {
    RegisterOptions {
        preserve_counts: args.preserve_counts,
        preserve_resources: args.preserve_resources,
        policy_override: args.policy_override,
        ..RegisterOptions::default()
    }
}

pub fn sources(paths: &[String], args: &JobspecArgs) -> Sources {
    let from_environment = std::env::vars_os().filter_map(|(name, value)| {
        Some((name.to_str()?.strip_prefix("NOMAD_VAR_")?.to_owned(), value.to_string_lossy().into_owned()))
    });
    Sources {
        paths: paths.to_vec(),
        are_simultaneous: false,
        variables: jobspec::Options {
            vars: args.var.clone(),
            var_files: args.var_file.clone(),
            env: from_environment.collect(),
            sensitive: args.sensitive_var.clone(),
            json: args.json,
            lenient: args.hcl2_strict == Some(false),
        },
        consul_namespace: args.consul_namespace.clone(),
        vault_namespace: args.vault_namespace.clone(),
        namespace_flag: args.namespace_flag.clone(),
        region_flag: args.region_flag.clone(),
    }
}
