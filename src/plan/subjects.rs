//! Which jobs a request is about, what it wants of each, and in which order.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::load::{Entry, LoadedJob};
use super::request::{Action, Deploy, Dispatch, Project, Request, RunOptions, Sources, Stop};
use super::submission::Registration;
use super::{load, members, operands, order, saved};
use crate::cluster::Cluster;
use crate::jobspec::Problem;
use crate::result::{
    self, Code, Events, Fact, Failure, Finding, JobFacts, JobKey, JobResult, Outcome, Record, Recorder,
    RunResult,
};
use crate::words;

const FOLDER_RULE: &str =
    "a folder stands for its own *.nomad, *.nomad.hcl and *.nomad.json files; `nomad-gate init` takes any";

pub struct Subject {
    pub key: JobKey,
    /// What a project file calls it.
    pub name: String,
    pub wanted: Wanted,
    pub needs: Vec<usize>,
    /// Of the jobs before it, those that it depends on, and does not merely follow in a list.
    pub requires: Vec<usize>,
    pub recorder: Recorder,
}

#[derive(Clone)]
pub enum Wanted {
    Deploy(Box<Registration>),
    Wait(Option<u64>),
    Promote(Option<u64>),
    Restart,
    Stop(Stop),
    Dispatch(Dispatch),
    Rollback(Option<u64>),
    /// Stops a project's job that is no longer in its repository.
    Prune,
    /// Takes back what an earlier run did to the job.
    Undo(Box<JobFacts>),
    /// Goes on with what an earlier run did to the job, and may roll it back.
    Adopt(Box<JobFacts>),
}

/// `None` if a jobspec has been refused, and has that as its result.
pub fn of(request: &Request, cluster: &Cluster, events: &Events) -> Result<Option<Vec<Subject>>, Failure> {
    let options = &request.options;
    if let Some(project) = &request.project
        && let Some(subjects) = members::subjects(request, project, cluster, events)?
    {
        return Ok(Some(subjects));
    }
    let by_id = |ids: &[String], wanted: Wanted| {
        let mut seen = HashSet::new();
        let distinct = ids.iter().filter(|id| seen.insert(*id));
        let jobs: Vec<_> = distinct.map(|id| (JobKey::new(id), wanted.clone())).collect();
        (order::fill(jobs.len(), 0, options.is_parallel), jobs)
    };
    let (needs, jobs) = match &request.action {
        Action::Deploy(deploy) => return of_jobspecs(deploy, request, cluster, events),
        Action::Wait { jobs, version } => {
            return of_operands(jobs, Wanted::Wait(*version), options, cluster, events);
        }
        Action::Promote { jobs, version } => by_id(jobs, Wanted::Promote(*version)),
        Action::Rollback { jobs, to } => by_id(jobs, Wanted::Rollback(*to)),
        Action::Restart(jobs) => by_id(jobs, Wanted::Restart),
        Action::Stop(jobs, stop) => return of_operands(jobs, Wanted::Stop(*stop), options, cluster, events),
        Action::Dispatch(job, dispatch) => {
            by_id(std::slice::from_ref(job), Wanted::Dispatch(dispatch.clone()))
        }
        Action::PromoteFrom(path) => to_promote(path, options)?,
        Action::RollbackFrom(path) => to_undo(path, options)?,
    };
    let subject = |((key, wanted), needs)| open(key, wanted, needs, cluster, events);
    Ok(Some(jobs.into_iter().zip(needs).map(subject).collect()))
}

pub fn open(key: JobKey, wanted: Wanted, needs: Vec<usize>, cluster: &Cluster, events: &Events) -> Subject {
    let recorder = Recorder::open(events, Record::of_job(&key.id, cluster.for_job(&key).nomad.namespace()));
    let what = if matches!(wanted, Wanted::Dispatch(_)) { "started" } else { "changed" };
    recorder.tell(Fact::Observed(format!("nothing was {what}")));
    Subject { name: key.id.clone(), key, wanted, needs, requires: Vec::new(), recorder }
}

/// An operand is a job's ID if Nomad has such a job, as for a job `api` beside a folder `api`.
fn of_operands(
    sources: &Sources,
    wanted: Wanted,
    options: &RunOptions,
    cluster: &Cluster,
    events: &Events,
) -> Result<Option<Vec<Subject>>, Failure> {
    let mut keys = Vec::new();
    let mut left_out = Vec::new();
    for operand in &sources.paths {
        if !operands::may_be_jobspec(operand) || cluster.nomad.job(operand)?.is_some() {
            keys.push(JobKey::new(operand));
            continue;
        }
        let operand_alone = std::slice::from_ref(operand);
        let paths = operands::expand(&[], operand_alone)?.paths;
        let defined = load::keys(&paths, sources, cluster)?;
        // The job `api` has been purged, and the others in the folder `api` were never meant.
        let is_of_one = defined.iter().any(|key| key.id == *operand);
        left_out.extend(operands::left_out(operand_alone, &paths).into_iter().filter(|_| !is_of_one));
        keys.extend(defined.into_iter().filter(|key| !is_of_one || key.id == *operand));
    }
    let mut seen = Vec::new();
    keys.retain(|key| {
        !seen.contains(&cluster.whole_key(key)) && {
            seen.push(cluster.whole_key(key));
            true
        }
    });
    if matches!(wanted, Wanted::Wait(Some(_))) && keys.len() > 1 {
        return Err(Failure::usage("--job-version is about one job, and there are several"));
    }
    let needs = order::fill(keys.len(), 0, options.is_parallel);
    let subject = |(key, needs)| open(key, wanted.clone(), needs, cluster, events);
    let subjects = Vec::from_iter(keys.into_iter().zip(needs).map(subject));
    tell_left_out(&left_out, FOLDER_RULE, subjects.first().map(|first| &first.recorder));
    Ok(Some(subjects))
}

