//! What a task's events say went wrong with it.

use super::symptoms::Patient;
use super::{Code, Symptom};
use crate::jobspec::Place;
use crate::nomad::model::{Allocation, Moment, TaskEvent, TaskState};
use crate::words;

/// After one of these, the exit that follows was Nomad's doing: a healthy sidecar exits 130 and an
/// innocent sibling 137.
const ORDERS_TO_STOP: &[&str] =
    &["Killing", "Restart Signaled", "Sibling Task Failed", "Leader Task Dead", "Main Tasks Dead"];

/// The task's latest trouble, if it is recent.
pub fn symptom<'a>(
    patient: &Patient<'a>,
    allocation: &Allocation,
    task: &'a str,
    state: &TaskState,
    is_recent: impl Fn(Moment) -> bool,
) -> Option<Symptom<'a>> {
    let recent = state.events.iter().enumerate().rev().take_while(|(_, event)| is_recent(event.time));
    let cause = recent.filter_map(|(position, event)| read(patient, task, state, position, event)).next();
    let cause = cause.or_else(|| {
        let last = state
            .events
            .iter()
            .rfind(|event| event.fails_task)
            .or(state.events.last())
            .filter(|_| state.failed)?;
        Some(Cause::new(Code::SetupFailed, format!("failed: {}", last.display_message), None))
    })?;

    let (group, task_name) = (patient.group.name.clone(), task.to_owned());
    let place = match cause.code {
        Code::TemplateBlocked => Place::Template { group, task: task_name },
        Code::ArtifactFailed => Place::Artifact { group, task: task_name },
        Code::OomKilled => Place::Resources { group, task: Some(task_name) },
        _ => Place::Task { group, task: task_name },
    };
    let policy = patient.group.task(task).and_then(|task| task.restart_policy.as_ref());
    let attempts = policy.unwrap_or(&patient.group.restart_policy).attempts;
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
            &patient.name,
            format!("{}/{task} {}", patient.name, words::one_line(&cause.what)),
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
    patient: &Patient,
    task: &str,
    state: &TaskState,
    position: usize,
    event: &TaskEvent,
) -> Option<Cause> {
    let said = &event.display_message;
    let has_started_since = || state.events[position..].iter().any(|later| later.kind == "Started");
    let (code, what, hint) = match event.kind.as_str() {
        "Terminated" => return exit(patient, task, state, position, event),
        "Driver Failure" => {
            (Code::DriverFailure, "could not start", "check the task's command or image, and access to it")
        }
        "Failed Artifact Download" => (
            Code::ArtifactFailed,
            "could not download an artifact",
            "check the artifact's source, from the node",
        ),
        "Setup Failure" | "Failed Validation" | "Task hook failed" if !said.starts_with("artifacts:") => (
            Code::SetupFailed,
            "could not be set up",
            "check the task's config, and what it needs on the node",
        ),
        "Template" if said.starts_with("Missing") && !has_started_since() => (
            Code::TemplateBlocked,
            "is waiting for a template",
            "create what the template reads, or let the task's identity read it",
        ),
        "Killing" if event.fails_task && said.starts_with("Template") => (
            Code::TemplateBlocked,
            "was stopped by its template",
            "check the template's text, and what it reads",
        ),
        "Killing" if event.fails_task => {
            return Some(Cause::new(Code::TaskKilled, format!("was killed: {said}"), None));
        }
        "Restart Signaled" => {
            return Some(Cause::new(Code::TaskRestarted, format!("was restarted: {said}"), None));
        }
        _ => return None,
    };
    Some(Cause::new(code, format!("{what}: {said}"), Some(hint)))
}

fn exit(
    patient: &Patient,
    task: &str,
    state: &TaskState,
    position: usize,
    event: &TaskEvent,
) -> Option<Cause> {
    let mut this_run = state.events[..position].iter().rev().take_while(|earlier| earlier.kind != "Started");
    if this_run.any(|earlier| ORDERS_TO_STOP.contains(&earlier.kind.as_str())) {
        return None;
    }
    let lifecycle = patient.group.task(task).and_then(|task| task.lifecycle.as_ref());
    let must_keep_running =
        lifecycle.map_or(patient.job.kind().is_long_lived(), |lifecycle| lifecycle.sidecar);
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
