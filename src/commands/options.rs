//! The flags that several commands share, in the engine's terms.

use crate::cli::{CanaryMode, ChecksMode, JobspecArgs, PreserveArgs, RollbackArgs, VerdictArgs, VerifyArgs};
use crate::deadline::Deadline;
use crate::engine::load::Sources;
use crate::engine::{Cluster, Failure};
use crate::model::{Canary, CheckPolicy, Checks, Gate, Goal, Limits, OnFailure, RegisterOptions};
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

/// Refuses a soak that could only time out.
pub fn gates(args: &VerifyArgs, verdict: &VerdictArgs) -> Result<Vec<Gate>, Failure> {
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
    }
}
