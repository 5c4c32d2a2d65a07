//! What a task's events say went wrong with it.

use super::symptom::{GroupContext, Symptom};
use crate::jobspec::Place;
use crate::model::Code;
use crate::nomad::model::{Allocation, Incident, Moment, TaskEvent, TaskState};
use crate::words;

/// The task's latest trouble, if it is recent.
pub fn symptom<'a>(
    context: &GroupContext<'a>,
    allocation: &Allocation,
    task: &'a str,
    state: &TaskState,
    is_recent: impl Fn(Moment) -> bool,
) -> Option<Symptom<'a>> {
    let recent = state.events.iter().enumerate().rev().take_while(|(_, event)| is_recent(event.time));
    let cause = recent.filter_map(|(position, event)| read(context, task, state, position, event)).next();
    let cause = cause.or_else(|| {
        if !state.failed {
            return None;
        }
        let last = state.events.iter().rfind(|event| event.fails_task).or(state.events.last())?;
        Some(Cause::new(Code::SetupFailed, format!("failed: {}", last.display_message), None))
    })?;

    let group = context.group.name.clone();
    let task_name = task.to_owned();
    let place = match cause.code {
        Code::TemplateBlocked => Place::Template { group, task: task_name },
        Code::ArtifactFailed => Place::Artifact { group, task: task_name },
        Code::OomKilled => Place::Resources { group, task: Some(task_name) },
        _ => Place::Task { group, task: task_name },
    };
    let policy = context.group.task(task).and_then(|task| task.restart_policy.as_ref());
    let attempts = policy.unwrap_or(&context.group.restart_policy).attempts;
    let next = match state.restarts {
        _ if state.failed || state.is_dead() => String::new(),
        0 => String::new(),
        restarts if restarts <= attempts => format!(", restarting ({restarts} of {attempts})"),
        _ => ", restarting".into(),
    };
    Some(Symptom {
        task: Some(task),
        variant: cause.exit_code.map(|code| code.to_string()).unwrap_or_default(),
        aside: format!(" on {}{next}", allocation.node_name),
        exit_code: cause.exit_code,
        place: Some(place),
        hint: cause.hint.map(String::from),
        ..Symptom::new(
            cause.code,
            &context.name,
            format!("{}/{task} {}", context.name, words::one_line(&cause.what)),
        )
    })
}

struct Cause {
    code: Code,
    what: String,
    hint: Option<&'static str>,
    exit_code: Option<i64>,
}

impl Cause {
    fn new(code: Code, what: String, hint: Option<&'static str>) -> Self {
        Self { code, what, hint, exit_code: None }
    }
}

fn read(
    context: &GroupContext,
    task: &str,
    state: &TaskState,
    position: usize,
    event: &TaskEvent,
) -> Option<Cause> {
    let said = &event.display_message;
    let has_started_since = || state.events[position..].iter().any(|later| later.is_start());
    let (code, what, hint) = match event.incident()? {
        Incident::Exited => return exit(context, task, state, position, event),
        Incident::DriverFailed => {
            (Code::DriverFailure, "could not start", "check the task's command or image, and access to it")
        }
        Incident::ArtifactFailed => (
            Code::ArtifactFailed,
            "could not download an artifact",
            "check the artifact's source, from the node",
        ),
        Incident::SetupFailed => (
            Code::SetupFailed,
            "could not be set up",
            "check the task's config, and what it needs on the node",
        ),
        Incident::TemplateBlocked if has_started_since() => return None,
        Incident::TemplateBlocked => (
            Code::TemplateBlocked,
            "is waiting for a template",
            "create what the template reads, or let the task's identity read it",
        ),
        Incident::TemplateFailed => (
            Code::TemplateBlocked,
            "was stopped by its template",
            "check the template's text, and what it reads",
        ),
        Incident::Killed => {
            return Some(Cause::new(Code::TaskKilled, format!("was killed: {said}"), None));
        }
        Incident::Restarted => {
            return Some(Cause::new(Code::TaskRestarted, format!("was restarted: {said}"), None));
        }
    };
    Some(Cause::new(code, format!("{what}: {said}"), Some(hint)))
}

fn exit(
    context: &GroupContext,
    task: &str,
    state: &TaskState,
    position: usize,
    event: &TaskEvent,
) -> Option<Cause> {
    let mut this_run = state.events[..position].iter().rev().take_while(|earlier| !earlier.is_start());
    if this_run.any(TaskEvent::is_order_to_stop) {
        return None;
    }
    let lifecycle = context.group.task(task).and_then(|task| task.lifecycle.as_ref());
    let must_keep_running =
        lifecycle.map_or(context.job.kind().is_long_lived(), |lifecycle| lifecycle.sidecar);
    let verb =
        if state.restarts > 1 || (state.restarts > 0 && state.failed) { "keeps exiting" } else { "exited" };
    let exited = format!("{verb} with code {}", event.exit_code);
    let cause = match (event.exit_code, event.signal) {
        _ if event.details.oom_killed.as_deref() == Some("true") => Cause::new(
            Code::OomKilled,
            "ran out of memory and was killed".into(),
            Some("raise resources.memory"),
        ),
        (0, 0) if !must_keep_running => return None,
        (0, 0) => Cause::new(
            Code::TaskExited,
            exited,
            Some("this task must keep running; one that is meant to end belongs in a batch job"),
        ),
        (_, 0) => Cause::new(Code::TaskExited, exited, None),
        (_, 9) => Cause::new(
            Code::TaskExited,
            format!("{exited} (signal 9)"),
            Some("SIGKILL is often the kernel's answer to a task that is out of memory"),
        ),
        (_, signal) => Cause::new(Code::TaskExited, format!("{exited} (signal {signal})"), None),
    };
    Some(Cause { exit_code: Some(event.exit_code), ..cause })
}
