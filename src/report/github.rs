//! GitHub Actions: annotations, step outputs and the step summary.

use std::fmt::Write;

use anyhow::Context;

use super::run::{Run, Section};
use super::{files, markdown, rows, shared_cause};
use crate::result::{Finding, Outcome, Severity, State};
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

pub fn annotations(run: &Run) -> String {
    let mut sections = shared_cause::once(&run.sections);
    sections.sort_by_key(|section| std::cmp::Reverse(section.outcome()));
    // Each subject's first finding comes before any subject's second.
    let mut all: Vec<(usize, Annotation)> = Vec::new();
    for section in &sections {
        if section.outcome().is_some_and(Outcome::is_pass) && run.result.command != "render" {
            all.push((0, annotate_pass(section)));
        }
        all.extend(
            section
                .findings
                .iter()
                .enumerate()
                .map(|(rank, found)| (rank, annotate(run, section, found, rank))),
        );
    }
    all.sort_by_key(|(rank, _)| *rank);

    let mut text = String::new();
    for severity in [Severity::Error, Severity::Warning, Severity::Notice] {
        let of_type: Vec<&Annotation> =
            all.iter().map(|(_, one)| one).filter(|one| one.severity == severity).collect();
        let (shown, rest) =
            of_type.split_at(if of_type.len() > MAX_OF_A_TYPE { MAX_OF_A_TYPE - 1 } else { of_type.len() });
        for annotation in shown {
            annotation.write(&mut text);
        }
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

fn annotate_pass(section: &Section) -> Annotation {
    let title = match section.state() {
        _ if section.is_passed_plan() => section.title.to_string(),
        State::Changed | State::Promoted | State::Unchanged => format!("{}: passed", section.title),
        state => format!("{}: {}", section.title, state.words()),
    };
    let message = match &section.now {
        Some(now) if section.has_rollback() => now.to_string(),
        _ => section.message(),
    };
    Annotation { severity: Severity::Notice, title, at: None, message }
}

fn annotate(run: &Run, section: &Section, finding: &Finding, rank: usize) -> Annotation {
    let mut finding = finding.clone();
    let at = finding.at.take().and_then(|(file, line)| Some((run.repository.path_of(file.as_str())?, line)));
    let is_cause = rank == 0 && finding.severity == Severity::Error;
    let (change, aftermath) =
        if is_cause { (rows::change(section), rows::aftermath(section)) } else { Default::default() };
    let message = loop {
        let rows = [change.clone(), rows::particulars(&finding), aftermath.clone()].concat();
        let message = format!("{}\n{}", finding.headline(), rows::plain(&rows));
        // The end of a log says most, so the longest excerpt gives up its start.
        let longest = finding
            .evidence
            .iter_mut()
            .filter(|excerpt| excerpt.lines.len() > 1)
            .max_by_key(|e| e.lines.len());
        match longest {
            Some(excerpt) if message.len() > MAX_MESSAGE_BYTES => {
                excerpt.lines.drain(..excerpt.lines.len().div_ceil(4));
            }
            _ => break message,
        }
    };
    Annotation {
        severity: finding.severity,
        title: format!("{}: {}", section.title, finding.code.name()),
        at,
        message,
    }
}

impl Annotation {
    fn write(&self, text: &mut String) {
        let property = |value: &str| escape_data(value).replace(':', "%3A").replace(',', "%2C");
        let place = self.at.as_ref().map(|(file, line)| format!("file={},line={line},", property(file)));
        let message =
            self.message.char_indices().take_while(|(at, _)| *at < MAX_MESSAGE_BYTES).map(|(_, c)| c);
        let message = escape_data(message.collect::<String>().trim_end());
        let name = self.severity.name();
        let place = place.unwrap_or_default();
        let title = property(&self.title);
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

pub fn write_outputs(run: &Run) -> anyhow::Result<()> {
    append_to_runner_file("GITHUB_OUTPUT", &outputs(run))
}

pub fn write_step_summary(run: &Run) -> anyhow::Result<()> {
    if run.result.command == "render" && run.result.outcome().is_pass() {
        return Ok(());
    }
    append_to_runner_file("GITHUB_STEP_SUMMARY", &markdown::render(run))
}

fn append_to_runner_file(variable: &str, text: &str) -> anyhow::Result<()> {
    let Some(path) = std::env::var_os(variable).filter(|path| !path.is_empty()) else { return Ok(()) };
    files::append(path.as_ref(), text.as_bytes()).with_context(|| format!("cannot write {variable}"))
}
