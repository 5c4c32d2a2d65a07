//! The checks, findings and outcome of one job, one node, or the run itself.

use std::time::{Duration, Instant};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;

use super::check::{Check, GroupCount, Status, Step};
use super::code::Code;
use super::finding::{Finding, Severity};
use super::outcome::{Ending, Outcome};
use crate::text::Line;

/// The outcome and the checks are private, so that only `end` can pair them.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// The same on every run, unlike `title`.
    pub name: Line,
    /// `api v7`.
    pub title: Line,
    /// `None` if the run never got to it.
    pub started: Option<Instant>,
    pub took: Duration,
    outcome: Option<Outcome>,
    /// The rule behind the outcome, or what is being waited for.
    pub reason: Line,
    /// What runs now, and whether that may still change.
    pub now: Option<Line>,
    /// A command that picks up from here.
    pub next: Option<Line>,
    checks: Vec<CheckRecord>,
    pub groups: Vec<GroupCount>,
    /// Those that await promotion, over all groups.
    pub(super) canaries: Option<GroupCount>,
    /// Once a rollback has made a version, the counts of that.
    pub(super) reverted_groups: Option<Vec<GroupCount>>,
    pub findings: Vec<Finding>,
    /// A plan's diff, or a list of what would move.
    pub details: Vec<Line>,
    /// The findings that the next `Fact::Diagnosed` replaces.
    pub(super) provisional: Vec<Finding>,
    /// What `now` goes back to if the write under way is refused.
    pub(super) before_write: Option<Line>,
}

#[derive(Clone, Debug)]
pub struct CheckRecord {
    pub step: Step,
    pub group: Option<Line>,
    pub state: CheckState,
    pub detail: Line,
    pub output: Vec<Line>,
    since: Instant,
    /// For how long it was pending.
    pub took: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CheckState {
    Pending,
    Passed,
    Skipped,
    Failed(Outcome),
}

impl CheckRecord {
    /// `health: web`.
    pub fn name(&self) -> String {
        match &self.group {
            Some(group) => format!("{}: {group}", self.step.name()),
            None => self.step.name().to_owned(),
        }
    }

    fn has_failed(&self) -> bool {
        matches!(self.state, CheckState::Failed(_))
    }

    fn set(&mut self, state: CheckState, detail: Line) {
        if self.state == CheckState::Pending {
            self.took += self.since.elapsed();
        }
        self.state = state;
        self.detail = detail;
        self.since = Instant::now();
    }
}

impl Summary {
    pub fn named(name: impl Into<Line>) -> Self {
        let name = name.into();
        Self { title: name.clone(), name, ..Self::default() }
    }

    /// `None` until it has ended.
    pub fn outcome(&self) -> Option<Outcome> {
        self.outcome
    }

    pub fn has_passed(&self) -> bool {
        self.outcome.is_some_and(Outcome::is_pass)
    }

    pub fn checks(&self) -> &[CheckRecord] {
        &self.checks
    }

    /// The counts of what is live: of the rollback if there is one, and of the canaries alone until
    /// they are promoted. `groups` stays with the version that was judged.
    pub fn live_counts(&self) -> &[GroupCount] {
        match &self.canaries {
            Some(canaries) => std::slice::from_ref(canaries),
            None => self.reverted_groups.as_ref().unwrap_or(&self.groups),
        }
    }

    pub fn counts_canaries(&self) -> bool {
        self.canaries.is_some()
    }

    /// A check that stops passing takes a pass back with it.
    pub(super) fn set_check(&mut self, check: &Check) {
        let (state, detail) = match &check.status {
            Status::Pending(what) => (CheckState::Pending, what),
            Status::Passed(how) => (CheckState::Passed, how),
            Status::Skipped(why) => (CheckState::Skipped, why),
            Status::Failed(outcome, why) => (CheckState::Failed(*outcome), why),
        };
        let step = check.step;
        if self.has_passed() && counts_against_a_pass(step, state) {
            self.outcome = None;
        }
        let group = check.group.as_ref().map(Line::from);
        if let Some(known) = self.checks.iter_mut().find(|known| known.step == step && known.group == group) {
            known.set(state, detail.into());
            return;
        }
        let position = self.checks.partition_point(|known| known.step <= step);
        let record = CheckRecord {
            step,
            group,
            state,
            detail: detail.into(),
            output: Vec::new(),
            since: Instant::now(),
            took: Duration::ZERO,
        };
        self.checks.insert(position, record);
    }

