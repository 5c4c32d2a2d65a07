//! A release is one or more operations. They are run in order or together, and taken back if one fails.

use crate::cluster::Cluster;
use crate::result::Failure;
use crate::result::Recorder;
use super::run::{self, Finished};
use super::submission::{Submission, typed};
use super::{load, planned, preflight, required_checks, rollback};
use crate::nomad::model::Plan;
use crate::parallel;
use crate::result::{
    Canary, Change, Code, Events, Fact, Finding, Gate, Limits, OnFailure, Operation, Progress, Record,
    Registration,
};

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
    /// In turn, and one that does not pass stops nothing.
    EachInTurn,
    /// This many in turn, and if they pass, the rest together.
    Together { after: usize },
}

pub fn run(mut entries: Vec<Entry>, order: Order, cluster: &Cluster) -> Vec<Record> {
    let jobs = entries.len();
    let are_valid = parallel::map_all(&mut entries, |entry| validate(entry, jobs, cluster));
    if !are_valid.contains(&false) {
        run_valid(&entries, order, cluster);
    }
    entries.iter().map(|entry| entry.recorder.record()).collect()
}

fn run_valid(entries: &[Entry], order: Order, cluster: &Cluster) {
    let (mut finished, was_refused) = run_in_order(entries, order, cluster);
    if entries.len() > 1 && !was_refused {
        confirm(entries, &mut finished, cluster);
    }
    if entries.iter().any(|entry| entry.operation.canary() == Canary::PromoteTogether)
        && all_passed(&finished)
    {
        promote_in_turn(entries, &mut finished, cluster);
        confirm(entries, &mut finished, cluster);
    }
    if was_refused || finished.iter().any(|one| one.outcome.calls_for_rollback()) {
        for (entry, finished) in entries.iter().zip(&finished) {
            rollback::announce(&entry.operation, finished, &entry.recorder);
        }
        for (entry, finished) in entries.iter().zip(&finished).rev() {
            rollback::take_back(&entry.operation, finished, cluster, &entry.recorder);
        }
    }
    warn_of_unused_gates(entries, &finished);
}

fn all_passed(finished: &[Finished]) -> bool {
    finished.iter().all(|one| one.outcome.is_pass())
}

/// Whether the job can be registered. If not, that is its result.
fn validate(Entry { operation, recorder }: &mut Entry, jobs: usize, cluster: &Cluster) -> bool {
    let Change::Register(registration) = &mut operation.change else { return true };
    let cluster = cluster.for_job(&operation.job).retrying_until(operation.limits.deadline);
    recorder.tell(Fact::Started);
    let plan = match validate_registration(registration, jobs, &operation.limits, &cluster) {
        Ok(plan) => plan,
        Err(failure) => {
            load::refuse(recorder, failure);
            return false;
        }
    };
    if registration.options.preflight
        && let Some(plan) = plan
    {
        let submission =
            Submission::over(registration.at_start.clone().flatten(), registration, &cluster.nomad);
        let may_roll_back = matches!(operation.on_failure, OnFailure::Rollback { .. })
            && (!plan.diff.is_empty() || registration.options.rerun);
        let undone = if may_roll_back { submission.current_job() } else { None };
        if let Err(failure) =
            preflight::run(registration, undone, submission.misfits(&plan), &cluster, recorder)
        {
            recorder.end(Err(failure));
            return false;
        }
    }
    recorder.tell(Fact::Queued);
    true
}

/// Gives the plan, if one was needed.
fn validate_registration(
    registration: &mut Registration,
    jobs: usize,
    limits: &Limits,
    cluster: &Cluster,
) -> Result<Option<Plan>, Failure> {
    required_checks::verify(&typed(&registration.job), Some(&registration.jobspec), limits)?;
    // A lone job is validated by its own register.
    if jobs == 1 && registration.planned.is_none() && !registration.options.preflight {
        return Ok(None);
    }
    let submission = Submission::read(registration, &cluster.nomad)?;
    if let Some(planned) = &registration.planned {
        planned::require_same_base(planned, &submission)?;
    }
    let plan = submission.plan()?;
    registration.at_start = Some(submission.current);
    Ok(Some(plan))
}

/// Also gives whether a job was refused at its turn, which fails the release as a bad verdict does.
fn run_in_order<'a>(entries: &'a [Entry], order: Order, cluster: &Cluster) -> (Vec<Finished<'a>>, bool) {
    let in_turn = match order {
        Order::InTurn | Order::EachInTurn => entries.len(),
        Order::Together { after } => after.min(entries.len()),
    };
    let mut all = Vec::new();
    for (position, entry) in entries[..in_turn].iter().enumerate() {
        if !is_ready(entry, cluster) {
            return (all, true);
        }
        let finished = run_one(entry, cluster);
        let has_passed = finished.outcome.is_pass();
        if has_passed && position + 1 < entries.len() {
            entry.recorder.tell(Fact::Progressed(Progress::Reached(finished.result.summary.message())));
        }
        all.push(finished);
        if !has_passed && order != Order::EachInTurn {
            return (all, false);
        }
    }
    let together = &entries[in_turn..];
    if parallel::map_all(together, |entry| is_ready(entry, cluster)).contains(&false) {
        return (all, true);
    }
    all.extend(parallel::map_all(together, |entry| run_one(entry, cluster)));
    (all, false)
}

/// Whether the earlier jobs have left what this one's templates need. If not, that is its result.
fn is_ready(Entry { operation, recorder }: &Entry, cluster: &Cluster) -> bool {
    let Change::Register(registration) = &operation.change else { return true };
    if !(registration.options.preflight && registration.follows_others) {
        return true;
    }
    recorder.tell(Fact::Started);
    if let Err(failure) = preflight::at_turn(registration, &cluster.for_job(&operation.job), recorder) {
        recorder.end(Err(failure));
        return false;
    }
    recorder.tell(Fact::Queued);
    true
}

/// The first that does not pass leaves the rest at their canaries.
fn promote_in_turn(entries: &[Entry], finished: &mut [Finished], cluster: &Cluster) {
    for (entry, finished) in entries.iter().zip(finished) {
        finished.promote();
        rollback::follow_auto_revert(&entry.operation, finished, cluster, &entry.recorder);
        if !finished.outcome.is_pass() {
            return;
        }
    }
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
        if !all_passed(finished) {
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
