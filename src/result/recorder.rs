//! Where the engine tells the facts about one subject. Each goes out as an event, and into the result.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::result::Failure;
use crate::http;
use crate::result::{
    Check, Ending, Event, Events, Fact, Finding, JobFacts, JobResult, Outcome, Record, Subject, SubjectId,
    Write,
};

#[derive(Clone)]
pub struct Recorder {
    record: Arc<Mutex<Record>>,
    audience: Audience,
    events: Events,
}

#[derive(Clone)]
enum Audience {
    Reporter(SubjectId),
    /// A rollback is reported as a part of the job that it takes back.
    RolledBackJob(Box<Recorder>),
}

impl Recorder {
    pub fn open(events: &Events, record: Record) -> Self {
        let audience = Audience::Reporter(events.open(&record));
        Self { record: Arc::new(Mutex::new(record)), audience, events: events.clone() }
    }

    pub(super) fn for_rollback(&self, record: Record) -> Self {
        let audience = Audience::RolledBackJob(Box::new(self.clone()));
        Self { record: Arc::new(Mutex::new(record)), audience, events: self.events.clone() }
    }

    pub fn events(&self) -> &Events {
        &self.events
    }

    pub fn tell(&self, fact: Fact) {
        self.lock().apply(fact.clone());
        match &self.audience {
            Audience::Reporter(id) => self.events.send(Event::Happened(*id, fact)),
            Audience::RolledBackJob(job) => job.tell(Fact::InRollback(Box::new(fact))),
        }
    }

    pub fn check(&self, check: Check) {
        self.tell(Fact::Checked(check));
    }

    /// Shows the finding now, and again in the reports.
    pub fn found(&self, finding: Finding) {
        self.tell(Fact::Found(Box::new(finding)));
    }

    /// For the reports only.
    pub fn note(&self, finding: Finding) {
        self.tell(Fact::Noted(Box::new(finding)));
    }

    /// Makes a write. Unless Nomad plainly refuses it, it may have landed whatever the error.
    pub(super) fn write<T>(&self, write: Write, send: impl FnOnce() -> http::Result<T>) -> http::Result<T> {
        self.tell(Fact::WriteSent(write));
        let reply = send();
        if reply.as_ref().is_err_and(http::Error::changed_nothing) {
            self.tell(Fact::WriteRefused);
        }
        reply
    }

    /// Takes the subject from its start to its outcome, whichever way that comes.
    pub fn run(&self, work: impl FnOnce() -> Result<Ending, Failure>) -> Outcome {
        self.tell(Fact::Started);
        self.end(work())
    }

    /// The outcome is the record's own, which accepts no pass that its checks do not support.
    pub fn end(&self, ending: Result<Ending, Failure>) -> Outcome {
        let ending = ending.unwrap_or_else(|failure| {
            let ending = Ending::new(failure.outcome, failure.message().as_str());
            for finding in failure.findings {
                self.note(finding);
            }
            ending
        });
        self.tell(Fact::Ended(ending));
        self.lock().summary.outcome().unwrap_or(Outcome::Unknown)
    }

    pub fn record(&self) -> Record {
        self.lock().clone()
    }

    pub(super) fn job_result(&self) -> JobResult {
        let Record { subject, summary, .. } = self.record();
        let job = if let Subject::Job(job) = subject { *job } else { JobFacts::default() };
        JobResult { job, summary }
    }

    fn lock(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
