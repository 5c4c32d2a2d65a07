//! A finding, and a subject's ending, as labelled rows. The console, JUnit and annotations share them.

use super::run::Section;
use crate::result::{Finding, Severity, State};

/// A label, which is empty on a row that continues the one above, and its text.
pub type Row = (&'static str, String);

pub fn evidence(finding: &Finding) -> Vec<Row> {
    let excerpts = finding.evidence.iter().flat_map(|excerpt| {
        let bar = if excerpt.source == "note" { "" } else { "| " };
        let label = |position| if position == 0 { excerpt.source } else { "" };
        excerpt
            .lines
            .iter()
            .enumerate()
            .map(move |(position, line)| (label(position), format!("{bar}{line}")))
    });
    excerpts.collect()
}

pub fn place(finding: &Finding) -> Option<Row> {
    finding.at.as_ref().map(|(file, line)| ("at", format!("{file}:{line}")))
}

/// Everything but the message.
pub fn particulars(finding: &Finding) -> Vec<Row> {
    let mut rows = Vec::from_iter(place(finding));
    rows.extend(evidence(finding));
    rows.extend(finding.hint.iter().map(|hint| ("hint", hint.to_string())));
    rows.extend(finding.more.iter().map(|command| ("more", command.to_string())));
    rows
}

/// What follows a subject's headline. Warnings were shown in full when they were found.
pub fn ending(section: &Section) -> Vec<Row> {
    let mut rows = [why(section), change(section)].concat();
    for (position, finding) in section.findings.iter().enumerate() {
        match finding.severity {
            Severity::Error => {
                rows.extend((position > 0).then(|| ("error", finding.headline())));
                rows.extend(particulars(finding));
            }
            Severity::Warning => rows.push(("warning", finding.headline())),
            Severity::Notice => rows.push(("note", finding.headline())),
        }
    }
    rows.extend(aftermath(section));
    rows
}

/// The rule behind the outcome, unless a finding or the heading has the same words.
pub fn why(section: &Section) -> Vec<Row> {
    let is_said = section.state() == State::WouldNotFit
        || section.findings.iter().any(|finding| finding.message == section.reason);
    // The cause of a job that passed is its rollback's, and its reason is that of the pass.
    if section.cause().is_none() || is_said || section.has_passed() {
        return Vec::new();
    }
    vec![("why", section.reason.to_string())]
}

/// What the run changed, and whether things were failing without that.
pub fn change(section: &Section) -> Vec<Row> {
    let Some(job) = section.job else { return Vec::new() };
    let mut rows = Vec::new();
    for (position, change) in job.changes.iter().enumerate() {
        rows.push((if position == 0 { "changed" } else { "" }, change.to_string()));
    }
    rows.extend(
        job.old_version.iter().flat_map(|old| &old.failure).map(|failure| ("also", failure.to_string())),
    );
    rows
}

/// How things were left.
pub fn aftermath(section: &Section) -> Vec<Row> {
    let mut rows = Vec::new();
    if section.has_rollback() || !section.has_passed() {
        rows.extend(section.now.iter().map(|now| ("now", now.to_string())));
    }
    rows.extend(section.next.iter().map(|command| ("next", command.to_string())));
    rows
}

pub fn plain(rows: &[Row]) -> String {
    rows.iter()
        .map(|(label, text)| format!("{}\n", crate::text::defuse(format!("{label:<8} {text}"))))
        .collect()
}
