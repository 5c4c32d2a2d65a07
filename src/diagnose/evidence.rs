//! Events and log tails for a finding. Failing to fetch them is a note, never an error.

use super::{Code, Excerpt, Symptom};
use crate::nomad::model::Allocation;
use crate::nomad::{ErrorKind, LogStart, LogStream, Nomad};
use crate::text::Line;
use crate::words;

const MAX_EVENTS: usize = 5;
const MAX_CHECK_LINES: usize = 10;
const ROUTINE_EVENTS: &[&str] = &["Received", "Task Setup"];

/// The task to look at: the one blamed, or else the first that ran.
fn witness<'a>(symptom: &Symptom<'a>, allocation: &'a Allocation) -> Option<&'a str> {
    let running = allocation.tasks().find(|(_, state)| state.is_running());
    symptom.task.or(running.or(allocation.tasks().next()).map(|(name, _)| name))
}

/// What the snapshot itself holds.
pub fn at_hand(symptom: &Symptom) -> Vec<Excerpt> {
    if let Some(output) = &symptom.check_output {
        // A failing check's own event misleads: "Task not running for min_healthy_time".
        return vec![Excerpt {
            source: "check",
            lines: Line::split(output.as_bytes()).into_iter().take(MAX_CHECK_LINES).collect(),
        }];
    }
    let Some(allocation) = symptom.allocation else { return Vec::new() };
    let task = witness(symptom, allocation);
    let events =
        allocation.tasks().filter(|(name, _)| Some(*name) == task).flat_map(|(_, state)| &state.events);
    let events: Vec<_> = events.filter(|event| !ROUTINE_EVENTS.contains(&event.kind.as_str())).collect();
    let line = |event: &&crate::nomad::model::TaskEvent| {
        Line::from(format!("{}: {}", event.kind, words::one_line(&event.display_message)))
    };
    let lines: Vec<Line> = events[events.len().saturating_sub(MAX_EVENTS)..].iter().map(line).collect();
    if lines.is_empty() { Vec::new() } else { vec![Excerpt { source: "events", lines }] }
}

/// Whether the task has run, so that it may have logged why.
pub fn has_logs(code: Code) -> bool {
    matches!(
        code,
        Code::TaskExited | Code::OomKilled | Code::CheckFailing | Code::DeadlineMissed | Code::TaskRestarted
    )
}

pub fn logs(nomad: &Nomad, symptom: &Symptom, lines: usize) -> Vec<Excerpt> {
    let Some((allocation, task)) = symptom.allocation.and_then(|a| Some((a, witness(symptom, a)?))) else {
        return Vec::new();
    };
    let nomad = nomad.for_evidence().in_namespace(&allocation.namespace);
    let window = (lines as u64).saturating_mul(512).clamp(16 << 10, 1 << 20);
    let mut excerpts = Vec::new();
    for name in ["stderr", "stdout"] {
        let stream = LogStream { allocation: allocation.id.clone(), task: task.to_owned(), name };
        match nomad.log(&stream, LogStart::BeforeEnd(window), window * 2) {
            Ok(bytes) => {
                let mut all = Line::split(&bytes);
                // The window starts in the middle of a line, and maybe of a secret.
                let is_cut = bytes.len() as u64 >= window && all.len() > 1;
                let tail = all.split_off(all.len().saturating_sub(lines).max(usize::from(is_cut)));
                excerpts.extend((!tail.is_empty()).then_some(Excerpt { source: name, lines: tail }));
            }
            Err(error) => {
                let why = match error.kind {
                    ErrorKind::Denied => {
                        format!("the token lacks read-logs in namespace \"{}\"", allocation.namespace)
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

/// A `nomad` command that shows more.
pub fn command(symptom: &Symptom) -> Option<String> {
    let allocation = symptom.allocation?;
    let (id, task) = (words::short(&allocation.id), witness(symptom, allocation).unwrap_or_default());
    let scope = if allocation.namespace == "default" {
        String::new()
    } else {
        format!("-namespace {} ", allocation.namespace)
    };
    Some(match symptom.code {
        Code::CheckFailing => format!("nomad alloc checks {scope}{id}"),
        code if has_logs(code) => format!("nomad alloc logs -stderr {scope}{id} {task}"),
        _ => format!("nomad alloc status {scope}{id}"),
    })
}
