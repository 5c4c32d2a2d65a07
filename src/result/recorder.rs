//! Where a run tells the facts about one subject. Each goes out as an event, and into the result.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::check::Check;
use super::event::{Event, Events, SubjectId};
use super::fact::Fact;
use super::failure::Failure;
use super::finding::Finding;
use super::outcome::{Ending, Outcome};
use super::record::Record;
use super::subject::{JobFacts, Subject};
use super::summary::Summary;

#[derive(Clone)]
pub struct Recorder {
    record: Arc<Mutex<Record>>,
    id: SubjectId,
    events: Events,
    is_of_rollback: bool,
}

impl Recorder {
    pub fn open(events: &Events, record: Record) -> Self {
        let id = events.open(&record);
        Self { record: Arc::new(Mutex::new(record)), id, events: events.clone(), is_of_rollback: false }
    }

    /// A rollback has a result of its own, inside that of the job which it takes back.
    pub fn for_rollback(&self) -> Self {
        Self { is_of_rollback: true, ..self.clone() }
    }

    pub fn is_of_rollback(&self) -> bool {
        self.is_of_rollback
    }

    pub fn events(&self) -> &Events {
        &self.events
    }

    pub fn tell(&self, fact: Fact) {
        let fact = if self.is_of_rollback { Fact::InRollback(Box::new(fact)) } else { fact };
        self.lock().apply(fact.clone());
        self.events.send(Event::Happened(self.id, fact));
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
        self.summary().outcome().unwrap_or(Outcome::Unknown)
    }

    pub fn summary(&self) -> Summary {
        match &*self.lock() {
            Record { subject: Subject::Job(job), .. } if self.is_of_rollback => {
                job.rollback.as_ref().map(|rollback| rollback.summary.clone()).unwrap_or_default()
            }
            record => record.summary.clone(),
        }
    }

    pub fn job(&self) -> JobFacts {
        if let Subject::Job(job) = &self.lock().subject { (**job).clone() } else { JobFacts::default() }
    }

    fn lock(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
