//! A release is one or more operations. They are run in order or together, and taken back if one fails.

use super::cluster::Cluster;
use super::recorder::Recorder;
use super::register::Submission;
use super::run::{self, Finished};
use super::{load, parallel, rollback};
use crate::model::{Change, Events, Fact, Operation, Progress, Record};

/// An operation, and where its facts go.
pub struct Entry {
    pub operation: Operation,
    pub recorder: Recorder,
}

impl Entry {
    /// For a job that is known by its ID.
    pub fn new(operation: Operation, cluster: &Cluster, events: &Events) -> Self {
        let record = Record::of_job(&operation.job.id, cluster.for_job(&operation.job).nomad.namespace());
        Self { operation, recorder: Recorder::open(events, record) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// The first that does not pass stops the rest.
    InTurn,
    Together,
}

pub fn run(entries: &[Entry], order: Order, cluster: &Cluster) -> Vec<Record> {
    // A lone job is validated by its own register.
    if entries.len() == 1 || entries.iter().all(|entry| validate(entry, cluster)) {
        let finished = match order {
            Order::InTurn => run_in_turn(entries, cluster),
            Order::Together => parallel::map(entries, |entry| run_one(entry, cluster)),
        };
        if finished.iter().any(|one| one.outcome.calls_for_rollback()) {
            for (entry, finished) in entries.iter().zip(&finished).rev() {
                rollback::take_back(&entry.operation, finished, cluster, &entry.recorder);
            }
        }
    }
    entries.iter().map(|entry| entry.recorder.record()).collect()
}

/// Whether Nomad would take the job. If not, that is the job's result.
fn validate(Entry { operation, recorder }: &Entry, cluster: &Cluster) -> bool {
    let Change::Register(registration) = &operation.change else { return true };
    let cluster = cluster.for_job(&operation.job).retrying_until(operation.limits.deadline);
    recorder.tell(Fact::Started);
    let planned = Submission::new(registration, &cluster.nomad).and_then(|submission| submission.plan());
    recorder.tell(Fact::Queued);
    match planned {
        Ok(_) => true,
        Err(failure) => {
            load::refuse(recorder, failure);
            false
        }
    }
}

fn run_in_turn(entries: &[Entry], cluster: &Cluster) -> Vec<Finished> {
    let mut all = Vec::new();
    for (position, entry) in entries.iter().enumerate() {
        let finished = run_one(entry, cluster);
        let goes_on = finished.outcome.is_pass() && position + 1 < entries.len();
        if goes_on {
            entry.recorder.tell(Fact::Progressed(Progress::Reached(finished.result.summary.message())));
        }
        all.push(finished);
        if !goes_on {
            break;
        }
    }
    all
}

fn run_one(Entry { operation, recorder }: &Entry, cluster: &Cluster) -> Finished {
    let finished = run::run(operation, cluster, recorder);
    rollback::follow_auto_revert(operation, &finished, cluster, recorder);
    finished
}
