//! A watch's findings as they stand at its end, with their logs in hand.

use super::faults;
use super::symptom::Symptom;
use crate::nomad::model::fault_in_log;
use crate::result::{Code, Finding, Outcome, Severity};
use crate::text::Line;

/// Each way that a finding describes a state, and how it reads once that is over.
const PAST_TENSES: &[(&str, &str)] = &[
    (" fails its check ", " at first failed its check "),
    (" is waiting for a template", " had to wait for a template"),
    (" cannot be placed", " at first could not be placed"),
    (" is out of touch with", " was for a time out of touch with"),
];

/// `symptoms` are those of the last snapshot.
pub fn in_hindsight(findings: Vec<Finding>, symptoms: &[Symptom], outcome: Outcome) -> Vec<Finding> {
    let mut kept = Vec::new();
    for mut finding in findings {
        let is_same = |symptom: &Symptom| {
            symptom.code == finding.code && finding.group.as_ref() == Some(&Line::from(&symptom.group))
        };
        let is_over = !symptoms.iter().any(is_same);
        if is_over && finding.code == Code::StillDownloading {
            continue;
        }
        if outcome.is_pass() {
            put_in_the_past(&mut finding, is_over);
        }
        read_stderr(&mut finding);
        kept.push(finding);
    }
    kept
}

fn put_in_the_past(finding: &mut Finding, is_over: bool) {
    // It did exit, so this one stays a warning.
    finding.message = finding.message.as_str().replacen(" keeps exiting ", " kept exiting ", 1).into();
    let tense = PAST_TENSES.iter().find(|(present, _)| finding.message.as_str().contains(present));
    if is_over && let Some((present, past)) = tense {
        finding.message = finding.message.as_str().replacen(present, past, 1).into();
        finding.severity = Severity::Notice;
        finding.hint = None;
        finding.more = None;
    }
}

/// A container that cannot be executed is an ordinary exit to Nomad.
fn read_stderr(finding: &mut Finding) {
    let stderr = finding.evidence.iter().find(|excerpt| excerpt.source == "stderr");
    if finding.code == Code::TaskExited
        && let Some(last) = stderr.and_then(|excerpt| excerpt.lines.last())
        && let Some(fault) = fault_in_log(last.as_str())
    {
        finding.message = format!("{}: {last}", finding.message).into();
        finding.hint = Some(faults::hint(fault).into());
    }
}
