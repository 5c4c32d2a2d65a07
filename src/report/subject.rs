//! All that the reports say about one job, one node, or the run itself.

use std::time::{Duration, Instant};

use crate::diagnose::{Code, Finding, Severity};
use crate::outcome::Outcome;
use crate::text::Line;
use crate::verdict::{Check, Status, Step};

#[derive(Clone, Debug, Default)]
pub struct Subject {
    /// The same on every run, unlike `title`.
    pub name: Line,
    /// `api v7`.
    pub title: Line,
    pub job: Option<JobFacts>,
    pub nodes: Vec<NodeFacts>,
    /// `None` if the run never got to it.
    pub started: Option<Instant>,
    pub took: Duration,
    pub outcome: Option<Outcome>,
    /// The rule behind the outcome, or what is being waited for.
    pub reason: Line,
    /// What runs now, and whether that may still change.
    pub now: Option<Line>,
    /// A command that picks up from here.
    pub resume: Option<Line>,
    pub checks: Vec<CheckRecord>,
    pub groups: Vec<GroupCount>,
    pub findings: Vec<Finding>,
    /// A plan's diff, or a list of what would move or go.
    pub details: Vec<Line>,
}

#[derive(Clone, Debug, Default)]
pub struct JobFacts {
    pub id: Option<Line>,
    pub namespace: Option<Line>,
    pub kind: Option<Line>,
    pub jobspec: Option<Line>,
    pub version: Option<u64>,
    pub changed: Option<bool>,
    pub deployment_id: Option<Line>,
    pub check_index: Option<u64>,
    pub task_exits: Vec<TaskExit>,
    pub rollback: Option<Rollback>,
}

#[derive(Clone, Debug)]
pub struct TaskExit {
    pub group: Line,
    pub task: Line,
    pub code: i64,
}

#[derive(Clone, Debug)]
pub struct Rollback {
    pub by_nomad: bool,
    pub to_version: u64,
    pub as_version: Option<u64>,
    pub outcome: Outcome,
}

impl Rollback {
    pub fn to(version: u64, by_nomad: bool) -> Self {
        Self { by_nomad, to_version: version, as_version: None, outcome: Outcome::Unknown }
    }
}

#[derive(Clone, Debug, Default)]
pub struct NodeFacts {
    pub id: Line,
    pub name: Line,
    pub datacenter: Line,
    pub node_pool: Line,
    pub class: Line,
    pub status: Line,
    pub eligible: bool,
    pub draining: bool,
    /// What `prune` did or would do, and why.
    pub action: Option<(&'static str, Line)>,
}

#[derive(Clone, Debug)]
pub struct GroupCount {
    pub name: Line,
    pub desired: usize,
    pub healthy: usize,
}

#[derive(Clone, Debug)]
pub struct CheckRecord {
    pub step: Step,
    pub group: Option<Line>,
    pub state: CheckState,
    pub detail: Line,
    pub output: Vec<Line>,
    pub started: Instant,
    pub took: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckState {
    Pending,
    Passed,
    Skipped,
    Failed(Outcome),
}

impl CheckState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Passed => "passed",
            Self::Skipped => "skipped",
            Self::Failed(_) => "failed",
        }
    }
}

impl CheckRecord {
    /// `health: web`.
    pub fn name(&self) -> String {
        self.group.as_ref().map_or_else(|| self.step.name(), |group| format!("{}: {group}", self.step.name()))
    }

    fn settle(&mut self, state: CheckState, detail: Line) {
        if self.state == CheckState::Pending {
            self.took += self.started.elapsed();
        }
        (self.state, self.detail, self.started) = (state, detail, Instant::now());
    }
}

impl Subject {
    pub fn named(name: impl Into<Line>) -> Self {
        let name = name.into();
        Self { title: name.clone(), name, ..Self::default() }
    }

    pub fn set(&mut self, check: &Check) -> &mut CheckRecord {
        let (state, detail) = match &check.status {
            Status::Pending(what) => (CheckState::Pending, what),
            Status::Passed(how) => (CheckState::Passed, how),
            Status::Skipped(why) => (CheckState::Skipped, why),
            Status::Failed(outcome, why) => (CheckState::Failed(*outcome), why),
        };
        let (step, group) = (check.step, check.group.as_ref().map(Line::from));
        let position =
            self.checks.iter().position(|old| old.step == step && old.group == group).unwrap_or_else(|| {
                let position = self.checks.partition_point(|old| old.step <= step);
                let (detail, output, started, took) =
                    (Line::default(), Vec::new(), Instant::now(), Duration::ZERO);
                self.checks
                    .insert(position, CheckRecord { step, group, state, detail, output, started, took });
                position
            });
        self.checks[position].settle(state, detail.into());
        &mut self.checks[position]
    }

    /// Gives the subject its outcome. A bad one always leaves a failed check and an error finding,
    /// so that no report can look green.
    pub fn conclude(&mut self, outcome: Outcome, reason: Line) {
        self.took = self.started.map_or(Duration::ZERO, |started| started.elapsed());
        let is_failed = |check: &CheckRecord| matches!(check.state, CheckState::Failed(_));
        let takes_blame = !outcome.is_pass() && !self.checks.iter().any(is_failed);
        for check in self.checks.iter_mut().filter(|check| check.state == CheckState::Pending) {
            match takes_blame {
                true => check.settle(CheckState::Failed(outcome), reason.clone()),
                false => check.settle(
                    CheckState::Skipped,
                    format!("the run ended while waiting for {}", check.detail).into(),
                ),
            }
        }
        if takes_blame && !self.checks.iter().any(is_failed) {
            self.set(&Step::Verdict.is(Status::Failed(outcome, reason.to_string())));
        }
        let own_code = match outcome {
            Outcome::TimedOut => Some(Code::TimedOut),
            Outcome::Superseded => Some(Code::Superseded),
            Outcome::Interrupted(_) => Some(Code::Interrupted),
            _ => None,
        };
        let lacks_error = !outcome.is_pass() && self.cause().is_none();
        if let Some(code) = own_code.or(lacks_error.then_some(Code::CheckFailed))
            && !self.findings.iter().any(|finding| finding.code == code)
        {
            self.findings.push(Finding::error(code, reason.clone()));
        }
        self.findings.sort_by_key(|finding| (finding.severity, finding.code));
        (self.outcome, self.reason) = (Some(outcome), reason);
    }

    /// A subject that has its outcome can still be waiting for its rollback.
    pub fn is_waiting(&self) -> bool {
        self.started.is_some() && (self.outcome.is_none() || self.pending().is_some())
    }

    pub fn awaited(&self) -> &Line {
        self.pending().filter(|_| self.outcome.is_some()).map_or(&self.reason, |check| &check.detail)
    }

    pub fn has_failed(&self, step: Step) -> bool {
        self.checks.iter().any(|check| check.step == step && matches!(check.state, CheckState::Failed(_)))
    }

    fn pending(&self) -> Option<&CheckRecord> {
        self.checks.iter().find(|check| check.state == CheckState::Pending)
    }

    /// The finding that explains a bad outcome best.
    pub fn cause(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.severity == Severity::Error)
    }

    /// The result in one line.
    pub fn message(&self) -> String {
        match self.outcome {
            None => "skipped, because the run had already ended".into(),
            Some(_) => self.cause().map_or_else(|| self.reason.to_string(), Finding::headline),
        }
    }

    pub fn outcome_name(&self) -> &'static str {
        self.outcome.map_or("skipped", Outcome::name)
    }
}
