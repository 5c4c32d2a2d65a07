//! Progress for people, on stderr: quiet while waiting, and one summary at the end.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant, SystemTime};

use anstyle::{AnsiColor, Style};

use super::bars::Bars;
use super::run::Run;
use super::summary::{self, Row};
use super::{Options, Platform, Subject};
use crate::diagnose::{Finding, Severity};
use crate::outcome::Outcome;
use crate::text::{Line, defuse};
use crate::words;

const HEARTBEAT: Duration = Duration::from_secs(30);
/// A small rollout shows every count. Past this many, each has to wait longer for its line.
const FREE_TALLIES: u32 = 12;

const RED: Style = AnsiColor::Red.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

pub struct Console {
    options: Options,
    bars: Option<Bars>,
    last_line: Instant,
    tallies: BTreeMap<usize, Tallies>,
    sections: usize,
}

#[derive(Default)]
struct Tallies {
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
            tallies: BTreeMap::new(),
            sections: 0,
        }
    }

    pub fn updated(&mut self, number: usize, subject: &Subject) {
        if let Some(bars) = &mut self.bars {
            bars.update(number, subject);
        }
        if subject.outcome.is_some() && !subject.is_waiting() {
            self.tallies.remove(&number);
        }
    }

    pub fn progress(&mut self, number: usize, title: &Line, text: &Line) {
        self.tallies.entry(number).or_default().held = None;
        self.aside(defuse(format!("{title}: {text}")) + "\n");
    }

    pub fn tally(&mut self, number: usize, title: Line, text: Line) {
        if self.bars.is_none() {
            self.tallies.entry(number).or_default().held = Some((title, text));
        }
    }

    /// Shows the counts whose turn has come, and breaks a long silence.
    pub fn tick(&mut self, subjects: &BTreeMap<usize, Subject>) {
        let mut text = String::new();
        for tallies in self.tallies.values_mut() {
            let gap =
                (Duration::from_secs(5) * tallies.shown.saturating_sub(FREE_TALLIES)).min(HEARTBEAT * 4);
            if let Some((title, count)) =
                tallies.held.take_if(|_| tallies.last.is_none_or(|last| last.elapsed() >= gap))
            {
                (tallies.shown, tallies.last) = (tallies.shown + 1, Some(Instant::now()));
                text += &(defuse(format!("{title}: {count}")) + "\n");
            }
        }
        if text.is_empty() && self.bars.is_none() && self.last_line.elapsed() >= HEARTBEAT {
            for subject in subjects.values().filter(|subject| subject.is_waiting()) {
                let awaited = if subject.awaited().is_empty() { "Nomad" } else { subject.awaited().as_str() };
                let so_far =
                    words::span(subject.started.map(|started| started.elapsed()).unwrap_or_default());
                text += &(defuse(format!("{}: after {so_far}, waiting for {awaited}", subject.title)) + "\n");
            }
        }
        if !text.is_empty() {
            self.aside(text);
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
        let mut evidence = summary::evidence(finding);
        let mut rows = vec![(label, headline)];
        if finding.allocation.is_some() {
            // The headline has said what the events say.
            let logs_start = evidence.iter().position(|(label, _)| !matches!(*label, "events" | ""));
            evidence.drain(..logs_start.unwrap_or(evidence.len()));
        } else {
            rows.extend(summary::place(finding));
            rows.extend(finding.hint.iter().map(|hint| ("hint", hint.to_string())));
        }
        let folded = self.fold(&format!("Evidence: {}", finding.message), self.rows(&evidence));
        self.aside(self.rows(&rows) + &folded);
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
            run.subjects.iter().partition(|s| s.outcome.is_some_and(|o| !o.is_pass()));
        for subject in rest
            .into_iter()
            .chain(bad)
            .filter(|s| !(self.options.prints_document && s.outcome == Some(Outcome::Passed)))
        {
            text.extend(subject.details.iter().map(|line| self.detail(line)));
            let style = match subject.outcome {
                Some(Outcome::Passed) => GREEN,
                Some(outcome) if !outcome.is_pass() => RED,
                _ => YELLOW,
            };
            let label = self.paint(style, &subject.outcome_name().replace('_', " ").to_uppercase());
            let after = if subject.took.as_millis() < 100 {
                String::new()
            } else {
                format!(" after {}", words::span(subject.took))
            };
            let message = if subject.outcome.is_some() {
                subject.message()
            } else {
                "the run had already ended".into()
            };
            let gap = if self.options.quiet { "" } else { "\n" };
            text += &format!("{gap}{label}  {}\n", defuse(format!("{}{after}: {message}", subject.title)));
            text += &self.rows(&summary::ending(subject));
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

    /// What `--quiet` leaves out.
    fn aside(&mut self, text: String) {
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