#[derive(Default)]
pub struct Loaded {
    pub jobs: Vec<LoadedJob>,
    names: Vec<String>,
    needs: order::Needs,
    requires: order::Needs,
}

/// `None` if a jobspec has been refused, and has that as its result.
pub fn load(
    deploy: &Deploy,
    project: Option<&Project>,
    is_parallel: bool,
    cluster: &Cluster,
    events: &Events,
) -> Result<Option<Loaded>, Failure> {
    let sources = &deploy.sources;
    let Some((project, all)) = project.and_then(|project| Some((project, project.jobs.as_ref()?))) else {
        let operands = operands::expand(&sources.first, &sources.paths)?;
        require_one_job(deploy, operands.paths.len())?;
        let needs = order::fill(operands.paths.len(), operands.first, is_parallel);
        let entries: Vec<_> = operands
            .paths
            .iter()
            .zip(&needs)
            .map(|(path, needs)| Entry::new(path, deploy, !needs.is_empty()))
            .collect();
        let Some(jobs) = load::jobs(&entries, sources, &BTreeSet::new(), cluster, events) else {
            return Ok(None);
        };
        let left_out = operands::left_out(&sources.paths, &operands.paths);
        tell_left_out(&left_out, FOLDER_RULE, jobs.first().map(|first| &first.recorder));
        let requires = (0..jobs.len()).map(|position| (0..position.min(operands.first)).collect()).collect();
        return Ok(Some(Loaded {
            names: jobs.iter().map(|job| job.key.id.clone()).collect(),
            jobs,
            needs,
            requires,
        }));
    };
    let names = || all.jobs.iter().map(|job| job.name.as_str());
    if let Some(unknown) = sources.paths.iter().find(|operand| names().all(|name| name != *operand)) {
        let problem = Problem::new(format!(
            "the project has no job \"{unknown}\" in this environment; its operands are job IDs"
        ));
        return Err(problem.suggest_nearest(unknown, names()).into());
    }
    let (chosen, left_out): (Vec<_>, Vec<_>) =
        all.jobs.iter().partition(|job| sources.paths.is_empty() || sources.paths.contains(&job.name));
    require_one_job(deploy, chosen.len())?;
    let positions: HashMap<&str, usize> = chosen.iter().map(|job| job.name.as_str()).zip(0..).collect();
    let requires: order::Needs = chosen
        .iter()
        .map(|job| job.needs.iter().filter_map(|need| positions.get(need.as_str()).copied()).collect())
        .collect();
    let entries: Vec<_> = chosen
        .iter()
        .zip(&requires)
        .map(|(job, requires)| {
            let entry = Entry::new(&job.path, deploy, !requires.is_empty());
            match project.own.get(&job.name).and_then(|own| own.deploy.as_ref()) {
                Some((register, variables)) => Entry { register: *register, variables, ..entry },
                None => entry,
            }
        })
        .collect();
    let Some(jobs) = load::jobs(&entries, sources, &all.variables, cluster, events) else { return Ok(None) };
    tell_left_out(
        &Vec::from_iter(left_out.iter().map(|job| job.name.clone())),
        "only a run with no operand takes the whole project, and prunes",
        jobs.first().map(|first| &first.recorder),
    );
    Ok(Some(Loaded {
        jobs,
        names: chosen.iter().map(|job| job.name.clone()).collect(),
        needs: order::direct(&requires),
        requires,
    }))
}

fn require_one_job(deploy: &Deploy, jobs: usize) -> Result<(), Failure> {
    if deploy.register.check_index.is_some() && jobs > 1 {
        return Err(Failure::usage("--check-index is about one job, and there are several jobspecs")
            .hint("--plan does the same for several"));
    }
    Ok(())
}

fn tell_left_out(names: &[String], hint: &str, recorder: Option<&Recorder>) {
    if let Some(recorder) = recorder.filter(|_| !names.is_empty()) {
        let message = format!("this run leaves out {}", words::some_of(names, 10));
        recorder.note(Finding::notice(Code::LeftOut, message).hint(hint));
    }
}

