//! The findings of one watch: like symptoms folded into one, each with its evidence, and remembered
//! after Nomad has forgotten it.

use std::collections::BTreeMap;

use super::{Code, Finding, Severity, Symptom, evidence};
use crate::jobspec::Jobspec;
use crate::nomad::Nomad;
use crate::outcome::Outcome;
use crate::text::Line;

const MAX_FINDINGS: usize = 20;
const MAX_FINDINGS_WITH_LOGS: usize = 6;

type Key = (Code, String, Option<String>, String);

pub struct Casebook<'a> {
    nomad: Nomad,
    jobspec: Option<&'a Jobspec>,
    log_lines: usize,
    findings: BTreeMap<Key, Finding>,
    /// The findings that have been given logs.
    with_logs: Vec<Key>,
}

/// A symptom's most telling case, and the number of cases.
struct Fold<'a, 'b> {
    example: &'b Symptom<'a>,
    cases: usize,
}

fn fold<'a, 'b>(symptoms: &'b [Symptom<'a>]) -> BTreeMap<Key, Fold<'a, 'b>> {
    let weight = |symptom: &Symptom| {
        (symptom.is_current, symptom.allocation.map(|a| (a.has_failed(), a.modify_index)))
    };
    let mut folds = BTreeMap::<Key, Fold>::new();
    for symptom in symptoms {
        let key =
            (symptom.code, symptom.group.clone(), symptom.task.map(String::from), symptom.variant.clone());
        let fold = folds.entry(key).or_insert(Fold { example: symptom, cases: 0 });
        fold.cases += 1;
        if weight(symptom) > weight(fold.example) {
            fold.example = symptom;
        }
    }
    folds
}

impl<'a> Casebook<'a> {
    pub fn new(nomad: &Nomad, jobspec: Option<&'a Jobspec>, log_lines: usize) -> Self {
        Self { nomad: nomad.clone(), jobspec, log_lines, findings: BTreeMap::new(), with_logs: Vec::new() }
    }

    /// Records the symptoms, and returns the findings that are new.
    pub fn record(&mut self, symptoms: &[Symptom]) -> Vec<Finding> {
        let mut new = Vec::new();
        for (key, fold) in fold(symptoms) {
            if !self.findings.contains_key(&key) && self.findings.len() < MAX_FINDINGS {
                let finding = self.investigate(&key, &fold);
                self.findings.insert(key, finding.clone());
                new.push(finding);
            }
        }
        new
    }

    /// Every finding, with evidence as of the end. Those that still stand are the errors behind a
    /// bad outcome.
    pub fn close(&mut self, symptoms: &[Symptom], outcome: Outcome) -> Vec<Finding> {
        let is_to_blame = |symptom: &Symptom| match outcome {
            Outcome::Unplaced => symptom.code.is_about_placement(),
            Outcome::Failed | Outcome::TimedOut => symptom.is_current,
            _ => false,
        };
        let mut folds: Vec<(Key, Fold)> = fold(symptoms).into_iter().collect();
        // A failure has a cause even when the allocation in question is up again, as after a restart in a soak.
        let blames_all =
            outcome == Outcome::Failed && !folds.iter().any(|(_, fold)| is_to_blame(fold.example));
        folds.sort_by_key(|(_, fold)| !is_to_blame(fold.example));
        for (key, fold) in folds.into_iter().take(MAX_FINDINGS) {
            let is_error = blames_all || is_to_blame(fold.example);
            if is_error || !self.findings.contains_key(&key) {
                let mut finding = self.investigate(&key, &fold);
                finding.severity = if is_error { Severity::Error } else { Severity::Warning };
                // Logs can be gone by now, with their node or their allocation.
                let has_logs =
                    |finding: &Finding| finding.evidence.iter().any(|e| e.source.starts_with("std"));
                if let Some(earlier) =
                    self.findings.get(&key).filter(|earlier| has_logs(earlier) && !has_logs(&finding))
                {
                    finding.evidence = earlier.evidence.clone();
                }
                self.findings.insert(key, finding);
            }
        }
        std::mem::take(&mut self.findings).into_values().collect()
    }

    fn investigate(&mut self, key: &Key, &Fold { example, cases }: &Fold) -> Finding {
        let mut evidence = evidence::at_hand(example);
        if self.log_lines > 0 && evidence::has_logs(example.code) {
            if !self.with_logs.contains(key) && self.with_logs.len() < MAX_FINDINGS_WITH_LOGS {
                self.with_logs.push(key.clone());
            }
            if self.with_logs.contains(key) {
                evidence.extend(evidence::logs(&self.nomad, example, self.log_lines));
            }
        }
        let finding = Finding {
            aside: Some(Line::from(&example.aside)),
            group: Some(Line::from(&example.group)),
            task: example.task.map(Line::from),
            allocation: example.allocation.map(|allocation| Line::from(&allocation.id)),
            node: example.allocation.map(|allocation| Line::from(&allocation.node_name)),
            spread: example.allocation.map(|_| (cases, example.peers.max(cases))),
            exit_code: example.exit_code,
            evidence,
            hint: example.hint.as_ref().map(Line::from),
            more: evidence::command(example).map(Line::from),
            ..Finding::warning(example.code, &example.message)
        };
        finding
            .at(self.jobspec.zip(example.place.as_ref()).and_then(|(jobspec, place)| jobspec.locate(place)))
    }
}
