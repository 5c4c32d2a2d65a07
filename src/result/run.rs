//! What a run gives back. The exit code comes from here, and reports only read it.

use std::collections::BTreeMap;

use super::check::{Status, Step};
use super::code::Code;
use super::fact::Fact;
use super::finding::Finding;
use super::outcome::{Ending, Outcome};
use super::record::Record;
use super::state::State;
use super::subject::{JobFacts, NodeFacts, PruneAction, PrunedNode, Subject};
use super::summary::Summary;

#[derive(Clone, Debug)]
pub struct JobResult {
    pub job: JobFacts,
    pub summary: Summary,
}

#[derive(Clone, Debug)]
pub struct NodeResult {
    pub node: NodeFacts,
    pub summary: Summary,
}

#[derive(Clone, Debug)]
pub struct RunResult {
    pub command: String,
    pub jobs: Vec<JobResult>,
    pub nodes: Vec<NodeResult>,
    /// About no one job or node.
    pub general: Vec<Summary>,
    pub pruned: Vec<PrunedNode>,
}

impl RunResult {
    /// The result of a command that has returned.
    pub fn new(command: &str, records: Vec<Record>) -> Self {
        let has_no_verdict = |record: &Record| record.summary.outcome().is_none();
        let has_cause = records.iter().any(|record| !has_no_verdict(record) && !record.summary.has_passed());
        let is_unfinished = records.is_empty()
            || records.iter().any(|record| record.summary.is_waiting())
            || (records.iter().any(has_no_verdict) && !has_cause);
        if is_unfinished {
            return Self::cut_short(
                command,
                records,
                Ending::new(Outcome::Unknown, "the run ended without a verdict"),
            );
        }
        Self::collect(command, records)
    }

    /// A run that a signal or a panic ended is never a pass, even between two jobs.
    pub fn cut_short(command: &str, mut records: Vec<Record>, ending: Ending) -> Self {
        let Ending { outcome, reason } = ending;
        let code = if outcome == Outcome::Unknown { Code::InternalError } else { Code::Interrupted };
        for record in &mut records {
            note_unfinished_rollback(record, &reason);
        }
        let was_waiting = records.iter().any(|record| record.summary.is_waiting());
        for record in records.iter_mut().filter(|record| record.summary.is_waiting()) {
            let awaited = record.summary.awaited();
            let why = if awaited.is_empty() {
                reason.clone()
            } else {
                format!("{reason} while waiting for {awaited}")
            };
            fail(record, outcome, code, why);
        }
        let mut result = Self::collect(command, records);
        if !was_waiting {
            result.add_failure(outcome, code, reason);
        }
        result
    }

    fn collect(command: &str, records: Vec<Record>) -> Self {
        let mut result = Self {
            command: command.to_owned(),
            jobs: Vec::new(),
            nodes: Vec::new(),
            general: Vec::new(),
            pruned: Vec::new(),
        };
        for mut record in records {
            if record.summary.outcome().is_none() {
                record.apply(Fact::Checked(Step::Verdict.is(Status::Skipped(record.summary.message()))));
            }
            let summary = record.summary;
            match record.subject {
                Subject::Job(job) => result.jobs.push(JobResult { job: *job, summary }),
                Subject::Node(node) => result.nodes.push(NodeResult { node, summary }),
                Subject::Run(pruned) => {
                    result.general.push(summary);
                    result.pruned.extend(pruned);
                }
            }
        }
        result
    }

    /// For something that went wrong outside any job or node.
    pub fn add_failure(&mut self, outcome: Outcome, code: Code, why: String) {
        let mut record = Record::of_run(&self.command);
        fail(&mut record, outcome, code, why);
        self.general.push(record.summary);
    }

    pub fn summaries(&self) -> impl Iterator<Item = &Summary> {
        let jobs = self.jobs.iter().map(|job| &job.summary);
        jobs.chain(self.nodes.iter().map(|node| &node.summary)).chain(&self.general)
    }

    /// The one that the outcome is about: the one with the worst, and of equals the last.
    pub fn decisive(&self) -> Option<&Summary> {
        self.summaries().max_by_key(|summary| summary.outcome())
    }

    pub fn outcome(&self) -> Outcome {
        self.decisive().and_then(Summary::outcome).unwrap_or(Outcome::Unknown)
    }

    /// The run in one line: `1 changed, 6 unchanged`. With one job or none, it is the decisive message.
    pub fn summary(&self) -> String {
        if self.jobs.len() < 2 {
            return self.decisive().map(Summary::message).unwrap_or_default();
        }
        let mut counts = BTreeMap::<State, usize>::new();
        for JobResult { job, summary } in &self.jobs {
            *counts.entry(State::of(summary, Some(job))).or_default() += 1;
        }
        let parts: Vec<String> =
            counts.iter().map(|(state, count)| format!("{count} {}", state.words())).collect();
        parts.join(", ")
    }

    /// The summary, and for a run of several jobs that has not passed, the cause.
    pub fn message(&self) -> String {
        match self.decisive() {
            Some(decisive) if self.jobs.len() > 1 && !self.outcome().is_pass() => {
                format!("{}; {}: {}", self.summary(), decisive.name, decisive.message())
            }
            _ => self.summary(),
        }
    }

    /// Whether the run changed anything in the cluster, or for a plan, whether a deploy would.
    pub fn has_changed(&self) -> bool {
        let has_changed = |JobResult { job, .. }: &JobResult| {
            job.changed
                || job.was_promoted
                || job.rollback.as_ref().is_some_and(|one| one.as_version.is_some())
        };
        self.jobs.iter().any(has_changed)
            || self.nodes.iter().any(|one| one.node.changed)
            || self.pruned.iter().any(|node| node.action == PruneAction::Removed)
    }
}

/// Says what a run that ends now leaves behind: a revert that nobody judged, or a version that was to be taken back.
fn note_unfinished_rollback(record: &mut Record, reason: &str) {
    let Subject::Job(job) = &record.subject else { return };
    if let (Some(to), Some(version)) = (job.rollback_due, job.version) {
        let why = format!("{reason} before its turn, so v{version} stays");
        let finding = Finding::warning(Code::NotRolledBack, format!("not rolled back: {why}"))
            .hint(format!("v{to} is the version to go back to"));
        record.apply(Fact::Checked(Step::Rollback.is(Status::Skipped(why))));
        record.apply(Fact::Noted(Box::new(finding)));
    } else if let Some(rollback) = job.rollback.as_ref().filter(|rollback| rollback.outcome.is_none())
        && let Some(version) = rollback.as_version
    {
        let to = rollback.to_version;
        record.apply(Fact::Observed(format!(
            "reverted to v{to} (as v{version}), which goes on in Nomad and was not judged"
        )));
    }
}

fn fail(record: &mut Record, outcome: Outcome, code: Code, why: String) {
    record.apply(Fact::Noted(Box::new(Finding::error(code, &why))));
    record.apply(Fact::Ended(Ending::new(outcome, why)));
}
