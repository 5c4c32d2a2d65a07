//! The parse endpoint's errors, moved from `input.hcl` to the user's own files.

use std::ops::RangeInclusive;

use super::causes::{LEVANT_HINT, has_levant_action};
use super::files::Miss;
use super::problem::{MAX_PROBLEMS, Problem};
use super::source::Source;
use super::variables::{Assignment, EXPRESSION_HINT};

const UNFORESEEN_PATH_HINT: &str = "unless an index of your own is wrong, a path here is null or could not \
    be worked out; write it more simply, or pass it in as a variable";
const SERVER_FILE: &str = "input.hcl:";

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

struct Diagnostic {
    position: Option<(usize, usize)>,
    message: String,
}

pub fn explain(source: &Source, sent: &Sent, server_error: &str) -> Vec<Problem> {
    let mut diagnostics = diagnostics(server_error);
    // An expression that failed is reported a second time, as a value that is not known.
    let is_echo = |diagnostic: &Diagnostic| {
        diagnostic.message.contains("must be known") || diagnostic.message.contains("is not known")
    };
    if !diagnostics.iter().all(is_echo) {
        diagnostics.retain(|diagnostic| !is_echo(diagnostic));
    }
    diagnostics.sort_by_key(|diagnostic| diagnostic.position);
    diagnostics.dedup_by(|a, b| a.position == b.position && a.message == b.message);
    let mut problems: Vec<_> =
        diagnostics.iter().take(MAX_PROBLEMS).map(|one| sent.problem(source, one)).collect();
    problems.dedup_by(|a, b| a.at == b.at && a.message == b.message);
    if problems.is_empty() {
        problems.push(Problem::new(format!("Nomad refused {} without saying why", source.name)));
    }
    problems
}

fn diagnostics(server_error: &str) -> Vec<Diagnostic> {
    let mut text = server_error.trim();
    for prefix in ["Failed to parse job: ", "unable to parse var content: "] {
        text = text.strip_prefix(prefix).unwrap_or(text);
    }
    let mut found: Vec<Diagnostic> = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        match (positioned(line), line.strip_prefix("<nil>: "), found.last_mut()) {
            (Some((position, message)), ..) => {
                found.push(Diagnostic { position: Some(position), message: message.to_owned() });
            }
            (None, None, Some(unfinished)) => unfinished.message.extend([" ", line]),
            (None, message, _) => {
                found.push(Diagnostic { position: None, message: message.unwrap_or(line).to_owned() })
            }
        }
    }
    found
}

/// Splits `input.hcl:3,5-9: text`.
fn positioned(line: &str) -> Option<((usize, usize), &str)> {
    let (range, message) = line.strip_prefix(SERVER_FILE)?.split_once(": ")?;
    let mut numbers = range.split([',', '-']).map(str::parse);
    Some(((numbers.next()?.ok()?, numbers.next()?.ok()?), message))
}

/// Messages mention other places too, such as an earlier definition.
fn with_own_positions(source: &Source, message: &str) -> String {
    let mut pieces = message.split(SERVER_FILE);
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let line = piece.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        let range =
            piece.split(|c: char| !c.is_ascii_digit() && c != ',' && c != '-').next().unwrap_or_default();
        let rest = piece.get(range.trim_end_matches(',').len()..).unwrap_or_default();
        text.extend([&source.name, ":", line, rest]);
    }
    text
}

impl Sent {
    fn problem(&self, source: &Source, diagnostic: &Diagnostic) -> Problem {
        // To the server, every value comes from a var-file.
        let message =
            with_own_positions(source, &diagnostic.message).replace("for varfile variable", "for variable");
        let Some((line, column)) = diagnostic.position.filter(|(line, _)| *line > 0) else {
            return Problem::new(format!("{}: {message}", source.name));
        };
        if let Some((_, assignment)) = self.assignments.iter().rfind(|(first_line, _)| *first_line <= line) {
            let origin = assignment.origin.clone();
            let problem = Problem { message: format!("{}: {message}", origin.message), ..origin };
            return if message.starts_with("Variables not allowed") {
                problem.hint(unquoted_hint(assignment))
            } else {
                problem
            };
        }
        let problem = source.problem(source.offset(line, column), message.as_str());
        let calls = || self.calls.iter().filter(|call| call.lines.contains(&line));
        if message.starts_with("Invalid index") && calls().next().is_some() {
            let misses = calls().filter_map(|call| Some((call.at, call.miss.clone()?)));
            return match misses.max_by_key(|(_, miss)| miss.weight) {
                Some((at, miss)) => Problem { hint: miss.hint, ..source.problem(at, miss.message) },
                None => problem.hint(UNFORESEEN_PATH_HINT),
            };
        }
        if has_levant_action(source.line(line)) {
            problem
                .hint(format!("this looks like an unrendered Levant or Nomad Pack template: {LEVANT_HINT}"))
        } else if message.contains("An argument named \"sensitive\"") {
            problem.hint("Nomad has no sensitive variables; remove this and pass --sensitive-var NAME")
        } else {
            problem
        }
    }
}

fn unquoted_hint(assignment: &Assignment) -> &'static str {
    if assignment.hcl.starts_with('(') { EXPRESSION_HINT } else { "a string needs double quotes" }
}
