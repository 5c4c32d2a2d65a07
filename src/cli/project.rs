//! A job command in a project: its file's settings become flags, once for the run and once for each job with its own.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command};

use super::{Parsed, Task, metrics, settings, values};
use crate::http::without_credentials;
use crate::jobspec::Problem;
use crate::jobspec::settings::Setting;
use crate::plan::{Action, Goal, JobOptions, OnFailure, Project, Request, may_be_jobspec};
use crate::project::{FILE_NAME, Jobs, ProjectFile};
use crate::record::Environment;
use crate::result::Failure;

#[derive(Args)]
#[command(next_help_heading = "Project")]
pub struct ProjectArgs {
    /// The project's environment; operands are then job IDs, and none means every job
    #[arg(long, value_name = "NAME", value_parser = values::name)]
    pub env: Option<String>,
    /// The project file [default: nomad-gate.hcl, with --env or with no operand]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

/// `None` for a command line that is not about a project.
pub fn file(given: &ArgMatches, command: &Command) -> Result<Option<ProjectFile>, Failure> {
    if !settings::takes(command, "config") {
        return Ok(None);
    }
    let (config, environment) = (given.get_one::<PathBuf>("config"), given.get_one::<String>("env"));
    let operand = command.get_positionals().next();
    let has_operand = operand
        .iter()
        .map(|arg| arg.get_id().as_str())
        .chain(["from", "first"])
        .any(|id| settings::is_flag(given, id));
    let path = config.map_or(Path::new(FILE_NAME), PathBuf::as_path);
    if config.is_some() || environment.is_some() || (!has_operand && path.exists()) {
        return Ok(Some(ProjectFile::read(path, environment.map(String::as_str))?));
    }
    let mut paths = given.try_get_many::<String>("paths").ok().flatten().into_iter().flatten();
    if let Some(name) = paths.find(|name| path.exists() && !may_be_jobspec(name) && !Path::new(name).exists())
    {
        return Err(Failure::usage(format!("cannot read the jobspec {name}: there is no such file"))
            .hint(format!("for a job of the project, add --env NAME, or --config {FILE_NAME}")));
    }
    let needs_operand = !has_operand && command.get_name() != "status"
        || settings::is_flag(given, "first") && !settings::is_flag(given, "paths");
    match operand.and_then(|arg| arg.get_value_names()?.first()).filter(|_| needs_operand) {
        Some(name) => Err(Failure::usage(format!(
            "the following required arguments were not provided: <{name}>"
        ))
        .hint(format!(
            "name what it is for, or run it beside a {FILE_NAME}, which `nomad-gate init` writes"
        ))),
        None if settings::is_flag(given, "prune") => Err(Failure::usage(
            "--prune needs a project, whose record says which jobs are its own".to_owned(),
        )
        .hint("run `nomad-gate init`")),
        None => Ok(None),
    }
}

/// `shown` is the whole definition, and `parse` reads the command line with more flags before the user's own.
pub fn apply(
    file: &ProjectFile,
    given: &ArgMatches,
    command: &Command,
    shown: &Command,
    parse: impl Fn(Vec<OsString>) -> Result<Parsed, Failure>,
) -> Result<Parsed, Failure> {
    shown.find_subcommand("deploy").map_or(Ok(()), |deploy| settings::check(file, deploy))?;
    if settings::is_flag(given, "first") {
        return Err(Failure::usage("--first is for jobspecs; a project's jobs go by their `needs`"));
    }
    let read = |job: Option<&str>| {
        let in_force = settings::in_force(&file.settings(job), command, given);
        let mut parsed = parse(settings::flags(&in_force, command, file.folder()))?;
        if let Some(request) = parsed.task.request() {
            adapt(request, &in_force, job.is_some_and(|job| sets_verify(file, job)), file);
        }
        if let Some(job) = job {
            add_blocks(&mut parsed, job, &in_force, file, given, command)?;
        }
        Ok::<_, Failure>((parsed, in_force))
    };
    let (mut parsed, in_force) = read(None)?;
    for block in file.all_layers().flat_map(|layer| layer.jobs.values()).flat_map(|job| &job.blocks) {
        match block.kind.as_str() {
            "metric" => _ = metrics::of_block(block)?,
            _ => _ = parsed.probing.of_block(block, given)?,
        }
    }
    in_force.iter().try_for_each(|setting| require_same_as_variable(setting, given, command))?;
    let mut own = BTreeMap::new();
    for name in file
        .layers()
        .flat_map(|layer| layer.jobs.iter())
        .filter(|(_, job)| !job.settings.is_empty() || !job.blocks.is_empty())
        .map(|(name, _)| name)
        .collect::<BTreeSet<_>>()
    {
        if let Some(Request { action, options, .. }) = read(Some(name))?.0.task.request() {
            let deploy = if let Action::Deploy(deploy) = action {
                Some((deploy.register, deploy.sources.variables.clone()))
            } else {
                None
            };
            own.insert(name.clone(), JobOptions { run: options.clone(), deploy });
        }
    }
    let namespace = parsed.settings.nomad.namespace.clone().unwrap_or_else(|| "default".into());
    let environment = Environment { project: file.name.clone(), name: file.environment.clone(), namespace };
    let mut project = Project {
        environment,
        environments: file.environments.keys().cloned().collect(),
        jobs: None,
        own,
        prunes: parsed.prunes,
    };
    if let Task::Status(request) = &mut parsed.task {
        // They only show which jobs have been removed since the last deploy.
        request.project = Some(Project { jobs: Jobs::find(file).ok(), ..project });
    } else if let Some(request) = parsed.task.request() {
        if let Action::Deploy(deploy) = &request.action {
            project.jobs = Some(Jobs::find(file)?);
            request.options.is_soak_optional &= !deploy.sources.paths.is_empty();
        }
        request.project = Some(project);
    }
    Ok(parsed)
}

/// A job's probes and metrics, for the commands that run them. `plan` only foresees what a probe would lose.
fn add_blocks(
    parsed: &mut Parsed,
    job: &str,
    in_force: &[&Setting],
    file: &ProjectFile,
    given: &ArgMatches,
    command: &Command,
) -> Result<(), Failure> {
    let Some(Request { options, .. }) = parsed.task.request() else { return Ok(()) };
    let is_on = |switch: &str| match (
        given.try_get_one::<bool>(switch),
        in_force.iter().rfind(|one| one.key == switch),
    ) {
        _ if !settings::takes(command, switch) => false,
        (Ok(Some(flag)), _) => *flag,
        (_, Some(setting)) => values::go_bool(&settings::text(&setting.value)).unwrap_or(true),
        (_, None) => true,
    };
    let has_probes = is_on("probes") || options.goal == Goal::Planned;
    for block in file.blocks(job, "probe").into_iter().filter(|_| has_probes) {
        options.probes.push(parsed.probing.of_block(block, given)?);
    }
    for block in file.blocks(job, "metric").into_iter().filter(|_| is_on("metrics")) {
        options.metrics.push(metrics::of_block(block)?);
    }
    Ok(())
}

fn sets_verify(file: &ProjectFile, job: &str) -> bool {
    file.layers()
        .filter_map(|layer| layer.jobs.get(job))
        .flat_map(|block| &block.settings)
        .any(|setting| setting.key == "verify")
}

/// What a project does otherwise than the same flags would.
fn adapt(
    Request { action, options, .. }: &mut Request,
    in_force: &[&Setting],
    has_own_verify: bool,
    file: &ProjectFile,
) {
    let is_set = |key: &str| in_force.iter().any(|setting| setting.key == key);
    options.is_soak_optional = is_set("soak");
    for verify in options.verify.iter_mut().filter(|_| is_set("verify")) {
        (verify.folder, verify.is_own) = (file.folder().into(), has_own_verify);
    }
    if let OnFailure::Rollback { is_whole_release, .. } = &mut options.on_failure {
        *is_whole_release = true;
    }
    if let Action::Deploy(deploy) = action {
        deploy.sources.variables.folder = file.folder().into();
    }
}

/// A runner that is set up for production must not quietly ship staging's file, nor the other way round.
fn require_same_as_variable(
    Setting { key, value, at }: &Setting,
    given: &ArgMatches,
    command: &Command,
) -> Result<(), Problem> {
    if !["address", "namespace", "region"].contains(&key.as_str())
        || given.value_source(key) != Some(ValueSource::EnvVariable)
    {
        return Ok(());
    }
    let plain = |text: &str| without_credentials(text.trim()).trim_end_matches('/').to_owned();
    let (theirs, ours) = (
        plain(given.get_one::<String>(key).map_or("", String::as_str)),
        plain(value.as_str().unwrap_or_default()),
    );
    let is_inherited = key != "address" && super::connection::is_nomad_task();
    if theirs.is_empty() || theirs == ours || theirs == "*" || is_inherited {
        return Ok(());
    }
    let variable = command
        .get_arguments()
        .find(|arg| arg.get_id() == key)
        .and_then(clap::Arg::get_env)
        .unwrap_or_default();
    Err(Problem::on(
        at,
        format!("the project file has {key} \"{ours}\", but {} says \"{theirs}\"", variable.display()),
    )
    .hint(format!("unset the variable, or give --{key} to override both")))
}