fn of_jobspecs(
    deploy: &Deploy,
    request: &Request,
    cluster: &Cluster,
    events: &Events,
) -> Result<Option<Vec<Subject>>, Failure> {
    let saved_plan = deploy.saved_plan.as_deref().map(|path| result::read(path, &["plan"])).transpose()?;
    let loaded = load(deploy, request.project.as_ref(), request.options.is_parallel, cluster, events)?;
    let Some(Loaded { mut jobs, names, needs, requires }) = loaded else { return Ok(None) };
    if let Some(plan) = &saved_plan
        && !saved::attach(&plan.jobs, &mut jobs, cluster)?
    {
        return Ok(None);
    }
    let subject = |(((job, name), needs), requires): (((LoadedJob, _), _), _)| Subject {
        key: job.key,
        name,
        wanted: Wanted::Deploy(Box::new(job.registration)),
        needs,
        requires,
        recorder: job.recorder,
    };
    let mut subjects: Vec<Subject> =
        jobs.into_iter().zip(names).zip(needs).zip(requires).map(subject).collect();
    if let Some(project) = request.project.as_ref().filter(|_| deploy.sources.paths.is_empty()) {
        let was_planned = |key: &JobKey| {
            saved_plan
                .as_ref()
                .is_none_or(|plan| plan.jobs.iter().any(|one| one.job.id.as_ref() == Some(&key.id)))
        };
        for key in members::removed(project, &subjects, cluster)?.into_iter().filter(was_planned) {
            subjects.push(open(key, Wanted::Prune, Vec::new(), cluster, events));
        }
    }
    Ok(Some(subjects))
}

type Ordered = (order::Needs, Vec<(JobKey, Wanted)>);

/// The jobs that the run changed and did not leave waiting are judged too, since they are a part of its release.
fn to_promote(path: &str, options: &RunOptions) -> Result<Ordered, Failure> {
    let run = result::read(path, &["deploy", "restart", "wait"])?;
    if !run.outcome().is_pass() {
        let message =
            format!("the run in {path} ended as {}, so its release is not whole", run.outcome().name());
        return Err(Failure::usage(message).hint("deploy it again, or name the jobs to promote"));
    }
    let taken = take_up(&run, options, |one| one.job.changed || one.was_left_waiting(), Wanted::Adopt);
    Ok((order::fill(taken.len(), 0, false), taken.into_iter().map(|(_, job)| job).collect()))
}

fn to_undo(path: &str, options: &RunOptions) -> Result<Ordered, Failure> {
    let run = result::read(path, &["deploy", "restart", "rollback"])?;
    let taken = take_up(&run, options, |one| one.job.changed || one.is_in_doubt(), Wanted::Undo);
    if !taken.iter().any(|(_, (_, wanted))| matches!(wanted, Wanted::Undo(_))) {
        let message = format!("the run in {path} changed no job, so there is nothing to take back");
        return Err(Failure::new(Outcome::Invalid, Code::NowhereToGo, message)
            .hint("give the result of the run that did, or name the jobs"));
    }
    let (positions, jobs): (Vec<usize>, Vec<_>) = taken.into_iter().rev().unzip();
    let needs = if options.is_parallel { order::fill(run.jobs.len(), 0, true) } else { needs_of(&run) };
    Ok((order::reversed(&needs, &positions), jobs))
}

/// The jobs of an earlier run that this one is about, with their positions. Those that it has no work for
/// are judged if a gate needs them: by name, or because it would have no service otherwise.
fn take_up(
    run: &RunResult,
    options: &RunOptions,
    has_work: impl Fn(&JobResult) -> bool,
    work: fn(Box<JobFacts>) -> Wanted,
) -> Vec<(usize, (JobKey, Wanted))> {
    let gates_need_all =
        options.has_gates() && !run.jobs.iter().any(|one| has_work(one) && !one.job.is_batch());
    let take = |(position, one): (usize, &JobResult)| {
        let key = one.job.key()?;
        let is_gated = gates_need_all || options.verifies_by_name(&key.id);
        let wanted = match (has_work(one), is_gated) {
            (true, true) if one.job.is_batch() => Wanted::Wait(None),
            (true, _) => work(Box::new(one.job.clone())),
            (false, true) if options.verifies_by_name(&key.id) || !one.job.is_batch() => Wanted::Wait(None),
            (false, _) => return None,
        };
        Some((position, (key, wanted)))
    };
    run.jobs.iter().enumerate().filter_map(take).collect()
}

/// A result file that does not give the order is taken to have gone in turn.
fn needs_of(run: &RunResult) -> order::Needs {
    let of_job = |(position, one): (usize, &JobResult)| match &one.job.needs {
        Some(ids) => (0..position)
            .filter(|at| run.jobs[*at].job.id.as_ref().is_some_and(|id| ids.contains(id)))
            .collect(),
        None => position.checked_sub(1).into_iter().collect(),
    };
    run.jobs.iter().enumerate().map(of_job).collect()
}
