//! The step summary, which also serves as a pull request comment.

mod section;
mod syntax;

use self::syntax::{capital, escape, fold, link, prose, table_row};
use super::overview::{self, Overview};
use super::run::{Run, Section, TimelineEntry};
use super::{shared_cause, status};
use crate::result::{Outcome, Severity};
use crate::words;

/// GitHub drops a step summary over 1 MiB whole, and refuses a comment over 65,536 characters.
const MAX_BYTES: usize = 60_000;
const MAX_STATUS_ROWS: usize = 250;

pub fn render(run: &Run) -> String {
    let sections = shared_cause::once(&run.sections);
    let (bad, rest): (Vec<&Section>, Vec<&Section>) = sections.iter().partition(|one| one.state().is_bad());
    let mut blocks = Vec::new();
    for status::Table { title, rows } in status::tables(run) {
        blocks.push(format!("### {}\n", escape(title.as_deref().unwrap_or("Status"))));
        let mut lines: Vec<String> =
            rows.iter().map(|row| table_row(&Vec::from_iter(row.iter().map(|cell| escape(cell))))).collect();
        lines.insert(1, table_row(&vec!["---".to_owned(); rows[0].len()]));
        blocks.push(lines.into_iter().take(MAX_STATUS_ROWS).collect());
    }
    if let Some(overview) = overview::of(run) {
        blocks.push(heading(run));
        blocks.push(table(run, &overview));
        for one in bad {
            blocks.push(format!("#### {}\n", section::heading(one, false)));
            blocks.extend(section::body(run, one));
        }
        blocks.extend(rest.into_iter().filter(|one| one.has_more_than_a_row()).map(|one| folded(run, one)));
    } else {
        for one in
            bad.into_iter().chain(rest.into_iter().filter(|one| !run.is_status() || !one.findings.is_empty()))
        {
            blocks.push(format!("### {}\n", section::heading(one, true)));
            blocks.extend(section::body(run, one));
        }
    }
    blocks.extend(run.origin.words().map(|words| format!("This run: {}\n", escape(&words))));
    blocks.extend(timeline(run));
    join_within_limit(blocks)
}

fn join_within_limit(blocks: Vec<String>) -> String {
    let mut text = String::new();
    let mut is_cut = false;
    for block in blocks {
        if text.len() + block.len() > MAX_BYTES {
            is_cut = true;
        } else {
            text += &block;
            text += "\n";
        }
    }
    if is_cut { text + "_Some of this is left out for size; the log has it all._\n" } else { text }
}

fn heading(run: &Run) -> String {
    let result = run.result;
    let command = capital(&result.command);
    let what = match result.outcome() {
        Outcome::Passed if run.is_plan() => format!("📝 {command}"),
        Outcome::Unplaced if run.is_plan() => format!("❌ {command}"),
        Outcome::Passed => format!("✅ {command} passed"),
        Outcome::AwaitingPromotion => format!("⏸️ {command} held"),
        Outcome::Detached => format!("⏸️ {command} submitted"),
        outcome => format!("❌ {command} {}", outcome.words()),
    };
    let place = overview::place(result.jobs.iter().map(|one| &one.job));
    format!("### {what}{}: {}\n", escape(&place), overview::tally(run))
}

fn table(run: &Run, overview: &Overview) -> String {
    let state = if run.is_plan() { "Plan" } else { "What happened" };
    let columns: Vec<String> =
        ["Job", state].iter().chain(overview.columns).map(|&name| name.into()).collect();
    let mut table = table_row(&columns) + &table_row(&vec!["---".to_owned(); columns.len()]);
    for row in &overview.rows {
        let name = escape(&row.job);
        let state = row.section.state();
        let mut cells = vec![
            run.link(row.section).map_or_else(|| name.clone(), |url| link(&name, &url)),
            format!("{} {}", section::mark(state), state.words()),
        ];
        cells.extend(row.cells.iter().map(|cell| prose(cell)));
        table += &table_row(&cells);
    }
    if overview.left_out > 0 {
        table +=
            &format!("\n_And {}, which `--result` lists._\n", words::count(overview.left_out, "more job"));
    }
    table + &overview.next.map(|next| format!("\n**Next:** {}\n", prose(next))).unwrap_or_default()
}

fn folded(run: &Run, one: &Section) -> String {
    let mut title = format!("{}: {}", one.heading_name(), one.state().words());
    let warnings = one.findings.iter().filter(|finding| finding.severity == Severity::Warning).count();
    if warnings > 0 {
        title += &format!(" (⚠️ {})", words::count(warnings, "warning"));
    }
    fold(&title, false, &section::body(run, one).join("\n"))
}

fn timeline(run: &Run) -> Option<String> {
    if run.timeline.is_empty() {
        return None;
    }
    let mut table = "| After | What | Event |\n| ---: | --- | --- |\n".to_owned();
    for TimelineEntry { after, title, text } in &run.timeline {
        table += &table_row(&[words::span(*after), escape(title.as_str()), prose(text.as_str())]);
    }
    Some(fold("Timeline", false, &table))
}
