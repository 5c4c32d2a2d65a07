//! The parse endpoint's errors, moved from `input.hcl` to the user's own files.

use std::ops::RangeInclusive;

use super::causes::{LEVANT_HINT, find_levant_action};
use super::diagnostics::{Diagnostic, Kind, diagnostics};
use super::files::Miss;
use super::problem::{MAX_PROBLEMS, Problem};
use super::source::Source;
use super::variables::{Assignment, EXPRESSION_HINT};

const UNFORESEEN_PATH_HINT: &str = "unless an index of your own is wrong, a path here is null or could not \
    be worked out; write it more simply, or pass it in as a variable";

/// What was sent, by the lines under which the server knows it.
pub struct Sent {
    /// Each with its first line.
    pub assignments: Vec<(usize, Assignment)>,
    pub calls: Vec<RewrittenCall>,
}

pub struct RewrittenCall {
    pub at: usize,
    pub lines: RangeInclusive<usize>,
    pub miss: Option<Miss>,
}

pub fn explain(source: &Source, sent: &Sent, server_error: &str) -> Vec<Problem> {
    let mut diagnostics = diagnostics(server_error, &source.name);
    if diagnostics.iter().any(|diagnostic| diagnostic.kind() != Kind::UnknownValue) {
        diagnostics.retain(|diagnostic| diagnostic.kind() != Kind::UnknownValue);
    }
    diagnostics.sort_by_key(|diagnostic| diagnostic.position);
    diagnostics.dedup();
    let mut problems: Vec<_> =
        diagnostics.iter().take(MAX_PROBLEMS).map(|one| sent.problem(source, one)).collect();
    problems.dedup_by(|a, b| a.at == b.at && a.message == b.message);
    if problems.is_empty() {
        problems.push(Problem::new(format!("Nomad refused {} without saying why", source.name)));
    }
    problems
}

impl Sent {
    fn problem(&self, source: &Source, diagnostic: &Diagnostic) -> Problem {
        let message = &diagnostic.message;
        let Some((line, column)) = diagnostic.position.filter(|(line, _)| *line > 0) else {
            return Problem::new(format!("{}: {message}", source.name));
        };
        if let Some((_, assignment)) = self.assignments.iter().rfind(|(first_line, _)| *first_line <= line) {
            let origin = assignment.origin.clone();
            let problem = Problem { message: format!("{}: {message}", origin.message), ..origin };
            return if diagnostic.kind() == Kind::NameInValue {
                problem.hint(unquoted_hint(assignment))
            } else {
                problem
            };
        }
        let problem = source.problem(source.offset(line, column), message.as_str());
        let calls = || self.calls.iter().filter(|call| call.lines.contains(&line));
        if diagnostic.kind() == Kind::InvalidIndex && calls().next().is_some() {
            let misses = calls().filter_map(|call| Some((call.at, call.miss.clone()?)));
            return match misses.max_by_key(|(_, miss)| miss.weight) {
                Some((at, miss)) => miss.problem(source, at),
                None => problem.hint(UNFORESEEN_PATH_HINT),
            };
        }
        if find_levant_action(source.line(line)).is_some() {
            problem
                .hint(format!("this looks like an unrendered Levant or Nomad Pack template: {LEVANT_HINT}"))
        } else if diagnostic.kind() == Kind::SensitiveArgument {
            problem.hint("Nomad has no sensitive variables; remove this and pass --sensitive-var NAME")
        } else {
            problem
        }
    }
}

fn unquoted_hint(assignment: &Assignment) -> &'static str {
    if assignment.hcl.starts_with('(') { EXPRESSION_HINT } else { "a string needs double quotes" }
}
