//! From a request to its plan. Every job is decided before any is acted on.

use super::context::Context;
use super::job::{Decision, Keeping, Plan, PlannedJob};
use super::request::{Action, Canary, Goal, Request, RunOptions};
use super::subjects::{self, Subject, Wanted};
use super::{checks, deploy, dispatch, existing, gates, go_back, held, members, resume, undo};
use crate::cluster::Cluster;
use crate::parallel;
use crate::record::JobRecord;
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
    let planned = parallel::map_all(&subjects, |subject| plan_job(subject, request, cluster));
    let is_whole = planned.iter().all(Option::is_some);
    let (mut jobs, records): (Vec<PlannedJob>, Vec<_>) = planned.into_iter().flatten().unzip();
    if !is_whole {
        return Err(Refusal::OfJobs(jobs));
    }
    let candidates = jobs.iter().zip(&subjects).map(|(job, subject)| gates::Candidate {
        id: &subject.key.id,
        kind: job.write.kind(),
        options: request.options_of(&subject.name),
    });
    for (gates, job) in gates::bind(options, &Vec::from_iter(candidates))?.into_iter().zip(&mut jobs) {
        job.gates = gates;
    }
    resume::settle(&mut jobs, &records, cluster);
    let mut is_refused = false;
    for (job, subject) in jobs.iter().zip(&subjects) {
        deploy::foresee(job, request.options_of(&subject.name));
        let required = subject.requires.iter().map(|position| &jobs[*position]);
        if let Err(failure) =
            checks::foresee(job, &cluster.consul).and_then(|()| held::refuse_follower(job, required))
        {
            job.recorder.run(|| Err(failure));
            is_refused = true;
        }
    }
    let mut probes = options.probes.clone();
    for (job, subject) in jobs.iter_mut().zip(&subjects).filter(|(job, _)| job.goal != Goal::Stopped) {
        let own = request.options_of(&subject.name);
        probes.extend(own.probes.iter().cloned());
        if let Err(failure) = gates::add_measures(job, own, &cluster.for_job(&subject.key)) {
            job.recorder.run(|| Err(failure));
            is_refused = true;
        }
    }
    let keeps_going =
        matches!(request.action, Action::Rollback { .. } | Action::RollbackFrom(_) | Action::Stop(..));
    let pruned =
        jobs.split_off(subjects.iter().filter(|subject| !matches!(subject.wanted, Wanted::Prune)).count());
    let claim = members::claim(request, &subjects, cluster);
    if is_refused {
        Err(Refusal::OfJobs(Vec::new()))
    } else {
        Ok(Plan { jobs, keeps_going, pruned, claim, probes })
    }
}

/// `None` if the job cannot have what was asked for, which is then its result.
fn plan_job(
    subject: &Subject,
    request: &Request,
    cluster: &Cluster,
) -> Option<(PlannedJob, Option<JobRecord>)> {
    let Subject { key, needs, recorder, wanted, .. } = subject;
    let removal = RunOptions { goal: Goal::Stopped, limits: request.options.limits, ..RunOptions::default() };
    let options = if matches!(wanted, Wanted::Prune) { &removal } else { request.options_of(&subject.name) };
    let context = Context::new(&key.id, options, request.project.as_ref(), cluster.for_job(key), recorder);
    recorder.tell(Fact::Started);
    recorder.tell(Fact::InRegion(context.cluster.nomad.region().map(Into::into)));
    let (step, awaited) = match wanted {
        Wanted::Deploy(_) if options.goal != Goal::Planned => (Step::Jobspec, "Nomad to plan the job"),
        Wanted::Deploy(_) => (Step::Plan, "Nomad to plan the job"),
        _ => (Step::Plan, "the job's versions to be read"),
    };
    recorder.check(step.is(Status::Pending(awaited.into())));
    let keeps_record =
        !matches!(wanted, Wanted::Wait(_) | Wanted::Dispatch(_)) && options.goal != Goal::Planned;
    let (record, decided) = parallel::both(
        || keeps_record.then(|| context.record().cloned()).flatten(),
        || decide(wanted, &context),
    );
    let decided = decided.and_then(|decision| {
        recorder.check(step.is(Status::Passed(decision.description.clone())));
        deploy::look_ahead(&decision, &context)?;
        Ok(decision)
    });
    let refuse = |failure| recorder.end(context.cluster.with_author(&key.id, Err(failure), recorder));
    let Decision { write, description, way_back, holds_auto_promote, record: keeping } =
        decided.map_err(refuse).ok()?;
    recorder.tell(Fact::Queued);
    let RunOptions { goal, on_failure, limits, .. } = *options;
    // A job that the run only looks at keeps its canaries, whatever the others do.
    let goal = match (wanted, goal) {
        (Wanted::Wait(_), Goal::HealthyOrCompleted(Canary::Promote | Canary::PromoteTogether)) => {
            Goal::HealthyOrCompleted(Canary::Hold)
        }
        _ => goal,
    };
    let job = PlannedJob {
        key: key.clone(),
        needs: needs.clone(),
        write,
        goal,
        gates: Vec::new(),
        on_failure,
        way_back,
        holds_auto_promote,
        is_unfinished: keeping.as_ref().is_some_and(|keeping| keeping.takes_over),
        record: keeping
            .zip(record.as_ref())
            .map(|(keeping, record)| Keeping { owner: record.owner.clone(), ..keeping }),
        limits,
        description,
        recorder: recorder.clone(),
    };
    Some((job, record))
}

fn decide(wanted: &Wanted, context: &Context) -> Result<Decision, Failure> {
    if context.cluster.nomad.namespace() == "*" {
        return Err(
            Failure::usage("a job is in one namespace, and * stands for all").hint("give --namespace NAME")
        );
    }
    match wanted {
        Wanted::Deploy(registration) => deploy::decide(registration, context),
        Wanted::Wait(version) => existing::wait(*version, context),
        Wanted::Promote(version) => existing::promote(*version, context),
        Wanted::Restart => existing::restart(context),
        Wanted::Stop(stop) => existing::stop(*stop, context),
        Wanted::Prune => existing::prune(context),
        Wanted::Dispatch(request) => dispatch::decide(request, context),
        Wanted::Rollback(to) => go_back::decide(*to, context),
        Wanted::Undo(earlier) => undo::decide(earlier, context),
        Wanted::Adopt(earlier) => undo::adopt(earlier, context),
    }
}
