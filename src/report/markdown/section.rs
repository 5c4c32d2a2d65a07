//! One job, one node or the run itself, in the summary.

use super::syntax::{capital, code, escape, fence, fold, link, prose, table_row};
use crate::report::run::{Run, Section};
use crate::report::{overview, rows};
use crate::result::{Finding, JobFacts, Outcome, Severity, State};
use crate::text::Line;
use crate::words;

const MAX_OPEN_DIFF_LINES: usize = 30;
const MAX_GROUPS: usize = 50;

pub fn mark(state: State) -> &'static str {
    match state {
        State::RollbackNotPassed(Outcome::AwaitingPromotion) => "⏸️",
        State::NotPassed(_)
        | State::WouldNotFit
        | State::NotPassedAndRolledBack(_)
        | State::RollbackNotPassed(_) => "❌",
        State::NotRolledBack => "⚠️",
        State::RolledBack => "↩️",
        State::AwaitingPromotion | State::Detached => "⏸️",
        State::ToCreate | State::ToChange | State::ToStop => "📝",
        State::Changed | State::Stopped | State::Promoted | State::Passed => "✅",
        State::Unchanged => "➖",
        State::Skipped => "⏭️",
    }
}

/// One that stands alone has no line above it to say where it is, or that the run passed.
pub fn heading(section: &Section, stands_alone: bool) -> String {
    let place = if stands_alone { escape(&overview::place(section.job.into_iter())) } else { String::new() };
    let name = escape(section.heading_name().as_str());
    if section.is_passed_plan() {
        return format!("📝 Plan of {name}{place}: {}", escape(section.plan_finding().0));
    }
    let (state, what) = match section.state() {
        state @ State::WouldNotFit => {
            let plan = if stands_alone { "Plan of " } else { "" };
            return format!("{} {plan}{name}{place}: {}", mark(state), state.words());
        }
        State::Unchanged => (State::Passed, "unchanged, and passed".to_owned()),
        State::Changed | State::Promoted => (State::Passed, State::Passed.words()),
        state => (state, state.words()),
    };
    let after = if section.took.as_secs() == 0 || section.has_rollback() {
        String::new()
    } else {
        format!(" after {}", words::span(section.took))
    };
    format!("{} {name}{place}: {what}{after}", mark(state))
}

pub fn body(run: &Run, section: &Section) -> Vec<String> {
    let cause = section.cause();
    let message =
        if section.is_passed_plan() { section.plan_finding().1.to_owned() } else { section.headline() };
    let mut blocks = Vec::new();
    if !message.trim().is_empty() {
        let code = cause.map(|cause| format!(" (`{}`)", cause.code.name())).unwrap_or_default();
        blocks.push(format!("**{}**{code}\n", prose(message.trim())));
    }
    let mut list = items(&[rows::why(section), rows::change(section)].concat());
    list.extend(cause.map(|cause| particulars(run, cause)));
    list += &items(&rows::aftermath(section));
    list.extend(run.link(section).map(|url| format!("- {}\n", link("Open in Nomad", &url))));
    blocks.push(list);
    blocks.extend(groups(section));
    blocks.extend(details(run, &section.details));
    blocks.extend(cause.into_iter().flat_map(evidence));
    for finding in
        section.findings.iter().filter(|finding| !cause.is_some_and(|cause| std::ptr::eq(cause, *finding)))
    {
        let label = if finding.severity == Severity::Notice { "note" } else { finding.severity.name() };
        let headline = prose(&finding.headline());
        blocks.push(format!("**{}:** {headline} (`{}`)\n", capital(label), finding.code.name()));
        blocks.push(particulars(run, finding));
        blocks.extend(evidence(finding));
    }
    blocks.retain(|block| !block.is_empty());
    blocks
}

/// A lone group's counts are in the message of a pass, and in the line about a rollback that worked.
fn groups(section: &Section) -> Option<String> {
    let counts = section.live_counts();
    let is_said = section.has_passed() || matches!(section.state(), State::NotPassedAndRolledBack(_));
    if counts.is_empty() || (counts.len() == 1 && is_said) {
        return None;
    }
    let what = if section.job.is_some_and(JobFacts::is_batch) { "Completed" } else { "Healthy" };
    let mut table = format!("| Group | {what} | Desired |\n| --- | ---: | ---: |\n");
    for count in counts.iter().take(MAX_GROUPS) {
        let name = escape(Line::from(&count.group).as_str());
        table += &table_row(&[name, count.healthy.to_string(), count.desired.to_string()]);
    }
    Some(table)
}

fn details(run: &Run, lines: &[Line]) -> Option<String> {
    if lines.is_empty() {
        return None;
    }
    if !run.is_plan() {
        return Some(fence("text", lines, false));
    }
    // GitHub colours a changed line only if it starts with `!`.
    let changed = |line: &Line| {
        line.as_str().strip_prefix('~').map_or_else(|| line.clone(), |rest| format!("!{rest}").into())
    };
    let diff = fence("diff", &lines.iter().map(changed).collect::<Vec<_>>(), false);
    Some(if lines.len() <= MAX_OPEN_DIFF_LINES {
        diff
    } else {
        fold(&format!("Diff, {} lines", lines.len()), false, &diff)
    })
}

fn items(rows: &[rows::Row]) -> String {
    let mut list = String::new();
    for (label, text) in rows {
        if label.is_empty() {
            list.pop();
            list += &format!("; {}\n", prose(text));
        } else {
            list += &item(label, &if *label == "next" { code(text) } else { prose(text) });
        }
    }
    list
}

fn item(label: &str, markdown: &str) -> String {
    format!("- **{}:** {markdown}\n", capital(label))
}

fn particulars(run: &Run, finding: &Finding) -> String {
    let mut list = String::new();
    if let Some((file, line)) = &finding.at {
        let place = format!("{file}:{line}");
        let url = run.repository.link(file.as_str(), *line);
        list += &item("at", &url.map_or_else(|| code(&place), |url| link(&escape(&place), &url)));
    }
    if let (Some(allocation), Some(node)) = (&finding.allocation, &finding.node) {
        let id = escape(words::short(allocation.as_str()));
        let id = run.allocation_link(allocation).map_or_else(|| id.clone(), |url| link(&id, &url));
        list += &item("allocation", &format!("{id} on {}", escape(node.as_str())));
    }
    list.extend(finding.hint.iter().map(|hint| item("hint", &prose(hint.as_str()))));
    list.extend(finding.more.iter().map(|command| item("more", &code(command.as_str()))));
    list
}

fn evidence(finding: &Finding) -> Vec<String> {
    let mut folds = Vec::new();
    for excerpt in &finding.evidence {
        let is_open = finding.severity == Severity::Error && excerpt.source != "events";
        folds.push(fold(excerpt.source, is_open, &fence("text", &excerpt.lines, true)));
    }
    folds
}
