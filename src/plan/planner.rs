//! From a request to its plan. Every job is decided before any is acted on.

use super::job::{Decision, Plan, PlannedJob};
use super::request::{Action, Goal, Request, RunOptions};
use super::subjects::{self, Subject, Wanted};
use super::{deploy, dispatch, existing, gates, go_back, undo};
use crate::cluster::Cluster;
use crate::parallel;
use crate::result::{Events, Fact, Failure, Status, Step};

pub enum Refusal {
    OfRun(Failure),
    /// Some jobs could not be planned, and have that as their result. These are the others.
    OfJobs(Vec<PlannedJob>),
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self::OfRun(failure)
    }
}

pub fn make(request: &Request, cluster: &Cluster, events: &Events) -> Result<Plan, Refusal> {
    let options = &request.options;
    let cluster = &cluster.retrying_until(options.limits.deadline);
    let subjects = subjects::of(request, cluster, events)?.ok_or(Refusal::OfJobs(Vec::new()))?;
    for subject in &subjects {
        subject
            .recorder
            .tell(Fact::Needs(subject.needs.iter().map(|need| subjects[*need].key.id.clone()).collect()));
    }
    let planned = parallel::map_all(subjects, |subject| plan_job(subject, options, cluster));
    let is_whole = planned.iter().all(Option::is_some);
    let mut jobs: Vec<PlannedJob> = planned.into_iter().flatten().collect();
    if !is_whole {
        return Err(Refusal::OfJobs(jobs));
    }
    let kinds: Vec<_> = jobs.iter().map(|job| (job.key.id.as_str(), job.write.kind())).collect();
    for (gates, job) in gates::bind(options, &kinds)?.into_iter().zip(&mut jobs) {
        job.gates = gates;
    }
    let keeps_going =
        matches!(request.action, Action::Rollback { .. } | Action::RollbackFrom(_) | Action::Stop(..));
    Ok(Plan { jobs, keeps_going })
}

/// `None` if the job cannot have what was asked for, which is then its result.
fn plan_job(subject: Subject, options: &RunOptions, cluster: &Cluster) -> Option<PlannedJob> {
    let cluster = cluster.for_job(&subject.key);
    let recorder = subject.recorder.clone();
    recorder.tell(Fact::Started);
    recorder.tell(Fact::InRegion(cluster.nomad.region().map(Into::into)));
    let (step, awaited) = match subject.wanted {
        Wanted::Deploy(_) if options.goal != Goal::Planned => (Step::Jobspec, "Nomad to plan the job"),
        Wanted::Deploy(_) => (Step::Plan, "Nomad to plan the job"),
        _ => (Step::Plan, "the job's versions to be read"),
    };
    recorder.check(step.is(Status::Pending(awaited.into())));
    let decided = decide(&subject, options, &cluster).and_then(|decision| {
        recorder.check(step.is(Status::Passed(decision.description.clone())));
        deploy::look_ahead(&decision, options, &cluster, &recorder)?;
        Ok(decision)
    });
    let Decision { write, description, rollback_to } =
        decided.map_err(|failure| recorder.end(Err(failure))).ok()?;
    recorder.tell(Fact::Queued);
    let RunOptions { goal, on_failure, limits, .. } = *options;
    let Subject { key, needs, .. } = subject;
    Some(PlannedJob {
        key,
        needs,
        write,
        goal,
        gates: Vec::new(),
        on_failure,
        rollback_to,
        limits,
        description,
        recorder,
    })
}

fn decide(subject: &Subject, options: &RunOptions, cluster: &Cluster) -> Result<Decision, Failure> {
    let (id, recorder, limits) = (subject.key.id.as_str(), &subject.recorder, &options.limits);
    match &subject.wanted {
        Wanted::Deploy(registration) => deploy::decide(registration, options, cluster),
        Wanted::Wait(version) => existing::wait(id, *version, limits, cluster),
        Wanted::Promote(version) => existing::promote(id, *version, options, cluster),
        Wanted::Restart => existing::restart(id, options, cluster),
        Wanted::Stop(stop) => existing::stop(id, *stop, cluster),
        Wanted::Dispatch(request) => dispatch::decide(id, request, cluster, recorder),
        Wanted::Rollback(to) => go_back::decide(id, *to, limits, cluster, recorder),
        Wanted::Undo(earlier) => undo::decide(id, earlier, limits, cluster, recorder),
        Wanted::Adopt(earlier) => undo::adopt(id, earlier, options, cluster),
    }
}
