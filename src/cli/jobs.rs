//! The arguments of the commands that deal with jobs.

use std::time::Duration;

use clap::Args;

use super::probes::JobProbeArgs;
use super::project::ProjectArgs;
use super::shared::{
    CanaryMode, JobspecArgs, PreserveArgs, RollbackArgs, ScheduleArgs, VerdictArgs, VerifyArgs,
};
use super::values;

#[derive(Args)]
pub struct Deploy {
    /// HCL or JSON: a file, a directory of them, an http(s) URL, or - for stdin
    #[arg(value_name = "JOBSPEC")]
    pub paths: Vec<String>,
    /// Take this jobspec before the rest, and only once; repeatable
    #[arg(long, value_name = "FILE")]
    pub first: Vec<String>,
    /// Register, and do not wait for a verdict
    #[arg(long, conflicts_with_all = ["canary", "soak", "verify", "rollback", "follow", "probe"])]
    pub detach: bool,
    /// Once canaries are healthy: end as awaiting_promotion, promote them, or wait for someone else to [default: hold, unless auto_promote]
    #[arg(long, value_name = "MODE")]
    pub canary: Option<CanaryMode>,
    /// Run the jobs together, and not in order
    #[arg(long)]
    pub parallel: bool,
    /// Stop the project's jobs that are no longer in its repository, once all the others have passed
    #[arg(long)]
    pub prune: bool,
    /// Force a new version, as to run a finished batch job again
    #[arg(long)]
    pub rerun: bool,
    /// With =false, do not try again a job whose identical version has failed in Nomad
    #[arg(long)]
    pub retry_failed: Option<bool>,
    /// Apply what `plan --result` wrote to this file, or nothing
    #[arg(long, value_name = "RESULT", conflicts_with = "check_index")]
    pub plan: Option<String>,
    /// Before any write, check that every image, variable and key exists and that the jobs fit [default: refuse only a sure miss]
    #[arg(long)]
    pub preflight: Option<bool>,
    /// Give every image the digest that its tag names now, or fail [default: each whose registry answers]
    #[arg(long)]
    pub pin_images: Option<bool>,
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
    /// With =false, skip the project's metrics
    #[arg(long)]
    pub metrics: Option<bool>,
    #[command(flatten)]
    pub preserve: PreserveArgs,
    #[command(flatten)]
    pub verify: VerifyArgs,
    #[command(flatten)]
    pub rollback: RollbackArgs,
    #[command(flatten)]
    pub probes: JobProbeArgs,
    #[command(flatten)]
    pub verdict: VerdictArgs,
    #[command(flatten)]
    pub jobspecs: JobspecArgs,
    #[command(flatten)]
    pub project: ProjectArgs,
}

#[derive(Args)]
pub struct Wait {
    /// Job IDs, jobspecs, or directories of jobspecs
    #[arg(value_name = "JOB", value_parser = values::name)]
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
    #[command(flatten)]
    pub jobspecs: JobspecArgs,
    #[command(flatten)]
    pub project: ProjectArgs,
}

#[derive(Args)]
pub struct Promote {
    /// Job IDs
    #[arg(value_name = "JOB", value_parser = values::name)]
    pub jobs: Vec<String>,
    /// Promote the versions that the run with this result file left waiting
    #[arg(long, value_name = "RESULT", conflicts_with_all = ["jobs", "job_version"])]
    pub from: Option<String>,
    /// Promote only this version
    #[arg(long, value_name = "N")]
    pub job_version: Option<u64>,
    /// With =false, skip the project's metrics
    #[arg(long)]
    pub metrics: Option<bool>,
    #[command(flatten)]
    pub verify: VerifyArgs,
    #[command(flatten)]
    pub rollback: RollbackArgs,
    #[command(flatten)]
    pub probes: JobProbeArgs,
    #[command(flatten)]
    pub verdict: VerdictArgs,
    #[command(flatten)]
    pub project: ProjectArgs,
}

