//! The findings of one watch. Each gets its logs when it is first seen, and is remembered after Nomad
//! has forgotten it.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::diagnose::{self, Cases, FindingKey, Symptom};
use crate::http::ErrorKind;
use crate::jobspec::Jobspec;
use crate::nomad::{LogStream, Nomad};
use crate::result::Recorder;
use crate::result::{Excerpt, Fact, Finding, Outcome, Severity};
use crate::text::Line;

/// Some symptoms appear with time alone.
pub const REEXAMINE_AFTER: Duration = Duration::from_secs(1);
const MAX_FINDINGS: usize = 20;
const MAX_FINDINGS_WITH_LOGS: usize = 6;

pub struct FindingCollector<'a> {
    nomad: Nomad,
    jobspec: Option<&'a Jobspec>,
    log_lines: usize,
    findings: BTreeMap<FindingKey, Finding>,
    /// The findings that have been given logs.
    with_logs: Vec<FindingKey>,
}

impl<'a> FindingCollector<'a> {
    pub fn new(nomad: &Nomad, jobspec: Option<&'a Jobspec>, log_lines: usize) -> Self {
        let nomad = nomad.for_evidence();
        Self { nomad, jobspec, log_lines, findings: BTreeMap::new(), with_logs: Vec::new() }
    }

    /// Tells of the symptoms that are new.
    pub fn examine(&mut self, symptoms: &[Symptom], recorder: &Recorder) {
        for (key, cases) in diagnose::group_alike(symptoms) {
            if !self.findings.contains_key(&key) && self.findings.len() < MAX_FINDINGS {
                let finding = self.investigate(&key, &cases);
                recorder.tell(Fact::Suspected(Box::new(finding.clone())));
                self.findings.insert(key, finding);
            }
        }
    }

    /// Every finding, with evidence as of the end. Those that still stand are the errors behind a
    /// bad outcome.
    pub fn close(&mut self, symptoms: &[Symptom], outcome: Outcome) -> Vec<Finding> {
        for (key, cases, severity) in diagnose::blame(symptoms, outcome).into_iter().take(MAX_FINDINGS) {
            if severity != Severity::Error && self.findings.contains_key(&key) {
                continue;
            }
            let mut finding = Finding { severity, ..self.investigate(&key, &cases) };
            // Logs can be gone by now, with their node or their allocation.
            if let Some(earlier) = self.findings.get(&key)
                && has_logs(earlier)
                && !has_logs(&finding)
            {
                finding.evidence = earlier.evidence.clone();
            }
            self.findings.insert(key, finding);
        }
        self.findings.values().cloned().collect()
    }

    fn investigate(&mut self, key: &FindingKey, cases: &Cases) -> Finding {
        let mut finding = cases.finding(self.jobspec);
        let Some((allocation, task)) = diagnose::task_with_logs(cases.example) else { return finding };
        if !self.with_logs.contains(key) && self.with_logs.len() < MAX_FINDINGS_WITH_LOGS {
            self.with_logs.push(key.clone());
        }
        if self.log_lines > 0 && self.with_logs.contains(key) {
            finding.evidence.extend(self.read_logs(&allocation.namespace, &allocation.id, task));
        }
        finding
    }

    /// Failing to read them is a note, never an error.
    fn read_logs(&self, namespace: &str, allocation: &str, task: &str) -> Vec<Excerpt> {
        let nomad = self.nomad.in_namespace(namespace);
        let window = (self.log_lines as u64).saturating_mul(512).clamp(16 << 10, 1 << 20);
        let mut excerpts = Vec::new();
        for name in ["stderr", "stdout"] {
            let stream = LogStream { allocation: allocation.to_owned(), task: task.to_owned(), name };
            match nomad.log_tail(&stream, window) {
                Ok(tail) => {
                    let lines = last_lines(&tail.bytes, window, self.log_lines);
                    if !lines.is_empty() {
                        excerpts.push(Excerpt { source: name, lines });
                    }
                }
                Err(error) => {
                    let why = match error.kind {
                        ErrorKind::Denied => {
                            format!("the token lacks read-logs in namespace \"{namespace}\"")
                        }
                        _ => error.to_string(),
                    };
                    excerpts.push(Excerpt { source: "note", lines: vec![format!("no logs: {why}").into()] });
                    break;
                }
            }
        }
        excerpts
    }
}

fn last_lines(bytes: &[u8], window: u64, wanted: usize) -> Vec<Line> {
    let mut lines = if bytes.len() as u64 >= window { Line::split_tail(bytes) } else { Line::split(bytes) };
    lines.split_off(lines.len().saturating_sub(wanted)).into_iter().map(Line::of_task).collect()
}

fn has_logs(finding: &Finding) -> bool {
    finding.evidence.iter().any(|excerpt| excerpt.source.starts_with("std"))
}
