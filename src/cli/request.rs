//! From a command's flags to what it asks for. The clock of `--timeout` starts here.

use std::time::Duration;

use clap::ArgMatches;
use clap::parser::ValueSource;

use super::shared::{
    CanaryMode, ChecksMode, JobspecArgs, PreserveArgs, RollbackArgs, VerdictArgs, VerifyArgs,
};
use super::{Command, jobs, nodes};
use crate::deadline::Deadline;
use crate::nodes::drain::{DrainDeadline, DrainOptions};
use crate::nodes::prune::{NodeFilter, PruneOptions};
use crate::plan::{
    Action, Canary, Deploy, Dispatch, Goal, Limits, OnFailure, RegisterOptions, Request, RunOptions, Sources,
    Stop, Verify, show,
};
use crate::result::Failure;
use crate::verdict::prune::Policy;
use crate::verdict::{CheckPolicy, Checks};
use crate::{jobspec, status, words};

/// With no `--timeout`, how long a job may go without getting further.
const PATIENCE: Duration = Duration::from_secs(30 * 60);
const DRAIN_DEADLINE: Duration = Duration::from_secs(60 * 60);
const LOG_LINES: usize = 30;

pub enum Task {
    Execute(Request),
    Show(Request, show::Options),
    Render(Request),
    Status(status::Request),
    Init,
    Drain(Vec<String>, DrainOptions),
    Undrain { nodes: Vec<String>, eligible: bool, deadline: Deadline },
    Prune(PruneOptions),
}

impl Task {
    pub(super) fn request(&mut self) -> Option<&mut Request> {
        match self {
            Self::Execute(request) | Self::Show(request, _) | Self::Render(request) => Some(request),
            _ => None,
        }
    }
}

/// What a command's own arguments do not hold.
pub struct Flags<'a> {
    /// Of the command.
    pub matches: &'a ArgMatches,
    pub retry_for: Duration,
    pub shows_values: bool,
}

