//! Like symptoms become one finding, with the most telling of them as its example.

use std::collections::BTreeMap;

use super::evidence;
use super::symptom::Symptom;
use crate::jobspec::Jobspec;
use crate::result::{Code, Finding, Outcome, Severity};
use crate::text::Line;

/// The code, group, task and variant that like symptoms share.
pub type FindingKey = (Code, String, Option<String>, String);

pub struct Cases<'a, 'b> {
    pub example: &'b Symptom<'a>,
    count: usize,
}

pub fn group_alike<'a, 'b>(symptoms: &'b [Symptom<'a>]) -> BTreeMap<FindingKey, Cases<'a, 'b>> {
    let weight = |symptom: &Symptom| {
        (symptom.is_current, symptom.allocation.map(|a| (a.has_failed(), a.modify_index)))
    };
    let mut groups = BTreeMap::<FindingKey, Cases>::new();
    for symptom in symptoms {
        let key =
            (symptom.code, symptom.group.clone(), symptom.task.map(String::from), symptom.variant.clone());
        let cases = groups.entry(key).or_insert(Cases { example: symptom, count: 0 });
        cases.count += 1;
        if weight(symptom) > weight(cases.example) {
            cases.example = symptom;
        }
    }
    groups
}

/// Each group of symptoms as an error, if it explains the outcome, or else a warning. Errors come first.
pub fn blame<'a, 'b>(
    symptoms: &'b [Symptom<'a>],
    outcome: Outcome,
) -> Vec<(FindingKey, Cases<'a, 'b>, Severity)> {
    let is_to_blame = |symptom: &Symptom| match outcome {
        Outcome::Unplaced => symptom.code.is_about_placement(),
        Outcome::Failed | Outcome::TimedOut => symptom.is_current,
        _ => false,
    };
    let groups = group_alike(symptoms);
    // A failure has a cause even when the allocation in question is up again, as after a restart in a soak.
    let blames_all = outcome == Outcome::Failed && !groups.values().any(|cases| is_to_blame(cases.example));
    let mut blamed = Vec::new();
    for (key, cases) in groups {
        let severity =
            if blames_all || is_to_blame(cases.example) { Severity::Error } else { Severity::Warning };
        blamed.push((key, cases, severity));
    }
    blamed.sort_by_key(|(_, _, severity)| *severity);
    blamed
}

impl Cases<'_, '_> {
    /// A warning, with the evidence that the snapshot holds.
    pub fn finding(&self, jobspec: Option<&Jobspec>) -> Finding {
        let example = self.example;
        let finding = Finding {
            aside: Some(Line::from(&example.aside)),
            group: Some(Line::from(&example.group)),
            task: example.task.map(Line::from),
            allocation: example.allocation.map(|allocation| Line::from(&allocation.id)),
            node: example.allocation.map(|allocation| Line::from(&allocation.node_name)),
            spread: example.allocation.map(|_| (self.count, example.peers.max(self.count))),
            exit_code: example.exit_code,
            evidence: evidence::from_snapshot(example),
            hint: example.hint.as_ref().map(Line::from),
            more: evidence::command(example).map(Line::from),
            ..Finding::warning(example.code, &example.message)
        };
        finding.at(jobspec.zip(example.place.as_ref()).and_then(|(jobspec, place)| jobspec.locate(place)))
    }
}
