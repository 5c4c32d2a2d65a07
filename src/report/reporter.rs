//! The end of the event stream. It keeps a record of every subject, so that a run that is cut short
//! still has all its reports.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};

use super::console::Console;
use super::narration::{Narration, narrate};
use super::options::{Format, Options, Platform};
use super::run::{Run, TimelineEntry};
use super::{dotenv, files, github, junit, markdown};
use crate::result::{self, Code, Ending, Event, Fact, Outcome, Record, RunResult, State, SubjectId};
use crate::text::Line;

const MAX_TIMELINE: usize = 60;
const SAVE_EVERY: Duration = Duration::from_secs(1);

pub struct Reporter {
    command: String,
    options: Options,
    console: Console,
    started: Instant,
    records: BTreeMap<SubjectId, Record>,
    last_counts: BTreeMap<SubjectId, String>,
    timeline: Vec<TimelineEntry>,
    /// Each output that could not be written, and why.
    unwritten: Vec<String>,
    /// When the first fact came that the result file lacks.
    unsaved_since: Option<Instant>,
    /// Each holds up a write until the next save, which serves them all.
    awaiting_save: Vec<SyncSender<()>>,
}

impl Reporter {
    pub fn new(command: &str, options: Options) -> Self {
        Self {
            command: command.to_owned(),
            console: Console::new(&options),
            options,
            started: Instant::now(),
            records: BTreeMap::new(),
            last_counts: BTreeMap::new(),
            timeline: Vec::new(),
            unwritten: Vec::new(),
            unsaved_since: None,
            awaiting_save: Vec::new(),
        }
    }

    pub fn take(&mut self, event: Event) {
        match event {
            Event::Opened(id, record) => {
                self.records.insert(id, *record);
                // No sooner, because the run may have had to read one of these files.
                if self.records.len() == 1 {
                    self.save(|_| true);
                }
            }
            Event::Save(when_saved) => {
                self.unsaved_since.get_or_insert_with(Instant::now);
                self.awaiting_save.push(when_saved);
            }
            Event::Happened(id, fact) => self.take_fact(id, fact),
            Event::Output { label, line } => self.console.output(&label, &line),
            Event::Warning(text) => self.console.warning(&text),
            Event::Trace(text) => self.console.trace(&text),
            Event::Document(text) => {
                self.note_unwritten(
                    files::write(files::STDOUT.as_ref(), text.as_bytes()).context("cannot write to stdout"),
                );
            }
            Event::Connected(url) => _ = self.options.ui_url.get_or_insert(url.to_string()),
            Event::Finished | Event::Signal(_) | Event::Panicked(_) => {}
        }
    }

    /// Shows what is due with time alone.
    pub fn tick(&mut self) {
        self.console.tick(self.records.values().map(|record| &record.summary));
        if self.unsaved_since.is_some_and(|since| since.elapsed() >= SAVE_EVERY) {
            self.save(|format| format == Format::Json);
        }
    }

    /// For when no event is left to take.
    pub fn idle(&mut self) {
        if !self.awaiting_save.is_empty() {
            self.save(|format| format == Format::Json);
        }
    }

    /// Writes what would be true if the process were killed now, so that it never leaves an older run's
    /// reports. A failure shows when they are written for the last time.
    fn save(&mut self, is_wanted: impl Fn(Format) -> bool) {
        self.unsaved_since = None;
        let wanted =
            self.options.files().filter(|(format, path)| is_wanted(*format) && files::can_be_replaced(path));
        for (format, path) in wanted {
            let ending = Ending::new(Outcome::Unknown, "the run is still going, or was killed");
            let result = RunResult::cut_short(&self.command, self.records(), ending, Code::Interrupted);
            let _ = render(format, &self.run(&result)).and_then(|bytes| files::write(path, &bytes));
        }
        self.awaiting_save.clear();
    }

    /// What the facts so far add up to.
    pub fn records(&self) -> Vec<Record> {
        self.records.values().cloned().collect()
    }

