//! Which jobs a request is about, what it wants of each, and in which order.

use std::collections::HashSet;

use super::request::{Action, Deploy, Dispatch, Request, RunOptions, Sources, Stop};
use super::submission::Registration;
use super::{load, operands, order, saved};
use crate::cluster::Cluster;
use crate::result::{
    self, Code, Events, Fact, Failure, JobKey, JobResult, Outcome, Record, Recorder, RunResult,
};

pub struct Subject {
    pub key: JobKey,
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
    /// Takes back what an earlier run did to the job.
    Undo(Box<JobResult>),
    /// Goes on with what an earlier run did to the job, and may roll it back.
    Adopt(Box<JobResult>),
}

/// `None` if a jobspec has been refused, and has that as its result.
pub fn of(request: &Request, cluster: &Cluster, events: &Events) -> Result<Option<Vec<Subject>>, Failure> {
    let options = &request.options;
    let by_id = |ids: &[String], wanted: Wanted| {
        let mut seen = HashSet::new();
        let distinct = ids.iter().filter(|id| seen.insert(*id));
        let jobs: Vec<_> = distinct.map(|id| (JobKey::new(id), wanted.clone())).collect();
        (order::fill(jobs.len(), 0, options.is_parallel), jobs)
    };
    let (needs, jobs) = match &request.action {
        Action::Deploy(deploy) => return of_jobspecs(deploy, options, cluster, events),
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

fn open(key: JobKey, wanted: Wanted, needs: Vec<usize>, cluster: &Cluster, events: &Events) -> Subject {
    let recorder = Recorder::open(events, Record::of_job(&key.id, cluster.for_job(&key).nomad.namespace()));
    let what = if matches!(wanted, Wanted::Dispatch(_)) { "started" } else { "changed" };
    recorder.tell(Fact::Observed(format!("nothing was {what}")));
    Subject { key, wanted, needs, requires: Vec::new(), recorder }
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
    for operand in &sources.paths {
        if !operands::may_be_jobspec(operand) || cluster.nomad.job(operand)?.is_some() {
            keys.push(JobKey::new(operand));
            continue;
        }
        let defined =
            load::keys(&operands::expand(&[], std::slice::from_ref(operand))?.paths, sources, cluster)?;
        // The job `api` has been purged, and the others in the folder `api` were never meant.
        let is_of_one = defined.iter().any(|key| key.id == *operand);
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
    Ok(Some(
        keys.into_iter()
            .zip(needs)
            .map(|(key, needs)| open(key, wanted.clone(), needs, cluster, events))
            .collect(),
    ))
}

fn of_jobspecs(
    deploy: &Deploy,
    options: &RunOptions,
    cluster: &Cluster,
    events: &Events,
) -> Result<Option<Vec<Subject>>, Failure> {
    let operands = operands::expand(&deploy.sources.first, &deploy.sources.paths)?;
    if deploy.register.check_index.is_some() && operands.paths.len() > 1 {
        return Err(Failure::usage("--check-index is about one job, and there are several jobspecs")
            .hint("--plan does the same for several"));
    }
    let saved_plan = deploy.saved_plan.as_deref().map(|path| result::read(path, &["plan"])).transpose()?;
    let needs = order::fill(operands.paths.len(), operands.first, options.is_parallel);
    let Some(mut jobs) = load::jobs(&operands.paths, deploy, &needs, cluster, events) else {
        return Ok(None);
    };
    if let Some(plan) = saved_plan
        && !saved::attach(&plan.jobs, &mut jobs, cluster)?
    {
        return Ok(None);
    }
    let subject = |(position, (job, needs)): (usize, (load::LoadedJob, _))| Subject {
        requires: (0..position.min(operands.first)).collect(),
        key: job.key,
        wanted: Wanted::Deploy(Box::new(job.registration)),
        needs,
        recorder: job.recorder,
    };
    Ok(Some(jobs.into_iter().zip(needs).enumerate().map(subject).collect()))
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
    work: fn(Box<JobResult>) -> Wanted,
) -> Vec<(usize, (JobKey, Wanted))> {
    let gates_need_all =
        options.has_gates() && !run.jobs.iter().any(|one| has_work(one) && !one.job.is_batch());
    let take = |(position, one): (usize, &JobResult)| {
        let key = one.job.key()?;
        let is_gated = gates_need_all || options.verifies_by_name(&key.id);
        let wanted = match (has_work(one), is_gated) {
            (true, true) if one.job.is_batch() => Wanted::Wait(None),
            (true, _) => work(Box::new(one.clone())),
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
