//! A release is one or more operations. They are run in order or together, and taken back if one fails.

use super::cluster::Cluster;
use super::recorder::Recorder;
use super::register::Submission;
use super::run::{self, Finished};
use super::{load, required_checks, rollback};
use crate::model::{Change, Code, Events, Fact, Finding, Gate, Operation, Progress, Record};
use crate::parallel;

/// A job that heals and falls ill by turns could keep the others waiting for a common healthy moment.
const MAX_CONFIRMATIONS: usize = 3;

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
    if entries.iter().all(|entry| validate(entry, entries.len(), cluster)) {
        let mut finished = match order {
            Order::InTurn => run_in_turn(entries, cluster),
            Order::Together => parallel::map_all(entries, |entry| run_one(entry, cluster)),
        };
        if entries.len() > 1 {
            confirm(entries, &mut finished, cluster);
        }
        if finished.iter().any(|one| one.outcome.calls_for_rollback()) {
            for (entry, finished) in entries.iter().zip(&finished) {
                rollback::announce(&entry.operation, finished, &entry.recorder);
            }
            for (entry, finished) in entries.iter().zip(&finished).rev() {
                rollback::take_back(&entry.operation, finished, cluster, &entry.recorder);
            }
        }
        warn_of_unused_gates(entries, &finished);
    }
    entries.iter().map(|entry| entry.recorder.record()).collect()
}

/// Whether the job can be registered. If not, that is its result.
fn validate(Entry { operation, recorder }: &Entry, jobs: usize, cluster: &Cluster) -> bool {
    let Change::Register(registration) = &operation.change else { return true };
    let job = load::typed(&registration.job);
    let mut validated = required_checks::verify(&job, Some(&registration.jobspec), &operation.limits);
    // A lone job is validated by its own register.
    if validated.is_ok() && jobs > 1 {
        let cluster = cluster.for_job(&operation.job).retrying_until(operation.limits.deadline);
        recorder.tell(Fact::Started);
        validated = Submission::new(registration, &cluster).and_then(|job| job.plan()).map(drop);
        recorder.tell(Fact::Queued);
    }
    let Err(failure) = validated else { return true };
    load::refuse(recorder, failure);
    false
}

fn run_in_turn<'a>(entries: &'a [Entry], cluster: &Cluster) -> Vec<Finished<'a>> {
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

fn run_one<'a>(Entry { operation, recorder }: &'a Entry, cluster: &Cluster) -> Finished<'a> {
    let finished = run::run(operation, cluster, recorder);
    rollback::follow_auto_revert(operation, &finished, cluster, recorder);
    finished
}

/// A pass is about the end of the run, so each job is judged again.
/// If one needs time to recover, the others' confirmations are old by then, and are made again.
fn confirm(entries: &[Entry], finished: &mut [Finished], cluster: &Cluster) {
    for _ in 0..MAX_CONFIRMATIONS {
        if !finished.iter().all(|one| one.outcome.is_pass()) {
            return;
        }
        let passed_at_once = parallel::map_all(entries.iter().zip(&mut *finished), |(entry, finished)| {
            let passed_at_once = finished.confirm();
            rollback::follow_auto_revert(&entry.operation, finished, cluster, &entry.recorder);
            passed_at_once
        });
        if !passed_at_once.contains(&false) {
            return;
        }
    }
}

fn warn_of_unused_gates(entries: &[Entry], finished: &[Finished]) {
    let is_short_lived =
        |one: &Finished| one.target().is_some_and(|target| !target.job.kind().is_long_lived());
    let Some(last) = entries.last() else { return };
    if finished.len() < entries.len() || !finished.iter().all(is_short_lived) {
        return;
    }
    for gate in &last.operation.gates {
        let flag = if matches!(gate, Gate::Soak(_)) { "--soak" } else { "--verify" };
        let message =
            format!("{flag} did nothing: it applies to service and system jobs, and this run has none");
        last.recorder.note(Finding::warning(Code::FlagUnused, message));
    }
}
