//! The evidence for a symptom that a snapshot holds, and where more is to be had.

use super::symptom::Symptom;
use crate::nomad::model::{Allocation, TaskEvent};
use crate::result::{Code, Excerpt};
use crate::text::Line;
use crate::words;

const MAX_EVENTS: usize = 5;
const MAX_CHECK_LINES: usize = 10;

/// The task to look at: the one blamed, or else the first that ran.
fn task_to_show<'a>(symptom: &Symptom<'a>, allocation: &'a Allocation) -> Option<&'a str> {
    let running = allocation.tasks().find(|(_, state)| state.is_running());
    symptom.task.or(running.or(allocation.tasks().next()).map(|(name, _)| name))
}

pub fn from_snapshot(symptom: &Symptom) -> Vec<Excerpt> {
    if let Some(output) = &symptom.check_output {
        // A failing check's own event misleads: "Task not running for min_healthy_time".
        return vec![Excerpt {
            source: "check",
            lines: Line::split(output.as_bytes())
                .into_iter()
                .take(MAX_CHECK_LINES)
                .map(Line::of_task)
                .collect(),
        }];
    }
    let Some(allocation) = symptom.allocation else { return Vec::new() };
    let task = task_to_show(symptom, allocation);
    let events =
        allocation.tasks().filter(|(name, _)| Some(*name) == task).flat_map(|(_, state)| &state.events);
    let events: Vec<_> = events.filter(|event| !event.is_routine()).collect();
    let line = |event: &&TaskEvent| {
        Line::from(format!("{}: {}", event.kind, words::one_line(&event.display_message)))
    };
    let lines: Vec<Line> = events[events.len().saturating_sub(MAX_EVENTS)..].iter().map(line).collect();
    if lines.is_empty() { Vec::new() } else { vec![Excerpt { source: "events", lines }] }
}

/// Whether the task has run, so that it may have logged why.
fn has_logs(code: Code) -> bool {
    matches!(
        code,
        Code::TaskExited | Code::OomKilled | Code::CheckFailing | Code::DeadlineMissed | Code::TaskRestarted
    )
}

fn has_run(allocation: &Allocation, task: &str) -> bool {
    allocation.tasks().any(|(name, state)| name == task && !state.has_yet_to_start())
}

/// The task whose logs may say more.
pub fn task_with_logs<'a>(symptom: &Symptom<'a>) -> Option<(&'a Allocation, &'a str)> {
    if !has_logs(symptom.code) {
        return None;
    }
    let allocation = symptom.allocation?;
    let task = task_to_show(symptom, allocation)?;
    has_run(allocation, task).then_some((allocation, task))
}

/// A command that shows more.
pub fn command(symptom: &Symptom) -> Option<String> {
    if symptom.command.is_some() {
        return symptom.command.clone();
    }
    let allocation = symptom.allocation?;
    let id = words::short(&allocation.id);
    let task = shlex::try_quote(task_to_show(symptom, allocation).unwrap_or_default()).ok()?;
    let scope = if allocation.namespace == "default" {
        String::new()
    } else {
        format!("-namespace {} ", allocation.namespace)
    };
    Some(match symptom.code {
        Code::CheckFailing => format!("nomad alloc checks {scope}{id}"),
        _ if task_with_logs(symptom).is_some() => format!("nomad alloc logs -stderr {scope}{id} {task}"),
        _ => format!("nomad alloc status {scope}{id}"),
    })
}
