//! The end of the event stream. It runs on the main thread and holds the state of every subject,
//! so a signal or a panic in the command still ends with all reports written.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::console::Console;
use super::run::Run;
use super::{Event, Subject, dotenv, files, github, json, junit, markdown};
use crate::diagnose::{Code, Finding};
use crate::outcome::Outcome;
use crate::text::Line;
use crate::verdict::{Status, Step};

const MAX_TIMELINE: usize = 60;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Platform {
    GitHub,
    GitLab,
    #[default]
    Other,
}

#[derive(Clone, Default)]
pub struct Options {
    pub command: String,
    pub platform: Platform,
    pub colour: bool,
    pub quiet: bool,
    pub verbose: bool,
    /// The command prints a document, so stdout is not free for CI commands.
    pub prints_document: bool,
    pub junit: Option<PathBuf>,
    pub result: Option<PathBuf>,
    pub summary: Option<PathBuf>,
    pub dotenv: Option<PathBuf>,
    pub ui_url: Option<String>,
}

type Format = fn(&Run, &mut Vec<u8>) -> io::Result<()>;

impl Options {
    fn files(&self) -> impl Iterator<Item = (&'static str, &PathBuf, Format)> {
        let all: [(_, _, Format); 4] = [
            ("--junit", &self.junit, junit::write),
            ("--summary", &self.summary, markdown::write),
            ("--dotenv", &self.dotenv, dotenv::write),
            ("--result", &self.result, json::write),
        ];
        all.into_iter().filter_map(|(flag, path, format)| Some((flag, path.as_ref()?, format)))
    }

    /// Finds a bad report path while that still costs nothing.
    pub fn check_paths(&self) -> Result<(), String> {
        let mut seen = Vec::from_iter(self.prints_document.then(|| PathBuf::from(files::STDOUT)));
        for (flag, path, _) in self.files() {
            files::check(path)
                .map_err(|error| format!("cannot write {} ({flag}): {error}", path.display()))?;
            if seen.contains(path) && !files::is_device(path) {
                return Err(format!("{flag} {} would overwrite another output", path.display()));
            }
            seen.push(path.clone());
        }
        Ok(())
    }
}

pub struct Reporter {
    options: Options,
    console: Console,
    started: Instant,
    subjects: BTreeMap<usize, Subject>,
    timeline: Vec<(Duration, Line, Line)>,
    unwritten: Vec<String>,
}

impl Reporter {
    pub fn new(options: Options) -> Self {
        let (console, started) = (Console::new(&options), Instant::now());
        Self {
            options,
            console,
            started,
            subjects: BTreeMap::new(),
            timeline: Vec::new(),
            unwritten: Vec::new(),
        }
    }

