//! A command's hold on one subject. Every change goes out as an event.

use std::time::Instant;

use super::subject::GroupCount;
use super::{Event, Events, JobFacts, Subject};
use crate::diagnose::Finding;
use crate::outcome::Outcome;
use crate::text::Line;
use crate::verdict::{Check, Judgement, Status, Verdict};

pub struct Record {
    number: usize,
    subject: Subject,
    events: Events,
    last_tally: String,
    /// The positions of the findings that `revise` will replace.
    suspicions: Vec<usize>,
}

impl Record {
    /// Until it is started, reports show the subject as skipped.
    pub fn new(events: &Events, subject: Subject) -> Self {
        let mut record = Self {
            number: events.next_subject(),
            subject,
            events: events.clone(),
            last_tally: String::new(),
            suspicions: Vec::new(),
        };
        record.update(|_| {});
        record
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub fn events(&self) -> &Events {
        &self.events
    }

    pub fn update(&mut self, change: impl FnOnce(&mut Subject)) {
        change(&mut self.subject);
        self.events.send(Event::Updated(self.number, Box::new(self.subject.clone())));
    }

    pub fn update_job(&mut self, change: impl FnOnce(&mut JobFacts)) {
        self.update(|subject| change(subject.job.get_or_insert_default()));
    }

    pub fn start(&mut self) {
        self.update(|subject| subject.started = Some(Instant::now()));
    }

    /// Back to "skipped", for a subject that is ready and waits for its turn.
    pub fn set_aside(&mut self) {
        self.update(|subject| subject.started = None);
    }

    pub fn check(&mut self, check: Check) {
        self.update(|subject| {
            subject.set(&check);
            if let (Status::Pending(what), None) = (check.status, subject.outcome) {
                subject.reason = what.into();
            }
        });
    }

    pub fn judged(&mut self, judgement: &Judgement, now: String, deployment_id: Option<Line>) {
        self.update(|subject| {
            if let (Some(job), Some(id)) = (&mut subject.job, deployment_id) {
                job.deployment_id = Some(id);
            }
            judgement.checks.iter().for_each(|check| _ = subject.set(check));
            if !judgement.tallies.is_empty() {
                let counts = judgement.tallies.iter().map(|tally| GroupCount {
                    name: Line::from(&tally.group),
                    desired: tally.desired,
                    healthy: tally.healthy,
                });
                subject.groups = counts.collect();
            }
            if let Verdict::Waiting(what) = &judgement.verdict {
                subject.reason = what.into();
            }
            subject.now = Some(now.into());
        });
    }

    pub fn say(&self, what: impl AsRef<str>) {
        self.events.send(Event::Progress(self.number, what.into()));
    }

    /// Says it only if it differs from last time.
    pub fn tally(&mut self, text: String) {
        if text != self.last_tally {
            self.events.send(Event::Tally(self.number, Line::from(&text)));
            self.last_tally = text;
        }
    }

    /// Shows the finding now, and again in the reports.
    pub fn found(&mut self, finding: Finding) {
        self.events.send(Event::Found(Box::new(finding.clone())));
        self.note(finding);
    }

    /// Like `found`, for what a watch sees along the way and will `revise`.
    pub fn suspect(&mut self, finding: Finding) {
        self.suspicions.push(self.subject.findings.len());
        self.found(finding);
    }

    pub fn revise(&mut self, findings: Vec<Finding>) {
        let suspicions = std::mem::take(&mut self.suspicions);
        self.update(|subject| {
            suspicions.into_iter().rev().for_each(|position| drop(subject.findings.remove(position)));
            subject.findings.extend(findings);
        });
    }

    /// For the reports only.
    pub fn note(&mut self, finding: Finding) {
        self.update(|subject| subject.findings.push(finding));
    }

    pub fn conclude(&mut self, outcome: Outcome, reason: impl Into<Line>) -> Outcome {
        self.suspicions.clear();
        self.update(|subject| subject.conclude(outcome, reason.into()));
        outcome
    }
}
