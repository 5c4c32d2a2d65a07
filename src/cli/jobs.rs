//! The arguments of the commands that deal with jobs.

use std::time::Duration;

use clap::{Args, ValueEnum};

use super::values;

#[derive(Args)]
pub struct Deploy {
    /// HCL or JSON: a file, an http(s) URL, or - for stdin
    #[arg(required = true, value_name = "JOBSPEC")]
    pub paths: Vec<String>,
    /// Register, and do not wait for a verdict
    #[arg(long, conflicts_with_all = ["canary", "soak", "verify", "rollback", "follow"])]
    pub detach: bool,
    /// Once canaries are healthy: end as awaiting_promotion, promote them, or wait for someone else to
    #[arg(long, value_name = "MODE", default_value = "hold")]
    pub canary: CanaryMode,
    /// Run the jobs together, and not in order
    #[arg(long)]
    pub parallel: bool,
    /// Force a new version, to run a finished batch job or retry a failed rollout
    #[arg(long)]
    pub rerun: bool,
    /// Register only if the job's modify index is still this, as `plan` gave it; 0 means a new job
    #[arg(long, value_name = "INDEX")]
    pub check_index: Option<u64>,
    /// The priority of this registration's evaluation
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=32766))]
    pub eval_priority: Option<u16>,
    /// Store variable values with the jobspec's source in Nomad, where any reader of the job can see them
    #[arg(long)]
    pub submit_vars: bool,
    /// Print the job and register nothing, as `render` does
    #[arg(long)]
    pub output: bool,
    #[command(flatten)]
    pub preserve: PreserveArgs,
    #[command(flatten)]
    pub verify: VerifyArgs,
    #[command(flatten)]
    pub rollback: RollbackArgs,
    #[command(flatten)]
    pub verdict: VerdictArgs,
    #[command(flatten)]
    pub jobspecs: JobspecArgs,
}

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
pub struct Wait {
    /// Job IDs
    #[arg(required = true, value_name = "JOB", value_parser = values::name)]
    pub jobs: Vec<String>,
    /// Judge this version, and not whichever is current
    #[arg(long, value_name = "N")]
    pub job_version: Option<u64>,
    /// What to do once canaries are healthy: hold or wait
    #[arg(long, value_name = "MODE", default_value = "hold", hide_possible_values = true)]
    pub canary: CanaryMode,
    #[command(flatten)]
    pub verify: VerifyArgs,
    #[command(flatten)]
    pub verdict: VerdictArgs,
}

#[derive(Args)]
pub struct Promote {
    /// The job's ID
    #[arg(value_parser = values::name)]
    pub job: String,
    /// Promote only this version
    #[arg(long, value_name = "N")]
    pub job_version: Option<u64>,
    #[command(flatten)]
    pub verify: VerifyArgs,
    #[command(flatten)]
    pub rollback: RollbackArgs,
    #[command(flatten)]
    pub verdict: VerdictArgs,
}

#[derive(Args)]
pub struct Dispatch {
    /// The ID of a parameterized or periodic job
    #[arg(value_parser = values::name)]
    pub job: String,
    /// The same as --payload, as the `nomad` CLI takes it
    #[arg(value_name = "PAYLOAD", conflicts_with = "payload")]
    pub payload_operand: Option<String>,
    /// Metadata for the child; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = values::pair)]
    pub meta: Vec<(String, String)>,
    /// The child's payload: a file, or - for stdin
    #[arg(long, value_name = "FILE")]
    pub payload: Option<String>,
    /// Dispatches with the same token share one child [default: a new one]
    #[arg(long, value_name = "TOKEN", value_parser = values::name)]
    pub idempotency_token: Option<String>,
    /// Text to put in the child's ID
    #[arg(long, value_name = "TEXT")]
    pub id_prefix_template: Option<String>,
    /// The child's priority
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=32766))]
    pub priority: Option<u16>,
    /// `nomad job dispatch` takes this, and it is what we do anyway
    #[arg(long, hide = true, conflicts_with = "detach")]
    pub wait: bool,
    /// Dispatch, and do not wait for a verdict
    #[arg(long, conflicts_with = "follow")]
    pub detach: bool,
    #[command(flatten)]
    pub verdict: VerdictArgs,
}

#[derive(Args)]
pub struct Plan {
    /// HCL or JSON: a file, an http(s) URL, or - for stdin
    #[arg(required = true, value_name = "JOBSPEC")]
    pub paths: Vec<String>,
    /// With =false, leave the diff out
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = values::go_bool)]
    pub diff: Option<bool>,
    #[command(flatten)]
    pub preserve: PreserveArgs,
    #[command(flatten)]
    pub jobspecs: JobspecArgs,
}

#[derive(Args)]
pub struct Render {
    /// HCL or JSON: a file, an http(s) URL, or - for stdin
    #[arg(value_name = "JOBSPEC")]
    pub path: String,
    #[command(flatten)]
    pub jobspecs: JobspecArgs,
}

#[derive(Args)]
pub struct PreserveArgs {
    /// Keep the counts that the groups have now
    #[arg(long)]
    pub preserve_counts: bool,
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
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = values::go_bool)]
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
    /// Give up after this long; 0s never does
    #[arg(long, default_value = "30m", value_parser = values::duration, value_name = "DURATION")]
    pub timeout: Duration,
    /// End as unplaced after this long without room
    #[arg(long, default_value = "5m", value_parser = values::duration, value_name = "DURATION")]
    pub placement_timeout: Duration,
    /// End as failed when this many allocations in one slot have failed in a row
    #[arg(long, default_value_t = 2, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub max_failures: u16,
    /// Leave a failing rollout to Nomad's own deadline
    #[arg(long, conflicts_with = "max_failures")]
    pub no_fail_fast: bool,
    /// Health checks that cannot be read: unknown after a fault, never accepted, or only a warning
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
    /// A shell command that must succeed against the canaries, or else the finished rollout
    #[arg(long, value_name = "COMMAND", value_parser = values::name)]
    pub verify: Option<String>,
    /// How long that command may take; 0s is no limit
    #[arg(long, default_value = "5m", requires = "verify", value_parser = values::duration, value_name = "DURATION")]
    pub verify_timeout: Duration,
}

#[derive(Args)]
#[command(next_help_heading = "Release")]
pub struct RollbackArgs {
    /// On failed, unplaced or timed_out, go back to the last good version
    #[arg(long)]
    pub rollback: bool,
    /// How long each job's rollback may take, on top of --timeout; 0s is no limit
    #[arg(long, default_value = "10m", requires = "rollback", value_parser = values::duration, value_name = "DURATION")]
    pub rollback_timeout: Duration,
}