#[derive(Args)]
pub struct Rollback {
    /// Job IDs
    #[arg(value_name = "JOB", value_parser = values::name)]
    pub jobs: Vec<String>,
    /// Go to this version, and not to the last good one
    #[arg(long, value_name = "VERSION")]
    pub to: Option<u64>,
    /// Undo what the run with this result file changed, in reverse order
    #[arg(long, value_name = "RESULT", conflicts_with_all = ["jobs", "to"])]
    pub from: Option<String>,
    #[command(flatten)]
    pub schedule: ScheduleArgs,
    #[command(flatten)]
    pub verify: VerifyArgs,
    #[command(flatten)]
    pub probes: JobProbeArgs,
    #[command(flatten)]
    pub verdict: VerdictArgs,
    #[command(flatten)]
    pub project: ProjectArgs,
}

#[derive(Args)]
pub struct Restart {
    /// Job IDs
    #[arg(value_name = "JOB", value_parser = values::name)]
    pub jobs: Vec<String>,
    /// Once canaries are healthy: end as awaiting_promotion, promote them, or wait for someone else to
    #[arg(long, value_name = "MODE", default_value = "promote")]
    pub canary: CanaryMode,
    /// With =false, skip the project's metrics
    #[arg(long)]
    pub metrics: Option<bool>,
    #[command(flatten)]
    pub schedule: ScheduleArgs,
    #[command(flatten)]
    pub verify: VerifyArgs,
    #[command(flatten)]
    pub probes: JobProbeArgs,
    #[command(flatten)]
    pub verdict: VerdictArgs,
    #[command(flatten)]
    pub project: ProjectArgs,
}

#[derive(Args)]
pub struct Stop {
    /// Job IDs, jobspecs, or directories of jobspecs
    #[arg(value_name = "JOB", value_parser = values::name)]
    pub jobs: Vec<String>,
    /// Once its tasks have ended, remove the job from Nomad
    #[arg(long)]
    pub purge: bool,
    /// Pass if there is no such job
    #[arg(long)]
    pub if_exists: bool,
    /// Stop the children of a periodic or parameterized job too; =false leaves them [default: wait for them]
    #[arg(long)]
    pub children: Option<bool>,
    /// Give up after this long; 0s never does
    #[arg(long, default_value = "30m", value_parser = values::duration, value_name = "DURATION")]
    pub timeout: Duration,
    #[command(flatten)]
    pub schedule: ScheduleArgs,
    #[command(flatten)]
    pub jobspecs: JobspecArgs,
    #[command(flatten)]
    pub project: ProjectArgs,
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
    #[command(flatten)]
    pub project: ProjectArgs,
}

#[derive(Args)]
pub struct Plan {
    /// HCL or JSON: a file, a directory of them, an http(s) URL, or - for stdin
    #[arg(value_name = "JOBSPEC")]
    pub paths: Vec<String>,
    /// Take this jobspec before the rest, and only once; repeatable
    #[arg(long, value_name = "FILE")]
    pub first: Vec<String>,
    /// Exit 1 if Nomad does not run what the jobspecs say
    #[arg(long)]
    pub fail_on_changes: bool,
    /// Check that every image, variable and key exists [default: refuse only a sure miss]
    #[arg(long)]
    pub preflight: Option<bool>,
    /// Give every image the digest that its tag names now, or fail [default: each whose registry answers]
    #[arg(long)]
    pub pin_images: Option<bool>,
    /// As `deploy` takes it; a removed job is a row to stop either way
    #[arg(long, hide = true)]
    pub prune: bool,
    /// With =false, leave the diff out
    #[arg(long)]
    pub diff: Option<bool>,
    #[command(flatten)]
    pub preserve: PreserveArgs,
    #[command(flatten)]
    pub jobspecs: JobspecArgs,
    #[command(flatten)]
    pub project: ProjectArgs,
}

#[derive(Args)]
pub struct Render {
    /// HCL or JSON: a file, an http(s) URL, or - for stdin
    #[arg(value_name = "JOBSPEC")]
    pub path: Option<String>,
    /// Give each image the digest that its tag names now
    #[arg(long)]
    pub pin_images: bool,
    #[command(flatten)]
    pub jobspecs: JobspecArgs,
    #[command(flatten)]
    pub project: ProjectArgs,
}

#[derive(Args)]
pub struct Status {
    /// Job IDs [default: the project's jobs, or else the namespace's]
    #[arg(value_name = "JOB", value_parser = values::name)]
    pub jobs: Vec<String>,
    /// List each job's releases, and which of them Nomad can still go back to
    #[arg(long)]
    pub history: bool,
    #[command(flatten)]
    pub project: ProjectArgs,
}
