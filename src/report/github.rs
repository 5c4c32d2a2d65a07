//! GitHub Actions: annotations, step outputs and the step summary.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::run::Run;
use super::{Subject, files, markdown, summary};
use crate::diagnose::{Finding, Severity};
use crate::outcome::Outcome;
use crate::text::defuse;

/// GitHub shows ten of each type for a step, and 4,096 characters of each.
const MAX_OF_A_TYPE: usize = 10;
const MAX_MESSAGE_BYTES: usize = 4000;

struct Annotation {
    severity: Severity,
    title: String,
    at: Option<(String, usize)>,
    message: String,
}

pub fn annotations(run: &Run, workspace: Option<&Path>) -> String {
    let mut subjects: Vec<&Subject> = run.subjects.iter().collect();
    subjects.sort_by_key(|subject| std::cmp::Reverse(subject.outcome));
    // Each subject's first finding comes before any subject's second.
    let mut all: Vec<(usize, Annotation)> = Vec::new();
    for subject in subjects {
        if subject.outcome.is_some_and(Outcome::is_pass) && run.command != "render" {
            let title = format!("{}: {}", subject.title, subject.outcome_name().replace('_', " "));
            all.push((
                0,
                Annotation { severity: Severity::Notice, title, at: None, message: subject.message() },
            ));
        }
        all.extend(
            subject
                .findings
                .iter()
                .enumerate()
                .map(|(rank, found)| (rank, annotate(subject, found, rank, workspace))),
        );
    }
    all.sort_by_key(|(rank, _)| *rank);

    let mut text = String::new();
    for severity in [Severity::Error, Severity::Warning, Severity::Notice] {
        let of_type: Vec<&Annotation> =
            all.iter().map(|(_, one)| one).filter(|one| one.severity == severity).collect();
        let (shown, rest) =
            of_type.split_at(if of_type.len() > MAX_OF_A_TYPE { MAX_OF_A_TYPE - 1 } else { of_type.len() });
        shown.iter().for_each(|annotation| annotation.write(&mut text));
        if !rest.is_empty() {
            let lines = rest
                .iter()
                .map(|one| format!("{}: {}\n", one.title, one.message.lines().next().unwrap_or_default()));
            Annotation {
                severity,
                title: format!("{} more", rest.len()),
                at: None,
                message: lines.collect(),
            }
            .write(&mut text);
        }
    }
    text
}

fn annotate(subject: &Subject, finding: &Finding, rank: usize, workspace: Option<&Path>) -> Annotation {
    let mut finding = finding.clone();
    let at = finding.at.take().and_then(|(file, line)| Some((in_workspace(file.as_str(), workspace)?, line)));
    let aftermath = if rank == 0 && finding.severity == Severity::Error {
        summary::aftermath(subject)
    } else {
        Vec::new()
    };
    let message = loop {
        let rows = [summary::particulars(&finding), aftermath.clone()].concat();
        let message = format!("{}\n{}", finding.headline(), summary::plain(&rows));
        // The end of a log says most, so the longest excerpt gives up its start.
        let longest = finding
            .evidence
            .iter_mut()
            .filter(|excerpt| excerpt.lines.len() > 1)
            .max_by_key(|e| e.lines.len());
        match longest.filter(|_| message.len() > MAX_MESSAGE_BYTES) {
            Some(excerpt) => drop(excerpt.lines.drain(..excerpt.lines.len().div_ceil(4))),
            None => break message,
        }
    };
    Annotation {
        severity: finding.severity,
        title: format!("{}: {}", subject.title, finding.code.name()),
        at,
        message,
    }
}

/// A jobspec from stdin, from a URL or from outside the checkout has no line to point at.
fn in_workspace(file: &str, workspace: Option<&Path>) -> Option<String> {
    let file = Path::new(file).canonicalize().ok()?;
    let root = workspace
        .map_or_else(std::env::current_dir, |workspace| Ok(workspace.into()))
        .ok()?
        .canonicalize()
        .ok()?;
    let parts: Vec<_> = file.strip_prefix(root).ok()?.iter().map(|part| part.to_string_lossy()).collect();
    Some(parts.join("/"))
}

impl Annotation {
    fn write(&self, text: &mut String) {
        let property = |value: &str| escape_data(value).replace(':', "%3A").replace(',', "%2C");
        let place = self.at.as_ref().map(|(file, line)| format!("file={},line={line},", property(file)));
        let message =
            self.message.char_indices().take_while(|(at, _)| *at < MAX_MESSAGE_BYTES).map(|(_, c)| c);
        let message = escape_data(message.collect::<String>().trim_end());
        let (name, place, title) = (self.severity.name(), place.unwrap_or_default(), property(&self.title));
        let _ = writeln!(text, "::{name} {place}title={title}::{message}");
    }
}

pub fn escape_data(text: &str) -> String {
    defuse(text.to_owned()).replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

/// No value has a line break, so none can start another.
pub fn outputs(run: &Run) -> String {
    run.outputs().iter().map(|(name, value)| format!("{name}={value}\n")).collect()
}

/// Appends to the files that the runner names. Returns what went wrong.
pub fn write_step_files(run: &Run) -> Vec<String> {
    let has_news = run.command != "render" || !run.outcome.is_pass();
    let contents = [
        ("GITHUB_OUTPUT", Some(outputs(run))),
        ("GITHUB_STEP_SUMMARY", has_news.then(|| markdown::render(run))),
    ];
    let failures = contents.into_iter().filter_map(|(variable, text)| {
        let path = PathBuf::from(std::env::var_os(variable).filter(|path| !path.is_empty())?);
        files::append(&path, text?.as_bytes()).err().map(|error| format!("cannot write {variable}: {error}"))
    });
    failures.collect()
}
