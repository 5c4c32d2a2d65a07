//! What a run gives back. The exit code comes from here, and reports only read it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::check::{Status, Step};
use super::code::Code;
use super::fact::Fact;
use super::finding::Finding;
use super::outcome::{Ending, Outcome};
use super::probe::ProbeFacts;
use super::record::Record;
use super::state::State;
use super::subject::{JobFacts, NodeFacts, PruneAction, PrunedNode, Subject};
use super::summary::Summary;
use crate::words;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobResult {
    #[serde(flatten)]
    pub job: JobFacts,
    #[serde(flatten)]
    pub summary: Summary,
}

impl JobResult {
    /// The run ended with a write under way, or before it could read what it had made.
    pub fn is_in_doubt(&self) -> bool {
        let was_cut_short = matches!(
            self.summary.outcome(),
            Some(Outcome::Unknown | Outcome::Interrupted(_) | Outcome::TimedOut)
        );
        self.job.version.is_none() && was_cut_short
    }

    /// Its canaries were held, or nobody waited to see.
    pub fn was_left_waiting(&self) -> bool {
        matches!(self.summary.outcome(), Some(Outcome::AwaitingPromotion | Outcome::Detached))
            && self.job.rollback.is_none()
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct NodeResult {
    #[serde(flatten)]
    pub node: NodeFacts,
    #[serde(flatten)]
    pub summary: Summary,
}

#[derive(Clone, Debug, Serialize)]
pub struct ProbeResult {
    #[serde(flatten)]
    pub probe: ProbeFacts,
    #[serde(flatten)]
    pub summary: Summary,
}

#[derive(Clone, Debug, Deserialize)]
pub struct RunResult {
    pub command: String,
    outcome: Outcome,
    pub jobs: Vec<JobResult>,
    #[serde(skip)]
    pub nodes: Vec<NodeResult>,
    #[serde(skip)]
    pub probes: Vec<ProbeResult>,
    /// About no one job or node.
    #[serde(skip)]
    pub general: Vec<Summary>,
    #[serde(skip)]
    pub pruned: Vec<PrunedNode>,
}

impl RunResult {
    /// The result of a command that has returned.
    pub fn new(command: &str, records: Vec<Record>) -> Self {
        let outcomes = || records.iter().map(|record| record.summary.outcome().unwrap_or(Outcome::Skipped));
        if outcomes().max().is_none_or(|worst| worst == Outcome::Skipped)
            || records.iter().any(|record| record.summary.is_waiting())
        {
            let ending = Ending::new(Outcome::Unknown, "the run ended without a verdict");
            return Self::cut_short(command, records, ending, Code::InternalError);
        }
        Self::collect(command, records)
    }

    /// A run that a signal or a panic ended is never a pass, even between two jobs.
    pub fn cut_short(command: &str, mut records: Vec<Record>, ending: Ending, code: Code) -> Self {
        let Ending { outcome, reason } = ending;
        for record in &mut records {
            end_unfinished_rollback(record, outcome, &reason);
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
            outcome: Outcome::Passed,
            jobs: Vec::new(),
            nodes: Vec::new(),
            probes: Vec::new(),
            general: Vec::new(),
            pruned: Vec::new(),
        };
        for mut record in records {
            if record.summary.outcome().is_none() {
                record.apply(Fact::Ended(Ending::new(
                    Outcome::Skipped,
                    "skipped, because the run had already ended",
                )));
            }
            let summary = record.summary;
            result.outcome = result.outcome.max(summary.outcome().unwrap_or(Outcome::Unknown));
            match record.subject {
                Subject::Job(job) => result.jobs.push(JobResult { job: *job, summary }),
                Subject::Node(node) => result.nodes.push(NodeResult { node, summary }),
                Subject::Probe(probe) => result.probes.push(ProbeResult { probe, summary }),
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
        self.outcome = self.outcome.max(outcome);
    }

    pub fn summaries(&self) -> impl Iterator<Item = &Summary> {
        let jobs = self.jobs.iter().map(|job| &job.summary);
        let probes = self.probes.iter().map(|probe| &probe.summary);
        probes.chain(jobs).chain(self.nodes.iter().map(|node| &node.summary)).chain(&self.general)
    }

    /// The one that the outcome is about: the one with the worst, and of equals the last.
    pub fn decisive(&self) -> Option<&Summary> {
        self.summaries().max_by_key(|summary| summary.outcome())
    }

    pub fn outcome(&self) -> Outcome {
        self.outcome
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
            _ if self.outcome.is_pass() && !self.probes.is_empty() => {
                let sum = |count: fn(&ProbeResult) -> usize| self.probes.iter().map(count).sum();
                format!(
                    "{}; {}",
                    self.summary(),
                    words::requests_lost(sum(|one| one.probe.lost), sum(|one| one.probe.sent))
                )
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
fn end_unfinished_rollback(record: &mut Record, outcome: Outcome, reason: &str) {
    let Subject::Job(job) = &record.subject else { return };
    if let (Some(to), Some(version)) = (job.rollback_due, job.version) {
        let why = format!("{reason} before its turn, so v{version} stays");
        let finding = Finding::warning(Code::NotRolledBack, format!("not rolled back: {why}"))
            .hint(format!("v{to} is the version to go back to"));
        record.apply(Fact::Checked(Step::Rollback.is(Status::Skipped(why))));
        record.apply(Fact::Noted(Box::new(finding)));
    } else if let Some(rollback) =
        job.rollback.as_ref().filter(|rollback| rollback.summary.outcome().is_none())
    {
        let (to, made) = (rollback.to_version, rollback.as_version);
        record.apply(Fact::InRollback(Box::new(Fact::Ended(Ending::new(outcome, reason)))));
        if let Some(version) = made {
            let now = format!("reverted to v{to} (as v{version}), which goes on in Nomad and was not judged");
            record.apply(Fact::Observed(now));
        }
    }
}

fn fail(record: &mut Record, outcome: Outcome, code: Code, why: String) {
    record.apply(Fact::Noted(Box::new(Finding::error(code, &why))));
    record.apply(Fact::Ended(Ending::new(outcome, why)));
}