    fn take_fact(&mut self, id: SubjectId, fact: Fact) {
        let has_several = self.records.len() > 1;
        let Some(record) = self.records.get_mut(&id) else { return };
        record.apply(fact.clone());
        self.unsaved_since.get_or_insert_with(Instant::now);
        self.console.updated(id, &record.summary);
        let title = record.summary.title.clone();
        let outcome = record.summary.outcome();
        match narrate(&fact, record) {
            Some(Narration::Finding(finding)) => self.console.found(has_several.then_some(&title), finding),
            Some(Narration::Step(text)) => {
                self.add_to_timeline(&title, &text);
                self.console.step(id, &title, &text.into());
            }
            Some(Narration::Count(text)) if self.last_counts.get(&id) != Some(&text) => {
                self.add_to_timeline(&title, &text);
                self.console.count(id, title.clone(), Line::from(&text));
                self.last_counts.insert(id, text);
            }
            _ => {}
        }
        if self.timeline.is_empty() {
            return;
        }
        let Some(record) = self.records.get(&id) else { return };
        let (what, detail) = match (&fact, outcome) {
            (Fact::Ended(_), Some(outcome)) => {
                (outcome.words().to_owned(), format!(", {}", record.summary.message()))
            }
            (Fact::InRollback(fact), _) => match &**fact {
                Fact::Ended(Ending { outcome: Outcome::Passed, .. }) => {
                    (State::RolledBack.words(), String::new())
                }
                Fact::Ended(ending) => (State::RollbackNotPassed(ending.outcome).words(), String::new()),
                _ => return,
            },
            _ => return,
        };
        self.add_to_timeline(&title, &what);
        if has_several {
            self.console.ended(&title, &(what + &detail).into());
        }
    }

    /// A long timeline keeps its start and its end.
    fn add_to_timeline(&mut self, title: &Line, text: &str) {
        if self.timeline.len() == MAX_TIMELINE {
            self.timeline.remove(MAX_TIMELINE / 2);
        }
        self.timeline.push(TimelineEntry {
            after: self.started.elapsed(),
            title: title.clone(),
            text: text.into(),
        });
    }

    /// Writes the reports that do not go to stdout. The error is about the first output that has failed.
    pub fn write_files(&mut self, result: &RunResult) -> anyhow::Result<()> {
        self.write_reports(result, false);
        self.unwritten.first().map_or(Ok(()), |why| Err(anyhow!(why.clone())))
    }

    /// Writes what goes to stdout, the CI platform and the console.
    pub fn finish(mut self, result: &RunResult) {
        self.write_reports(result, true);
        let run = self.run(result);
        let is_github = self.options.platform == Platform::GitHub;
        if is_github {
            self.note_unwritten(github::write_outputs(&run));
            self.note_unwritten(github::write_step_summary(&run));
        }
        for why in &self.unwritten {
            if !result.summaries().any(|summary| summary.reason.as_str() == why) {
                self.console.warning(&why.into());
            }
        }
        self.console.finish(&run);
        if is_github {
            self.annotate(&run);
        }
    }

    fn run<'a>(&self, result: &'a RunResult) -> Run<'a> {
        Run::new(result, self.timeline.clone(), self.options.ui_url.as_ref().map(Line::from))
            .in_repository(self.options.repository.clone())
            .coming_from(self.options.origin.clone())
    }

    fn write_reports(&mut self, result: &RunResult, to_stdout: bool) {
        let run = self.run(result);
        let options = self.options.clone();
        for (format, path) in options.files().filter(|(_, path)| files::is_stdout(path) == to_stdout) {
            let written = render(format, &run).and_then(|bytes| files::write(path, &bytes));
            self.note_unwritten(written.with_context(|| format.cannot_write(path)));
        }
    }

    fn note_unwritten(&mut self, written: anyhow::Result<()>) {
        if let Err(why) = written.map_err(|error| format!("{error:#}"))
            && !self.unwritten.contains(&why)
        {
            self.unwritten.push(why);
        }
    }

    /// The runner reads stderr too, so stdout can be left clean for whoever asked for it.
    fn annotate(&self, run: &Run) {
        let text = github::annotations(run);
        let _ = if self.options.takes_stdout() {
            io::stderr().write_all(text.as_bytes())
        } else {
            io::stdout().write_all(text.as_bytes())
        };
    }
}

fn render(format: Format, run: &Run) -> io::Result<Vec<u8>> {
    match format {
        Format::Junit => junit::render(run),
        Format::Markdown => Ok(markdown::render(run).into_bytes()),
        Format::Dotenv => Ok(dotenv::render(run).into_bytes()),
        Format::Json => Ok(result::to_json(run.result, &run.origin).into_bytes()),
    }
}
