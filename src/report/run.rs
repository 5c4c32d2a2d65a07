//! The finished run, as the file formats see it.

use std::time::Duration;

use super::Subject;
use crate::nomad::escape;
use crate::outcome::Outcome;
use crate::text::Line;

pub struct Run {
    pub command: String,
    pub outcome: Outcome,
    pub subjects: Vec<Subject>,
    /// When, about what, and what.
    pub timeline: Vec<(Duration, Line, Line)>,
    pub ui_url: Option<Line>,
}

impl Run {
    /// The subject that the outcome is about: the one with the worst, and of equals the last.
    pub fn decisive(&self) -> Option<&Subject> {
        self.subjects.iter().max_by_key(|subject| subject.outcome)
    }

    /// What GitHub's outputs and GitLab's dotenv hold. With several jobs, the job is the decisive one.
    pub fn outputs(&self) -> [(&'static str, String); 5] {
        let jobs = || self.subjects.iter().filter(|subject| subject.job.is_some());
        let job = jobs()
            .max_by_key(|subject| subject.outcome)
            .and_then(|subject| subject.job.clone())
            .unwrap_or_default();
        let changed = jobs().any(|subject| subject.job.as_ref().is_some_and(|job| job.changed == Some(true)));
        [
            ("outcome", self.outcome.name().to_owned()),
            ("job-id", job.id.unwrap_or_default().to_string()),
            ("job-version", job.version.map(|version| version.to_string()).unwrap_or_default()),
            ("deployment-id", job.deployment_id.unwrap_or_default().to_string()),
            ("changed", changed.to_string()),
        ]
    }

    pub fn link(&self, subject: &Subject) -> Option<String> {
        match (&subject.job, &subject.nodes[..]) {
            (Some(job), _) => {
                let (id, namespace) =
                    (job.id.as_ref()?, job.namespace.as_ref().filter(|_| job.version.is_some())?);
                self.ui(&format!("jobs/{}@{}", escape(id.as_str()), escape(namespace.as_str())))
            }
            (None, [node]) if node.action.is_none() => {
                self.ui(&format!("clients/{}", escape(node.id.as_str())))
            }
            _ => None,
        }
    }

    pub fn allocation_link(&self, allocation: &Line) -> Option<String> {
        self.ui(&format!("allocations/{}", escape(allocation.as_str())))
    }

    fn ui(&self, page: &str) -> Option<String> {
        let base = self.ui_url.as_ref()?.as_str().trim_end_matches('/');
        Some(format!("{}/ui/{page}", base.strip_suffix("/ui").unwrap_or(base)))
    }
}
