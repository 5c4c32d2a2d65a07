//! Progress for people, on stderr: quiet while waiting, and one summary at the end.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant, SystemTime};

use anstyle::{AnsiColor, Style};

use super::bars::Bars;
use super::options::{Options, Platform};
use super::overview::{self, Overview};
use super::rows::{self, Row};
use super::run::{Run, Section};
use super::{shared_cause, status};
use crate::result::{Code, Finding, Outcome, Severity, State, SubjectId, Summary};
use crate::text::{Line, defuse};
use crate::words;

const HEARTBEAT: Duration = Duration::from_secs(30);
/// A small rollout shows every count. Past this many, each has to wait longer for its line.
const FREE_COUNTS: u32 = 12;

const RED: Style = AnsiColor::Red.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

pub struct Console {
    options: Options,
    bars: Option<Bars>,
    last_line: Instant,
    counts: BTreeMap<SubjectId, Counts>,
    sections: usize,
}

#[derive(Default)]
struct Counts {
    shown: u32,
    last: Option<Instant>,
    held: Option<(Line, Line)>,
}

impl Console {
    pub fn new(options: &Options) -> Self {
        let is_live = io::stderr().is_terminal()
            && !options.quiet
            && options.platform == Platform::Other
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let bars = is_live.then(|| Bars::new(options.colour));
        Self {
            options: options.clone(),
            bars,
            last_line: Instant::now(),
            counts: BTreeMap::new(),
            sections: 0,
        }
    }

    pub fn updated(&mut self, id: SubjectId, summary: &Summary) {
        if let Some(bars) = &mut self.bars {
            bars.update(id, summary);
        }
        if summary.outcome().is_some() && !summary.is_waiting() {
            self.counts.remove(&id);
        }
    }

    pub fn step(&mut self, id: SubjectId, title: &Line, text: &Line) {
        self.counts.entry(id).or_default().held = None;
        self.print_unless_quiet(defuse(format!("{title}: {text}")) + "\n");
    }

    /// One job of several, which would otherwise leave no trace until the last has ended.
    pub fn ended(&mut self, title: &Line, text: &Line) {
        self.print_unless_quiet(defuse(format!("{title}: {text}")) + "\n");
    }

    pub fn count(&mut self, id: SubjectId, title: Line, text: Line) {
        if self.bars.is_none() {
            self.counts.entry(id).or_default().held = Some((title, text));
        }
    }