impl Flags<'_> {
    pub(super) fn task(&self, command: Command) -> Result<Task, Failure> {
        let (action, options, is_dry_run) = match command {
            Command::Deploy(args) => return self.deploy(args),
            Command::Plan(args) => return Ok(self.plan(args)),
            Command::Render(args) => {
                let sources = self.sources(args.path.into_iter().collect(), Vec::new(), args.jobspecs);
                let register = RegisterOptions {
                    pin_images: Some(args.pin_images).into(),
                    ..RegisterOptions::default()
                };
                let action = Action::Deploy(Box::new(Deploy { sources, register, saved_plan: None }));
                return Ok(Task::Render(Request::new(action, RunOptions::default())));
            }
            Command::Status(args) => {
                return Ok(Task::Status(status::Request {
                    jobs: args.jobs,
                    with_history: args.history,
                    project: None,
                }));
            }
            Command::Init => return Ok(Task::Init),
            Command::Wait(args) => {
                if args.canary == CanaryMode::Promote {
                    return Err(Failure::usage("wait never writes, so it cannot take --canary promote")
                        .hint("use `nomad-gate promote`"));
                }
                let options = RunOptions {
                    is_parallel: true,
                    ..self.gated(args.canary.into(), args.verify, &args.verdict)?
                };
                (
                    Action::Wait {
                        jobs: self.sources(args.jobs, Vec::new(), args.jobspecs),
                        version: args.job_version,
                    },
                    options,
                    false,
                )
            }
            Command::Promote(args) => {
                require_one_job("--job-version", args.job_version, &args.jobs)?;
                let canary = if args.jobs.len() == 1 { Canary::Promote } else { Canary::PromoteTogether };
                let options = RunOptions {
                    on_failure: on_failure(&args.rollback),
                    probes: args.probes.probing.probes()?,
                    ..self.gated(canary, args.verify, &args.verdict)?
                };
                let named = Action::Promote { jobs: args.jobs, version: args.job_version };
                (args.from.map_or(named, Action::PromoteFrom), options, false)
            }
            Command::Rollback(args) => {
                require_one_job("--to", args.to, &args.jobs)?;
                let options = RunOptions {
                    is_parallel: args.schedule.parallel,
                    probes: args.probes.probing.probes()?,
                    ..self.gated(Canary::Promote, args.verify, &args.verdict)?
                };
                let named = Action::Rollback { jobs: args.jobs, to: args.to };
                (args.from.map_or(named, Action::RollbackFrom), options, args.schedule.dry_run)
            }
            Command::Restart(args) => {
                let options = RunOptions {
                    on_failure: OnFailure::FailDeployment,
                    probes: args.probes.probing.probes()?,
                    is_parallel: args.schedule.parallel,
                    ..self.gated(args.canary.into(), args.verify, &args.verdict)?
                };
                (Action::Restart(args.jobs), options, args.schedule.dry_run)
            }
            Command::Stop(args) => {
                let limits = Limits {
                    deadline: Deadline::after(args.timeout),
                    log_lines: LOG_LINES,
                    ..Limits::default()
                };
                let options = RunOptions {
                    goal: Goal::Stopped,
                    limits,
                    is_parallel: args.schedule.parallel,
                    ..RunOptions::default()
                };
                let stop =
                    Stop { purge: args.purge, if_exists: args.if_exists, children: args.children.into() };
                (
                    Action::Stop(self.sources(args.jobs, Vec::new(), args.jobspecs), stop),
                    options,
                    args.schedule.dry_run,
                )
            }
            Command::Dispatch(args) => return Ok(self.dispatch(args)),
            Command::Drain(args) => return self.drain(args),
            Command::Undrain(args) => {
                let deadline = Deadline::after(args.timeout);
                return Ok(Task::Undrain { nodes: args.nodes, eligible: !args.keep_ineligible, deadline });
            }
            Command::Prune(args) => return Ok(prune(args)),
            Command::Completions { .. } => {
                return Err(Failure::usage("completions are printed before any run"));
            }
        };
        let request = Request::new(action, options);
        Ok(if is_dry_run { Task::Show(request, show::Options::default()) } else { Task::Execute(request) })
    }

    fn deploy(&self, args: jobs::Deploy) -> Result<Task, Failure> {
        let mut options =
            self.gated(args.canary.map_or(Canary::AsJobspec, Canary::from), args.verify, &args.verdict)?;
        options.on_failure = on_failure(&args.rollback);
        options.is_parallel = args.parallel;
        options.probes = args.probes.probing.probes()?;
        if args.detach {
            (options.goal, options.on_failure) = (Goal::Accepted, OnFailure::Leave);
        }
        let register = RegisterOptions {
            preflight: args.preflight.into(),
            pin_images: args.pin_images.into(),
            rerun: args.rerun,
            retry_failed: args.retry_failed.into(),
            submit_variables: args.submit_vars,
            check_index: args.check_index,
            eval_priority: args.eval_priority,
            ..register(&args.preserve)
        };
        let sources = self.sources(args.paths, args.first, args.jobspecs);
        let deploy = Box::new(Deploy { sources, register, saved_plan: args.plan });
        let request = Request::new(Action::Deploy(deploy), options);
        Ok(if args.output { Task::Render(request) } else { Task::Execute(request) })
    }

    fn plan(&self, args: jobs::Plan) -> Task {
        let register = RegisterOptions {
            preflight: args.preflight.into(),
            pin_images: args.pin_images.into(),
            ..register(&args.preserve)
        };
        let mut sources = self.sources(args.paths, args.first, args.jobspecs);
        sources.variables.keeps_files = true;
        let action = Action::Deploy(Box::new(Deploy { sources, register, saved_plan: None }));
        let show = show::Options {
            shows_diff: args.diff != Some(false),
            shows_values: self.shows_values,
            fails_on_changes: args.fail_on_changes,
        };
        Task::Show(Request::new(action, RunOptions::default()), show)
    }

    fn dispatch(&self, args: jobs::Dispatch) -> Task {
        let dispatch = Dispatch {
            meta: args.meta.into_iter().collect(),
            payload: args.payload.or(args.payload_operand),
            idempotency_token: args.idempotency_token,
            id_prefix_template: args.id_prefix_template,
            priority: args.priority,
        };
        let goal = if args.detach { Goal::Accepted } else { Goal::HealthyOrCompleted(Canary::Hold) };
        let options = RunOptions { goal, limits: self.limits(&args.verdict), ..RunOptions::default() };
        Task::Execute(Request::new(Action::Dispatch(args.job, dispatch), options))
    }

    fn drain(&self, args: nodes::Drain) -> Result<Task, Failure> {
        if args.deadline.is_some_and(|deadline| deadline.is_zero()) {
            return Err(Failure::usage("--deadline must be above 0s").hint("use --force or --no-deadline"));
        }
        let message = args.message.map(|message| ("message".to_owned(), message));
        let options = DrainOptions {
            deadline: match (args.force, args.no_deadline) {
                (true, _) => DrainDeadline::Now,
                (_, true) => DrainDeadline::Never,
                _ => DrainDeadline::After(args.deadline.unwrap_or(DRAIN_DEADLINE)),
            },
            spares_batch_work: args.deadline.is_none() && !args.force && !args.no_deadline,
            ignore_system: args.ignore_system,
            meta: args.meta.into_iter().chain(message).collect(),
            cancels: !args.no_abort,
            keep_ineligible: args.keep_ineligible,
            is_dry_run: args.dry_run,
            run_deadline: args.timeout.map(Deadline::after),
            placement_timeout: args.placement_timeout,
            checks: self.checks(args.checks),
            log_lines: args.log_lines,
            probes: args.probing.probes()?,
        };
        Ok(Task::Drain(args.nodes, options))
    }

    /// Refuses a soak that could only time out.
    fn gated(&self, canary: Canary, gates: VerifyArgs, verdict: &VerdictArgs) -> Result<RunOptions, Failure> {
        if let Some((soak, timeout)) =
            gates.soak.zip(verdict.timeout).filter(|(soak, timeout)| !timeout.is_zero() && soak >= timeout)
        {
            let (soak, timeout) = (words::span(soak), words::span(timeout));
            return Err(Failure::usage(format!("--soak {soak} does not fit in --timeout {timeout}")));
        }
        Ok(RunOptions {
            goal: Goal::HealthyOrCompleted(canary),
            soak: gates.soak,
            limits: Limits { rollback_timeout: gates.rollback_timeout, ..self.limits(verdict) },
            verify: self.commands(gates)?,
            ..RunOptions::default()
        })
    }

    /// A `--verify-job` belongs to the `--verify` before it, or to the only one.
    fn commands(&self, args: VerifyArgs) -> Result<Vec<Verify>, Failure> {
        let positions = |flag| Vec::from_iter(self.matches.indices_of(flag).into_iter().flatten());
        let of_commands = positions("verify");
        let new = |command| Verify { command, timeout: args.verify_timeout, ..Verify::default() };
        let mut commands: Vec<Verify> = args.verify.into_iter().map(new).collect();
        for (job, position) in args.verify_job.into_iter().zip(positions("verify_job")) {
            let before = of_commands.iter().rposition(|command| *command < position || commands.len() == 1);
            let Some(command) = before.and_then(|before| commands.get_mut(before)) else {
                return Err(Failure::usage(format!("--verify-job {job} comes before every --verify"))
                    .hint("with several commands, put each --verify-job after its own --verify"));
            };
            command.jobs.push(job);
        }
        Ok(commands)
    }

    fn limits(&self, args: &VerdictArgs) -> Limits {
        Limits {
            progress_timeout: args.progress_timeout,
            placement_timeout: args.placement_timeout,
            max_failures: if args.no_fail_fast { None } else { Some(args.max_failures.into()) },
            log_lines: args.log_lines,
            follows_logs: args.follow,
            checks: self.checks(args.checks),
            ..Limits::default().with_timeout(args.timeout, PATIENCE)
        }
    }

    fn checks(&self, mode: ChecksMode) -> CheckPolicy {
        let mode = match mode {
            ChecksMode::Auto => Checks::Auto,
            ChecksMode::Required => Checks::Required,
            ChecksMode::Optional => Checks::Optional,
        };
        CheckPolicy { mode, retry_for: self.retry_for }
    }

    fn sources(&self, paths: Vec<String>, first: Vec<String>, args: JobspecArgs) -> Sources {
        let from_environment = std::env::vars_os().filter_map(|(name, value)| {
            Some((
                name.to_str()?.strip_prefix("NOMAD_VAR_")?.to_owned(),
                value.to_string_lossy().into_owned(),
            ))
        });
        let is_inherited = |name| {
            self.matches.value_source(name) == Some(ValueSource::EnvVariable)
                && super::connection::is_nomad_task()
        };
        let given = |name| {
            let value = self.matches.get_one::<String>(name).map(|value| value.trim().to_owned());
            value.filter(|value| !value.is_empty() && !is_inherited(name))
        };
        Sources {
            paths,
            first,
            variables: jobspec::Options {
                vars: args.var,
                var_files: args.var_file,
                env: from_environment.collect(),
                sensitive: args.sensitive_var,
                json: args.json,
                lenient: args.hcl2_strict == Some(false),
                ..jobspec::Options::default()
            },
            consul_namespace: args.consul_namespace,
            vault_namespace: args.vault_namespace,
            namespace: given("namespace"),
            region: given("region"),
        }
    }
}

