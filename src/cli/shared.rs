//! The groups of flags that several commands take.

use std::time::Duration;

use clap::{Args, ValueEnum};

use super::values;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum CanaryMode {
    Hold,
    Promote,
    Wait,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ChecksMode {
    Auto,
    Required,
    Optional,
}

#[derive(Args)]
pub struct ScheduleArgs {
    /// Check every job and say what would be done; never writes
    #[arg(long)]
    pub dry_run: bool,
    /// Take the jobs together, and not in order
    #[arg(long)]
    pub parallel: bool,
}

#[derive(Args)]
pub struct PreserveArgs {
    /// Keep every group's count as it is now [default: of those with a `scaling` block]
    #[arg(long)]
    pub preserve_counts: Option<bool>,
    /// Keep the resources that the tasks have now
    #[arg(long)]
    pub preserve_resources: bool,
    /// Override soft-mandatory Sentinel policies
    #[arg(long)]
    pub policy_override: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Jobspec")]
pub struct JobspecArgs {
    /// Set a variable; repeatable
    #[arg(long, value_name = "NAME=VALUE")]
    pub var: Vec<String>,
    /// Set variables from an HCL or JSON file; repeatable
    #[arg(long, value_name = "FILE")]
    pub var_file: Vec<String>,
    /// Mask this variable's value in all output; repeatable
    #[arg(long, value_name = "NAME")]
    pub sensitive_var: Vec<String>,
    /// Insist that the jobspec is the API's JSON
    #[arg(long)]
    pub json: bool,
    /// With =false, allow variables that no jobspec declares
    #[arg(long)]
    pub hcl2_strict: Option<bool>,
    /// The Consul namespace for the job's services
    #[arg(long, value_name = "NAME")]
    pub consul_namespace: Option<String>,
    /// The Vault namespace for the job's secrets
    #[arg(long, value_name = "NAME")]
    pub vault_namespace: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Verdict")]
pub struct VerdictArgs {
    /// Give up after this long in all; 0s never does [default: 30m after the last progress]
    #[arg(long, value_parser = values::duration, value_name = "DURATION")]
    pub timeout: Option<Duration>,
    /// Give up after this long without progress, in a rollback too [default: 30m, or a longer progress_deadline; none with --timeout]
    #[arg(long, value_parser = values::duration, value_name = "DURATION")]
    pub progress_timeout: Option<Duration>,
    /// End as unplaced after this long without room
    #[arg(long, default_value = "5m", value_parser = values::duration, value_name = "DURATION")]
    pub placement_timeout: Duration,
    /// End as failed when this many allocations in one slot have failed in a row
    #[arg(long, default_value_t = 2, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub max_failures: u16,
    /// Leave a failing rollout to Nomad's own deadline
    #[arg(long, conflicts_with = "max_failures")]
    pub no_fail_fast: bool,
    /// Checks that cannot be read: only Nomad's mark from this run stands in, nothing does, or they are a warning
    #[arg(long, value_name = "MODE", default_value = "auto")]
    pub checks: ChecksMode,
    /// How many lines of stderr, and of stdout, a finding shows
    #[arg(long, default_value_t = 30, value_name = "N")]
    pub log_lines: usize,
    /// Stream the tasks' logs while waiting
    #[arg(long)]
    pub follow: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Release")]
pub struct VerifyArgs {
    /// Once healthy, it must stay so for this long
    #[arg(long, value_parser = values::duration, value_name = "DURATION")]
    pub soak: Option<Duration>,
    /// A shell command that must succeed against the canaries, or else the finished rollout; repeatable
    #[arg(long, value_name = "COMMAND", value_parser = values::name)]
    pub verify: Vec<String>,
    /// Run the --verify before this for this job only; repeatable
    #[arg(long, requires = "verify", value_name = "JOB", value_parser = values::name)]
    pub verify_job: Vec<String>,
    /// How long each command may take; 0s is no limit
    #[arg(long, default_value = "5m", requires = "verify", value_parser = values::duration, value_name = "DURATION")]
    pub verify_timeout: Duration,
    /// How long each job's rollback may take, ours or auto_revert's, on top of --timeout; 0s is no limit [default: 10m after the last progress]
    #[arg(long, value_parser = values::duration, value_name = "DURATION")]
    pub rollback_timeout: Option<Duration>,
}

#[derive(Args)]
#[command(next_help_heading = "Release")]
pub struct RollbackArgs {
    /// On failed, unplaced or timed_out, take the whole release back, whatever data it touched [default: the failed job]
    #[arg(long)]
    pub rollback: Option<bool>,
}