    /// Reports until the command is done or a signal comes, and returns the run's outcome.
    pub fn serve(mut self, events: &Receiver<Event>) -> Outcome {
        let cut_short = loop {
            match events.recv_timeout(Duration::from_secs(1)) {
                Ok(Event::Signal(signal)) => {
                    break Some((Outcome::Interrupted(signal), format!("interrupted by signal {signal}")));
                }
                Ok(Event::Done(Some(panic))) => {
                    break Some((Outcome::Unknown, format!("nomad-gate has a bug: {panic}")));
                }
                Ok(Event::Done(None)) | Err(RecvTimeoutError::Disconnected) => break None,
                Ok(event) => self.take(event),
                Err(RecvTimeoutError::Timeout) => {}
            }
            self.console.tick(&self.subjects);
        };
        self.finish(cut_short)
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Updated(number, subject) => {
                self.console.updated(number, &subject);
                let outcome = subject.outcome;
                let earlier = self.subjects.insert(number, *subject).and_then(|earlier| earlier.outcome);
                if let Some(outcome) = outcome.filter(|_| earlier.is_none() && !self.timeline.is_empty()) {
                    self.remember(number, &outcome.name().into());
                }
            }
            Event::Progress(number, text) => {
                let title = self.remember(number, &text);
                self.console.progress(number, &title, &text);
            }
            Event::Tally(number, text) => {
                let title = self.remember(number, &text);
                self.console.tally(number, title, text);
            }
            Event::Found(finding) => self.console.found(&finding),
            Event::Output(label, text) => self.console.output(&label, &text),
            Event::Warning(text) => self.console.warning(&text),
            Event::Trace(text) => self.console.trace(&text),
            Event::Document(text) => {
                let written = files::write(files::STDOUT.as_ref(), text.as_bytes());
                self.unwritten.extend(written.err().map(|error| format!("cannot write to stdout: {error}")));
            }
            Event::Connected(url) => _ = self.options.ui_url.get_or_insert(url.to_string()),
            Event::Signal(_) | Event::Done(_) => {}
        }
    }

    /// Adds to the timeline, which keeps its start and its end. Returns the subject's title.
    fn remember(&mut self, number: usize, text: &Line) -> Line {
        let title = self.subjects.get(&number).map(|subject| subject.title.clone()).unwrap_or_default();
        if self.timeline.len() == MAX_TIMELINE {
            self.timeline.remove(MAX_TIMELINE / 2);
        }
        self.timeline.push((self.started.elapsed(), title.clone(), text.clone()));
        title
    }

    fn finish(mut self, cut_short: Option<(Outcome, String)>) -> Outcome {
        let mut subjects: Vec<Subject> = std::mem::take(&mut self.subjects).into_values().collect();
        close_open_subjects(&mut subjects, cut_short, &self.options.command);
        let mut run = Run {
            command: self.options.command.clone(),
            outcome: subjects.iter().filter_map(|subject| subject.outcome).max().unwrap_or(Outcome::Unknown),
            subjects,
            timeline: std::mem::take(&mut self.timeline),
            ui_url: self.options.ui_url.as_ref().map(Line::from),
        };
        // Files come first: the console may be a pipe that nobody reads.
        let unwritten = self.write_files(&run, false);
        self.unwritten.extend(unwritten);
        if !self.unwritten.is_empty() && run.outcome.is_pass() {
            run.outcome = Outcome::Invalid;
            run.subjects.push(failure(
                &run.command,
                Outcome::Invalid,
                Code::ReportNotWritten,
                self.unwritten.remove(0),
            ));
            self.write_files(&run, false);
        }
        let mut unwritten = [std::mem::take(&mut self.unwritten), self.write_files(&run, true)].concat();
        if self.options.platform == Platform::GitHub {
            unwritten.extend(github::write_step_files(&run));
        }
        // A path that was refused at the start has been reported already.
        unwritten.retain(|why| !run.subjects.iter().any(|subject| subject.reason.as_str() == why));
        unwritten.iter().for_each(|why| self.console.warning(&why.into()));
        self.console.finish(&run);
        if self.options.platform == Platform::GitHub {
            self.annotate(&run);
        }
        run.outcome
    }

    /// Writes the reports that go to stdout, or those that do not. Returns what went wrong.
    fn write_files(&self, run: &Run, to_stdout: bool) -> Vec<String> {
        let wanted =
            self.options.files().filter(|(_, path, _)| (path.as_os_str() == files::STDOUT) == to_stdout);
        let failures = wanted.filter_map(|(flag, path, format)| {
            let mut bytes = Vec::new();
            let written = format(run, &mut bytes).and_then(|()| files::write(path, &bytes));
            written.err().map(|error| format!("cannot write {} ({flag}): {error}", path.display()))
        });
        failures.collect()
    }

    /// The runner reads stderr too, so stdout can be left clean for whoever asked for it.
    fn annotate(&self, run: &Run) {
        let text =
            github::annotations(run, std::env::var_os("GITHUB_WORKSPACE").map(PathBuf::from).as_deref());
        let stdout_is_taken = self.options.prints_document
            || self.options.files().any(|(_, path, _)| path.as_os_str() == files::STDOUT);
        let _ = if stdout_is_taken {
            io::stderr().write_all(text.as_bytes())
        } else {
            io::stdout().write_all(text.as_bytes())
        };
    }
}

/// No subject that was started may be left without an outcome, and a run that was cut short is
/// never a pass, even between two subjects.
fn close_open_subjects(subjects: &mut Vec<Subject>, cut_short: Option<(Outcome, String)>, command: &str) {
    let (outcome, why) =
        cut_short.clone().unwrap_or((Outcome::Unknown, "the run ended without a verdict".into()));
    let code = if outcome == Outcome::Unknown { Code::InternalError } else { Code::Interrupted };
    let mut has_told = false;
    for subject in subjects.iter_mut().filter(|subject| subject.is_waiting()) {
        let awaited = subject.awaited();
        let why = if awaited.is_empty() { why.clone() } else { format!("{why} while waiting for {awaited}") };
        subject.findings.push(Finding::error(code, &why));
        subject.conclude(outcome, why.into());
        has_told = true;
    }
    let skips_without_cause = subjects.iter().all(|subject| subject.outcome.is_none_or(Outcome::is_pass))
        && (subjects.is_empty() || subjects.iter().any(|subject| subject.outcome.is_none()));
    if !has_told && (cut_short.is_some() || skips_without_cause) {
        subjects.push(failure(command, outcome, code, why));
    }
    for subject in subjects.iter_mut().filter(|subject| subject.outcome.is_none()) {
        subject.set(&Step::Verdict.is(Status::Skipped(subject.message())));
    }
}

fn failure(command: &str, outcome: Outcome, code: Code, why: String) -> Subject {
    let mut subject = Subject { findings: vec![Finding::error(code, &why)], ..Subject::named(command) };
    subject.conclude(outcome, why.into());
    subject
}