    /// Shows the counts whose turn has come, and breaks a long silence.
    pub fn tick<'a>(&mut self, summaries: impl Iterator<Item = &'a Summary>) {
        let mut text = String::new();
        for counts in self.counts.values_mut() {
            let gap = (Duration::from_secs(5) * counts.shown.saturating_sub(FREE_COUNTS)).min(HEARTBEAT * 4);
            if counts.last.is_none_or(|last| last.elapsed() >= gap)
                && let Some((title, count)) = counts.held.take()
            {
                counts.shown += 1;
                counts.last = Some(Instant::now());
                text += &(defuse(format!("{title}: {count}")) + "\n");
            }
        }
        if text.is_empty() && self.bars.is_none() && self.last_line.elapsed() >= HEARTBEAT {
            for summary in summaries.filter(|summary| summary.is_waiting()) {
                let awaited = if summary.awaited().is_empty() { "Nomad" } else { summary.awaited().as_str() };
                let so_far =
                    words::span(summary.started.map(|started| started.elapsed()).unwrap_or_default());
                text += &(defuse(format!("{}: after {so_far}, waiting for {awaited}", summary.title)) + "\n");
            }
        }
        if !text.is_empty() {
            self.print_unless_quiet(text);
        }
    }

    /// `whose` is the title of its job or node, in a run that has several.
    pub fn found(&mut self, whose: Option<&Line>, finding: &Finding) {
        let label = if finding.severity == Severity::Notice { "note" } else { finding.severity.name() };
        let headline = match &finding.aside {
            Some(aside) if finding.spread.is_none_or(|(affected, _)| affected == 1) => {
                format!("{}{aside}", finding.message)
            }
            _ => finding.headline(),
        };
        let mut evidence = rows::evidence(finding);
        let whose = whose.map(|title| format!("{title}: ")).unwrap_or_default();
        let mut rows = vec![(label, whose + &headline)];
        if finding.allocation.is_some() {
            // The headline has said what the events say.
            let logs_start = evidence.iter().position(|(label, _)| !matches!(*label, "events" | ""));
            evidence.drain(..logs_start.unwrap_or(evidence.len()));
            if finding.code == Code::CheckFailing {
                rows.extend(rows::place(finding));
            }
        } else {
            rows.extend(rows::place(finding));
            rows.extend(finding.hint.iter().map(|hint| ("hint", hint.to_string())));
        }
        let folded = self.fold(&format!("Evidence: {}", finding.message), self.rows(&evidence));
        self.print_unless_quiet(self.rows(&rows) + &folded);
    }

    /// Asked for by name, so `--quiet` leaves it.
    pub fn output(&mut self, label: &Line, text: &Line) {
        self.print(&format!("  {} {text}\n", self.paint(CYAN, &defuse(format!("[{label}] |")))));
    }

    pub fn warning(&mut self, text: &Line) {
        self.print(&self.rows(&[("warning", text.to_string())]));
    }

    pub fn trace(&mut self, text: &Line) {
        if self.options.verbose {
            self.print(&self.rows(&[("http", text.to_string())]));
        }
    }

    pub fn finish(&mut self, run: &Run) {
        self.bars = None;
        let tables = status::plain(&status::tables(run));
        if self.options.takes_stdout() {
            self.print(&tables);
        } else {
            let _ = io::stdout().write_all(tables.as_bytes());
        }
        self.print(&self.ending(run));
    }

    pub fn ending(&self, run: &Run) -> String {
        let overview = if self.options.prints_document { None } else { overview::of(run) };
        let sections = shared_cause::once(&run.sections);
        // What decided the run goes last, where people look.
        let (bad, mut rest): (Vec<&Section>, Vec<&Section>) =
            sections.iter().partition(|one| one.state().is_bad());
        if run.is_status() {
            rest.retain(|section| !section.findings.is_empty() || section.job.is_none());
        } else if self.options.prints_document {
            rest.retain(|section| section.outcome() != Some(Outcome::Passed));
        } else if overview.is_some() {
            rest.retain(|section| section.has_more_than_a_row());
        }
        let gap = if self.options.quiet { "" } else { "\n" };
        let mut text = String::new();
        for section in rest.into_iter().chain(bad) {
            let details: String = section.details.iter().map(|line| self.detail(line)).collect();
            let headline = self.headline(section, overview.is_none());
            let ending = self.rows(&rows::ending(section));
            // Among several, a diff goes under the lines that say whose it is.
            text += &if overview.is_some() {
                format!("{gap}{headline}{ending}{details}")
            } else {
                format!("{details}{gap}{headline}{ending}")
            };
        }
        if let Some(overview) = overview {
            text += gap;
            text += &self.overview(run, &overview);
        }
        text
    }

    fn headline(&self, section: &Section, stands_alone: bool) -> String {
        let state = section.state();
        let label = match state {
            _ if section.job.is_some_and(|job| job.status.is_some()) => "STATUS".to_owned(),
            _ if section.is_passed_plan() => "PLAN".to_owned(),
            _ if section.has_passed() && section.has_rollback() => state.words().to_uppercase(),
            State::RolledBack | State::NotRolledBack => state.words().to_uppercase(),
            _ => section.outcome_name().replace('_', " ").to_uppercase(),
        };
        let aside = if section.is_passed_plan() && stands_alone {
            overview::place(section.job.into_iter())
        } else if section.took.as_millis() < 100 || section.is_passed_plan() || state == State::RolledBack {
            String::new()
        } else {
            format!(" after {}", words::span(section.took))
        };
        let name = if section.is_passed_plan() { &section.name } else { &section.title };
        let line = defuse(format!("{name}{aside}: {}", section.headline()));
        format!("{}  {line}\n", self.paint(style_of(state), &label))
    }

    fn overview(&self, run: &Run, overview: &Overview) -> String {
        let result = run.result;
        let outcome = result.outcome();
        let style = match outcome {
            Outcome::Passed => GREEN,
            _ if outcome.is_pass() => YELLOW,
            _ => RED,
        };
        let (label, what) = match outcome {
            Outcome::Passed if run.is_plan() => ("PLAN".to_owned(), words::count(result.jobs.len(), "job")),
            _ => (outcome.name().replace('_', " ").to_uppercase(), result.command.clone()),
        };
        let place = overview::place(result.jobs.iter().map(|one| &one.job));
        let mut text = format!(
            "{}  {}\n",
            self.paint(style, &label),
            defuse(format!("{what}{place}: {}", overview::tally(run)))
        );

        let mut table = Vec::new();
        for row in &overview.rows {
            let mut cells = vec![row.job.clone(), row.section.state().words().to_uppercase()];
            cells.extend(row.cells.iter().cloned());
            table.push(cells);
        }
        let width =
            |column: usize| table.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..overview.columns.len() + 2).map(width).collect();
        for (row, cells) in overview.rows.iter().zip(&table) {
            let mut line = String::new();
            for (column, (cell, width)) in cells.iter().zip(&widths).enumerate() {
                let style = if column == 1 { style_of(row.section.state()) } else { Style::new() };
                line += &format!("  {}{}", self.paint(style, cell), " ".repeat(width - cell.chars().count()));
            }
            text += &(defuse(line.trim_end().to_owned()) + "\n");
        }
        if overview.left_out > 0 {
            text += &format!("  and {}, which --result lists\n", words::count(overview.left_out, "more job"));
        }
        if let Some(next) = overview.next {
            text += &format!("\n{}", self.rows(&[("next", next.to_owned())]));
        }
        text
    }

    fn detail(&self, line: &Line) -> String {
        let style = match line.as_str().chars().next() {
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            Some('~') => YELLOW,
            _ => Style::new(),
        };
        self.paint(style, line.as_str()) + "\n"
    }

    fn rows(&self, rows: &[Row]) -> String {
        let line = |(label, text): &Row| {
            let style = match *label {
                "error" => RED,
                "warning" => YELLOW,
                _ => CYAN,
            };
            format!("  {} {}\n", self.paint(style, &format!("{label:<8}")), defuse(text.clone()))
        };
        rows.iter().map(line).collect()
    }

    /// The markers go to stderr with what they enclose: a runner does not order the two streams.
    fn fold(&mut self, title: &str, body: String) -> String {
        let title = defuse(title.to_owned());
        match self.options.platform {
            _ if body.is_empty() => body,
            Platform::GitHub => {
                format!("::group::{}\n{body}::endgroup::\n", super::github::escape_data(&title))
            }
            Platform::GitLab => {
                self.sections += 1;
                let name = format!("nomad_gate_{}", self.sections);
                let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
                let start = format!("\x1b[0Ksection_start:{time}:{name}[collapsed=true]\r\x1b[0K");
                format!("{start}{title}\n{body}\x1b[0Ksection_end:{time}:{name}\r\x1b[0K\n")
            }
            Platform::Other => body,
        }
    }

    fn paint(&self, style: Style, text: &str) -> String {
        if self.options.colour && !text.trim().is_empty() {
            format!("{style}{text}{style:#}")
        } else {
            text.to_owned()
        }
    }

    fn print_unless_quiet(&mut self, text: String) {
        if !self.options.quiet {
            self.print(&text);
        }
    }

    /// A closed or full stderr loses the text, and nothing else.
    fn print(&mut self, text: &str) {
        self.last_line = Instant::now();
        let write = || _ = io::stderr().write_all(text.as_bytes());
        match &self.bars {
            Some(bars) => bars.above(write),
            None => write(),
        }
    }
}

fn style_of(state: State) -> Style {
    match state {
        _ if state.is_bad() => RED,
        State::Changed | State::Stopped | State::Promoted | State::Passed | State::Unchanged => GREEN,
        _ => YELLOW,
    }
}
