//! Commands that act on jobs as Nomad has them. What to do with each is decided for all of them
//! before the first write, and a dry run ends there.

use super::cluster::Cluster;
use super::failure::Failure;
use super::intent::Intent;
use super::recorder::Recorder;
use super::release::{self, Entry, Order};
use super::{go_back, restart, stop, undo};
use crate::parallel;
use crate::result::{
    EarlierJob, Ending, Events, Fact, Gate, JobName, Outcome, Record, Status, Step, Stop, Terms,
};

pub struct Request {
    pub job: JobName,
    pub action: Action,
}

#[derive(Clone)]
pub enum Action {
    Rollback {
        to: Option<u64>,
    },
    /// Undoes what an earlier run did to the job.
    Undo(EarlierJob),
    /// Promotes or judges what an earlier run did to the job.
    Adopt(EarlierJob),
    Restart,
    Stop(Stop),
}

impl Request {
    pub fn each(ids: &[String], action: &Action) -> Vec<Self> {
        ids.iter().map(|id| Self { job: JobName::new(id), action: action.clone() }).collect()
    }
}

/// The pass of a run that has no job to act on.
pub fn nothing_to_do(command: &str, why: &str, events: &Events) -> Vec<Record> {
    let recorder = Recorder::open(events, Record::of_run(command));
    recorder.check(Step::Plan.is(Status::Passed(why.into())));
    recorder.run(|| Ok(Ending::new(Outcome::Passed, why)));
    vec![recorder.record()]
}

/// With no `order`, it is a dry run.
pub fn run(
    requests: &[Request],
    terms: &Terms,
    order: Option<Order>,
    cluster: &Cluster,
    events: &Events,
) -> Vec<Record> {
    let open = |request: &Request| {
        let namespace = cluster.for_job(&request.job).nomad.namespace().to_owned();
        Recorder::open(events, Record::of_job(&request.job.id, &namespace))
    };
    let recorders: Vec<Recorder> = requests.iter().map(open).collect();
    let intents = parallel::map_all(requests.iter().zip(&recorders), |(request, recorder)| {
        check(request, terms, cluster, recorder)
    });
    if let Some(intents) = intents.into_iter().collect::<Option<Vec<Intent>>>() {
        let mut entries = Vec::new();
        for ((request, intent), recorder) in requests.iter().zip(intents).zip(&recorders) {
            let pass = |why: String| recorder.run(|| Ok(Ending::new(Outcome::Passed, why)));
            match intent {
                Intent::Nothing(why) => _ = pass(why),
                Intent::Change(_, what) if order.is_none() => _ = pass(format!("dry run: would {what}")),
                Intent::Change(change, _) => {
                    let mut operation = terms.operation(request.job.clone(), change);
                    // What the earlier run rolled out whole has been through that run's gates.
                    if matches!(&request.action, Action::Adopt(earlier) if !earlier.was_left_waiting()) {
                        let is_named = !terms.verified_jobs.is_empty();
                        operation.gates.retain(|gate| is_named && matches!(gate, Gate::Command { .. }));
                    }
                    entries.push(Entry { operation, recorder: recorder.clone() });
                }
            }
        }
        if let Some(order) = order {
            release::run(entries, order, cluster);
        }
    }
    recorders.iter().map(Recorder::record).collect()
}

/// `None` if the job cannot have what was asked for, which is then its result.
fn check(request: &Request, terms: &Terms, cluster: &Cluster, recorder: &Recorder) -> Option<Intent> {
    let cluster = cluster.for_job(&request.job).retrying_until(terms.limits.deadline);
    recorder.tell(Fact::Started);
    recorder.tell(Fact::InRegion(cluster.nomad.region().map(Into::into)));
    recorder.tell(Fact::Observed("nothing was changed".into()));
    recorder.check(Step::Plan.is(Status::Pending("the job's versions to be read".into())));
    match decide(request, terms, &cluster, recorder) {
        Ok(intent) => {
            let (Intent::Change(_, what) | Intent::Nothing(what)) = &intent;
            recorder.check(Step::Plan.is(Status::Passed(what.clone())));
            recorder.tell(Fact::Queued);
            Some(intent)
        }
        Err(failure) => {
            recorder.end(Err(failure));
            None
        }
    }
}

fn decide(
    request: &Request,
    terms: &Terms,
    cluster: &Cluster,
    recorder: &Recorder,
) -> Result<Intent, Failure> {
    let (id, limits) = (&request.job.id, &terms.limits);
    match &request.action {
        Action::Rollback { to } => go_back::decide(id, *to, limits, cluster, recorder),
        Action::Undo(earlier) => undo::decide(id, earlier, limits, cluster, recorder),
        Action::Adopt(earlier) => undo::adopt(id, earlier, limits, cluster),
        Action::Restart => restart::decide(id, limits, cluster),
        Action::Stop(options) => stop::decide(id, *options, cluster),
    }
}
