//! The finished run, as the formats for people see it: a section for each job, each node and the rest.

use std::borrow::Cow;
use std::time::Duration;

use super::repository::Repository;
use crate::http::escape;
use crate::result::{
    Code, JobFacts, NodeFacts, Origin, Outcome, PruneAction, PrunedNode, RunResult, State, Summary,
};
use crate::text::Line;
use crate::words;

/// Of each kind; the result file has them all.
const MAX_LISTED_NODES: usize = 40;

pub struct Run<'a> {
    pub result: &'a RunResult,
    pub sections: Vec<Section<'a>>,
    pub timeline: Vec<TimelineEntry>,
    pub repository: Repository,
    pub origin: Origin,
    ui_url: Option<Line>,
}

#[derive(Clone)]
pub struct TimelineEntry {
    pub after: Duration,
    pub title: Line,
    pub text: Line,
}

#[derive(Clone)]
pub struct Section<'a> {
    summary: Cow<'a, Summary>,
    pub job: Option<&'a JobFacts>,
    pub node: Option<&'a NodeFacts>,
    /// A plan's diff, or a list of what would move or go.
    pub details: Vec<Line>,
}

impl<'a> Section<'a> {
    fn new(summary: &'a Summary) -> Self {
        Self { summary: Cow::Borrowed(summary), job: None, node: None, details: summary.details.clone() }
    }

    /// Changes only what this section shows.
    pub fn summary_mut(&mut self) -> &mut Summary {
        self.summary.to_mut()
    }

    pub fn state(&self) -> State {
        State::of(&self.summary, self.job)
    }

    pub fn has_rollback(&self) -> bool {
        self.job.is_some_and(|job| job.rollback.is_some())
    }

    pub fn is_passed_plan(&self) -> bool {
        self.has_passed() && self.job.is_some_and(JobFacts::is_planned)
    }

    /// What a plan found, and then what the scheduler would do: `has changes`, `web: 1 to replace`.
    pub fn plan_finding(&self) -> (&str, &str) {
        self.job.map_or(("", ""), |job| (job.plan_finding(), job.would_do.as_ref().map_or("", Line::as_str)))
    }

    /// For a heading, which says by itself that it is a plan's.
    pub fn heading_name(&self) -> &Line {
        if self.job.is_some_and(JobFacts::is_planned) { &self.name } else { &self.title }
    }

    /// The message, as of the end of the run.
    pub fn headline(&self) -> String {
        match self.state() {
            State::Skipped if self.started.is_none() => "the run had already ended".into(),
            State::RolledBack if self.has_passed() => "it passed, but the release did not".into(),
            _ => self.message(),
        }
    }

    /// Whether there is anything to tell that its row in the overview does not.
    pub fn has_more_than_a_row(&self) -> bool {
        let Some(job) = self.job else { return true };
        match self.state() {
            // That there was nothing to take back, or to run again, goes without saying.
            State::Unchanged | State::Skipped => {
                self.findings.iter().any(|one| !matches!(one.code, Code::NotRolledBack | Code::AlreadyRan))
            }
            State::Changed | State::Promoted | State::Passed => {
                !(self.findings.is_empty() && self.details.is_empty() && job.changes.is_empty())
            }
            _ => true,
        }
    }
}

impl std::ops::Deref for Section<'_> {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        &self.summary
    }
}

impl<'a> Run<'a> {
    pub fn new(result: &'a RunResult, timeline: Vec<TimelineEntry>, ui_url: Option<Line>) -> Self {
        let jobs =
            result.jobs.iter().map(|one| Section { job: Some(&one.job), ..Section::new(&one.summary) });
        let nodes =
            result.nodes.iter().map(|one| Section { node: Some(&one.node), ..Section::new(&one.summary) });
        let mut general: Vec<Section> = result.general.iter().map(Section::new).collect();
        if let Some(prune) = general.first_mut() {
            prune.details.extend(list_pruned(&result.pruned));
        }
        Self {
            result,
            sections: jobs
                .chain(nodes)
                .chain(result.probes.iter().map(|one| Section::new(&one.summary)))
                .chain(general)
                .collect(),
            timeline,
            repository: Repository::default(),
            origin: Origin::default(),
            ui_url,
        }
    }

