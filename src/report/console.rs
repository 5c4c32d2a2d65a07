//! Progress for people, on stderr: quiet while waiting, and one summary at the end.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant, SystemTime};

use anstyle::{AnsiColor, Style};

use super::bars::Bars;
use super::options::{Options, Platform};
use super::rows::{self, Row};
use super::run::Run;
use crate::model::{Finding, Outcome, Severity, SubjectId, Summary};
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

    pub fn found(&mut self, finding: &Finding) {
        let label = if finding.severity == Severity::Notice { "note" } else { finding.severity.name() };
        let headline = match &finding.aside {
            Some(aside) if finding.spread.is_none_or(|(affected, _)| affected == 1) => {
                format!("{}{aside}", finding.message)
            }
            _ => finding.headline(),
        };
        let mut evidence = rows::evidence(finding);
        let mut rows = vec![(label, headline)];
        if finding.allocation.is_some() {
            // The headline has said what the events say.
            let logs_start = evidence.iter().position(|(label, _)| !matches!(*label, "events" | ""));
            evidence.drain(..logs_start.unwrap_or(evidence.len()));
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
        self.print(&self.ending(run));
    }

    pub fn ending(&self, run: &Run) -> String {
        let mut text = String::new();
        // What decided the run goes last, where people look.
        let (bad, rest): (Vec<_>, Vec<_>) =
            run.sections.iter().partition(|s| s.outcome().is_some_and(|o| !o.is_pass()));
        for section in rest
            .into_iter()
            .chain(bad)
            .filter(|s| !(self.options.prints_document && s.outcome() == Some(Outcome::Passed)))
        {
            text.extend(section.details.iter().map(|line| self.detail(line)));
            let style = match section.outcome() {
                Some(Outcome::Passed) => GREEN,
                Some(outcome) if !outcome.is_pass() => RED,
                _ => YELLOW,
            };
            let label = self.paint(style, &section.outcome_name().replace('_', " ").to_uppercase());
            let after = if section.took.as_millis() < 100 {
                String::new()
            } else {
                format!(" after {}", words::span(section.took))
            };
            let message = if section.outcome().is_some() {
                section.message()
            } else {
                "the run had already ended".into()
            };
            let gap = if self.options.quiet { "" } else { "\n" };
            text += &format!("{gap}{label}  {}\n", defuse(format!("{}{after}: {message}", section.title)));
            text += &self.rows(&rows::ending(section));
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