    pub(super) fn set_output(&mut self, step: Step, group: Option<Line>, output: Vec<Line>) {
        if let Some(check) = self.checks.iter_mut().find(|check| check.step == step && check.group == group) {
            check.output = output;
        }
    }

    /// Sets the outcome. A pass stands only if every check has passed or was skipped. A failure
    /// always leaves a failed check and an error finding, so that no report can look green.
    pub(super) fn end(&mut self, ending: Ending) {
        let Ending { outcome, reason } = self.supported(ending);
        let reason = Line::from(reason);
        self.took = self.started.map_or(Duration::ZERO, |started| started.elapsed());
        if outcome == Outcome::Skipped {
            self.skip_pending_checks();
            self.set_check(&Step::Verdict.is(Status::Skipped(reason.to_string())));
        } else if !outcome.is_pass() {
            self.fail_checks(outcome, &reason);
            self.add_cause(outcome, &reason);
        }
        self.findings.sort_by_key(|finding| (finding.severity, finding.code));
        self.outcome = Some(outcome);
        self.reason = reason;
    }

    fn supported(&self, ending: Ending) -> Ending {
        let against = self.checks.iter().find(|check| counts_against_a_pass(check.step, check.state));
        match against {
            Some(check) if ending.outcome.is_pass() => match check.state {
                CheckState::Failed(outcome) if !outcome.is_pass() => {
                    Ending::new(outcome, check.detail.as_str())
                }
                _ => Ending::new(Outcome::Unknown, format!("the check \"{}\" has not passed", check.name())),
            },
            _ => ending,
        }
    }

    fn fail_checks(&mut self, outcome: Outcome, reason: &Line) {
        if self.checks.iter().any(CheckRecord::has_failed) {
            return self.skip_pending_checks();
        }
        for check in self.checks.iter_mut().filter(|check| check.state == CheckState::Pending) {
            check.set(CheckState::Failed(outcome), reason.clone());
        }
        if !self.checks.iter().any(CheckRecord::has_failed) {
            self.set_check(&Step::Verdict.is(Status::Failed(outcome, reason.to_string())));
        }
    }

    fn skip_pending_checks(&mut self) {
        for check in self.checks.iter_mut().filter(|check| check.state == CheckState::Pending) {
            let why = format!("the run ended while waiting for {}", check.detail);
            check.set(CheckState::Skipped, why.into());
        }
    }

    fn add_cause(&mut self, outcome: Outcome, reason: &Line) {
        let code = match outcome {
            Outcome::TimedOut => Code::TimedOut,
            Outcome::Superseded => Code::Superseded,
            Outcome::Interrupted(_) => Code::Interrupted,
            _ if self.cause().is_none() => Code::CheckFailed,
            _ => return,
        };
        if !self.findings.iter().any(|finding| finding.code == code) {
            self.findings.push(Finding::error(code, reason.clone()));
        }
    }

    /// One that has its outcome can still be waiting for its rollback.
    pub fn is_waiting(&self) -> bool {
        self.started.is_some() && (self.outcome.is_none() || self.pending().is_some())
    }

    pub fn awaited(&self) -> &Line {
        match self.pending() {
            Some(check) if self.outcome.is_some() => &check.detail,
            _ => &self.reason,
        }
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
        let cause = self.cause().filter(|_| self.outcome != Some(Outcome::Skipped));
        cause.map_or_else(|| self.reason.to_string(), Finding::headline)
    }

    pub fn outcome_name(&self) -> &'static str {
        self.outcome.unwrap_or(Outcome::Unknown).name()
    }
}

impl Serialize for Summary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let check = |check: &CheckRecord| {
            let status: &str = check.state.into();
            json!({"name": check.step.name(), "group": check.group, "status": status, "detail": check.detail})
        };
        let written = json!({
            "outcome": self.outcome_name(),
            "message": self.message(),
            "now": self.now,
            "seconds": self.took.as_millis() as f64 / 1000.0,
            "groups": self.groups,
            "checks": Vec::from_iter(self.checks.iter().map(check)),
            "findings": self.findings,
        });
        written.serialize(serializer)
    }
}

/// A later run needs only the outcome. The rest is for people.
impl<'de> Deserialize<'de> for Summary {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Ended {
            outcome: Outcome,
        }
        Ok(Self { outcome: Some(Ended::deserialize(deserializer)?.outcome), ..Self::default() })
    }
}

/// A job that passed is rolled back when a later one fails, and that rollback is not its verdict.
fn counts_against_a_pass(step: Step, state: CheckState) -> bool {
    step != Step::Rollback && matches!(state, CheckState::Pending | CheckState::Failed(_))
}