    pub fn in_repository(self, repository: Repository) -> Self {
        Self { repository, ..self }
    }

    pub fn coming_from(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    pub fn is_status(&self) -> bool {
        self.result.command == "status"
    }

    pub fn is_plan(&self) -> bool {
        self.result.command == "plan"
    }

    /// What GitHub's outputs and GitLab's dotenv hold. With several jobs, the job is the decisive one.
    pub fn outputs(&self) -> [(&'static str, String); 9] {
        let subjects = self.sections.iter().filter(|section| section.job.is_some() || section.node.is_some());
        let decisive = subjects.max_by_key(|section| section.outcome());
        let job = decisive.and_then(|section| section.job.cloned()).unwrap_or_default();
        let number = |number: Option<u64>| number.map(|number| number.to_string()).unwrap_or_default();
        [
            ("outcome", self.result.outcome().name().to_owned()),
            ("job-id", Line::from(job.id.unwrap_or_default()).to_string()),
            ("job-version", number(job.version)),
            ("deployment-id", Line::from(job.deployment_id.unwrap_or_default()).to_string()),
            ("changed", self.result.has_changed().to_string()),
            ("message", Line::from(self.result.message()).to_string()),
            ("rolled-back", self.has_rolled_back().to_string()),
            ("check-index", number(job.check_index)),
            ("url", decisive.and_then(|section| self.link(section)).unwrap_or_default()),
        ]
    }

    /// A job was taken back, and every rollback passed.
    fn has_rolled_back(&self) -> bool {
        if self.result.command == "rollback" {
            return self.result.outcome().is_pass() && self.result.has_changed();
        }
        let mut rollbacks = self.result.jobs.iter().filter_map(|one| one.job.rollback.as_ref()).peekable();
        rollbacks.peek().is_some()
            && rollbacks.all(|rollback| rollback.summary.outcome() == Some(Outcome::Passed))
    }

    pub fn link(&self, section: &Section) -> Option<String> {
        if let Some(node) = section.node {
            return self.ui(&format!("clients/{}", escape(Line::from(&node.id).as_str())));
        }
        // A job with no version is not in Nomad, and has no page.
        let job = section.job.filter(|job| job.version.is_some())?;
        self.ui(&format!(
            "jobs/{}@{}",
            escape(Line::from(job.id.as_ref()?).as_str()),
            escape(Line::from(job.namespace.as_ref()?).as_str())
        ))
    }

    pub fn allocation_link(&self, allocation: &Line) -> Option<String> {
        self.ui(&format!("allocations/{}", escape(allocation.as_str())))
    }

    fn ui(&self, page: &str) -> Option<String> {
        let base = self.ui_url.as_ref()?.as_str().trim_end_matches('/');
        Some(format!("{}/ui/{page}", base.strip_suffix("/ui").unwrap_or(base)))
    }
}

fn list_pruned(pruned: &[PrunedNode]) -> Vec<Line> {
    let mut lines = Vec::new();
    for action in [PruneAction::Removed, PruneAction::WouldRemove, PruneAction::Kept] {
        let label = <&str>::from(action).replace('_', " ");
        let nodes: Vec<&PrunedNode> = pruned.iter().filter(|one| one.action == action).collect();
        for PrunedNode { node, reason, .. } in nodes.iter().take(MAX_LISTED_NODES) {
            lines.push(format!("  {label:<12} {} ({}): {reason}", node.name, words::short(&node.id)).into());
        }
        if nodes.len() > MAX_LISTED_NODES {
            let rest = nodes.len() - MAX_LISTED_NODES;
            lines.push(format!("  {label:<12} {rest} more, which --result lists").into());
        }
    }
    lines
}