impl From<CanaryMode> for Canary {
    fn from(mode: CanaryMode) -> Self {
        match mode {
            CanaryMode::Hold => Self::Hold,
            CanaryMode::Promote => Self::Promote,
            CanaryMode::Wait => Self::Wait,
        }
    }
}

fn prune(args: nodes::Prune) -> Task {
    Task::Prune(PruneOptions {
        policy: Policy { down_for: args.down_for, include_undrained: args.include_undrained },
        filter: NodeFilter {
            datacenters: args.datacenter,
            node_pools: args.node_pool,
            classes: args.class,
            names: args.name,
        },
        max: args.max,
        is_dry_run: !args.yes,
        deadline: Deadline::after(args.timeout),
    })
}

fn require_one_job(flag: &str, value: Option<u64>, jobs: &[String]) -> Result<(), Failure> {
    if value.is_some() && jobs.first().is_none_or(|first| jobs.iter().any(|job| job != first)) {
        return Err(Failure::usage(format!("{flag} is about one job, and there are several")));
    }
    Ok(())
}

fn on_failure(args: &RollbackArgs) -> OnFailure {
    match args.rollback {
        Some(false) => OnFailure::FailDeployment,
        flag => OnFailure::Rollback { is_whole_release: flag.is_some(), is_asked_for: flag.is_some() },
    }
}

fn register(args: &PreserveArgs) -> RegisterOptions {
    RegisterOptions {
        preserve_counts: args.preserve_counts.into(),
        preserve_resources: args.preserve_resources,
        policy_override: args.policy_override,
        ..RegisterOptions::default()
    }
}
