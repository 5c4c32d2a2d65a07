//! One cause, as every report shows it.

use serde::{Serialize, Serializer};
use serde_json::json;

use super::code::Code;
use crate::jobspec::{Location, Problem};
use crate::text::Line;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
    Notice,
}

impl Severity {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub message: Line,
    /// What follows the message when it is first shown: ` on node2, restarting (1 of 2)`.
    pub aside: Option<Line>,
    pub group: Option<Line>,
    pub task: Option<Line>,
    /// One of the allocations that it was seen on.
    pub allocation: Option<Line>,
    pub node: Option<Line>,
    /// On how many allocations, of how many.
    pub spread: Option<(usize, usize)>,
    pub exit_code: Option<i64>,
    pub at: Option<(Line, usize)>,
    pub evidence: Vec<Excerpt>,
    pub hint: Option<Line>,
    /// A command that shows more.
    pub more: Option<Line>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Excerpt {
    /// `events`, `stderr`, `stdout`, `check`, `source`, `output`, or `note` for what could not be fetched.
    pub source: &'static str,
    pub lines: Vec<Line>,
}

impl Finding {
    pub fn new(severity: Severity, code: Code, message: impl Into<Line>) -> Self {
        Self {
            code,
            severity,
            message: message.into(),
            aside: None,
            group: None,
            task: None,
            allocation: None,
            node: None,
            spread: None,
            exit_code: None,
            at: None,
            evidence: Vec::new(),
            hint: None,
            more: None,
        }
    }

    pub fn error(code: Code, message: impl Into<Line>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    pub fn warning(code: Code, message: impl Into<Line>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    pub fn notice(code: Code, message: impl Into<Line>) -> Self {
        Self::new(Severity::Notice, code, message)
    }

    pub fn of_jobspec(severity: Severity, problem: &Problem) -> Self {
        let code = if severity == Severity::Error { Code::InvalidJobspec } else { Code::JobspecWarning };
        Self { hint: problem.hint.as_ref().map(Line::from), ..Self::new(severity, code, &problem.message) }
            .at(problem.at.clone())
            .quoting("source", problem.excerpt.iter().map(Line::from).collect())
    }

    pub fn hint(self, hint: impl Into<Line>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn at(self, location: Option<Location>) -> Self {
        Self { at: location.map(|location| (location.file.into(), location.line)), ..self }
    }

    pub fn quoting(mut self, source: &'static str, lines: Vec<Line>) -> Self {
        if !lines.is_empty() {
            self.evidence.push(Excerpt { source, lines });
        }
        self
    }

    /// The message, with how widespread it is.
    pub fn headline(&self) -> String {
        match self.spread {
            Some((affected, of)) if affected > 1 => {
                format!("{} (on {affected} of {of} allocations)", self.message)
            }
            _ => self.message.to_string(),
        }
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let written = json!({
            "code": self.code.name(),
            "severity": self.severity.name(),
            "message": self.message,
            "group": self.group,
            "task": self.task,
            "allocation": self.allocation,
            "node": self.node,
            "allocations": self.spread.map(|(affected, _)| affected),
            "exit_code": self.exit_code,
            "file": self.at.as_ref().map(|(file, _)| file),
            "line": self.at.as_ref().map(|(_, line)| line),
            "hint": self.hint,
            "evidence": self.evidence,
        });
        written.serialize(serializer)
    }
}
