//! Why a command could not get as far as a verdict. A bad workload is not one: that is a value.

use super::code::Code;
use super::finding::{Finding, Severity};
use super::outcome::Outcome;
use crate::http::{self, ErrorKind};
use crate::jobspec::Problem;
use crate::nomad;
use crate::text::Line;

pub struct Failure {
    pub outcome: Outcome,
    /// Never empty.
    pub findings: Vec<Finding>,
}

impl Failure {
    pub fn new(outcome: Outcome, code: Code, message: impl Into<Line>) -> Self {
        Self { outcome, findings: vec![Finding::error(code, message)] }
    }

    pub fn usage(message: impl Into<Line>) -> Self {
        Self::new(Outcome::Invalid, Code::InvalidUsage, message)
    }

    pub fn not_found(message: impl Into<Line>) -> Self {
        Self::new(Outcome::Invalid, Code::NotFound, message)
    }

    pub fn superseded(message: impl Into<Line>) -> Self {
        Self::new(Outcome::Superseded, Code::Superseded, message)
    }

    /// `what` has yet to happen.
    pub fn too_late(what: &str) -> Self {
        Self::new(Outcome::TimedOut, Code::TimedOut, format!("time ran out before {what}"))
    }

    /// For a request that carried the user's input, so that a refusal is the input's fault.
    pub fn of_input(error: http::Error) -> Self {
        match error.kind {
            ErrorKind::Rejected => {
                Self::new(Outcome::Invalid, Code::Refused, format!("Nomad refuses it: {error}"))
            }
            _ => error.into(),
        }
    }

    pub fn hint(mut self, hint: impl Into<Line>) -> Self {
        if let Some(first) = self.findings.first_mut() {
            first.hint = Some(hint.into());
        }
        self
    }

    pub fn message(&self) -> Line {
        self.findings.first().map(|first| first.message.clone()).unwrap_or_default()
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        let finding = Finding { code: Code::InvalidUsage, ..Finding::of_jobspec(Severity::Error, &problem) };
        Self { outcome: Outcome::Invalid, findings: vec![finding] }
    }
}

impl From<http::Error> for Failure {
    fn from(error: http::Error) -> Self {
        let (outcome, code) = match error.kind {
            ErrorKind::Settings => (Outcome::Invalid, Code::InvalidUsage),
            _ if nomad::error::is_unknown_region(&error) => (Outcome::Invalid, Code::Refused),
            ErrorKind::Rejected | ErrorKind::NotFound => (Outcome::Unknown, Code::Refused),
            ErrorKind::TooSlow => (Outcome::Unknown, Code::TimedOut),
            ErrorKind::Denied => (Outcome::Unknown, Code::AccessDenied),
            _ => (Outcome::Unknown, Code::Unreachable),
        };
        let finding =
            Finding { hint: error.hint.as_ref().map(Line::from), ..Finding::error(code, error.to_string()) };
        Self { outcome, findings: vec![finding] }
    }
}
