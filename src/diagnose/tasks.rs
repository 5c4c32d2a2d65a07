//! What a task's events say went wrong with it.

use super::faults;
use super::symptom::{GroupContext, Symptom};
use crate::jobspec::Place;
use crate::nomad::model::{Allocation, Dependency, Fault, Incident, Moment, Task, TaskEvent, TaskState};
use crate::result::Code;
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
        let unexplained = || Cause::new(Code::SetupFailed, format!("failed: {}", last.cause()), None);
        Some(Cause::of_fault(Code::SetupFailed, last).unwrap_or_else(unexplained))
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
        hint: cause.hint,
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
    hint: Option<String>,
    exit_code: Option<i64>,
}

impl Cause {
    fn new(code: Code, what: String, hint: Option<&str>) -> Self {
        Self { code, what, hint: hint.map(String::from), exit_code: None }
    }

    fn of_fault(code: Code, event: &TaskEvent) -> Option<Self> {
        let fault = event.fault()?;
        let what = format!("{}: {}", faults::what(fault, event.image()), event.cause());
        Some(Self::new(code, what, Some(faults::hint(fault))))
    }
}

fn read(
    context: &GroupContext,
    task: &str,
    state: &TaskState,
    position: usize,
    event: &TaskEvent,
) -> Option<Cause> {
    let has_started_since = || state.events[position..].iter().any(|later| later.is_start());
    let declared = context.group.task(task);
    let (code, what, hint) = match event.incident()? {
        Incident::Exited => return exit(context, task, state, position, event),
        Incident::DriverFailed => (
            Code::DriverFailure,
            "could not start",
            Some("check the task's command or image, and access to it"),
        ),
        Incident::ArtifactFailed => (
            Code::ArtifactFailed,
            "could not download an artifact",
            Some("check the artifact's source, from the node"),
        ),
        Incident::SetupFailed => (
            Code::SetupFailed,
            "could not be set up",
            Some("check the task's config, and what it needs on the node"),
        ),
        Incident::TemplateBlocked if has_started_since() => return None,
        Incident::TemplateBlocked => {
            let hint = dependency_hint(declared, event)
                .unwrap_or("create what the template reads, or let the task's identity read it");
            (Code::TemplateBlocked, "is waiting for a template", Some(hint))
        }
        Incident::TemplateFailed => {
            let hint =
                dependency_hint(declared, event).unwrap_or("check the template's text, and what it reads");
            (Code::TemplateBlocked, "was stopped by its template", Some(hint))
        }
        Incident::Killed => (Code::TaskKilled, "was killed", None),
        Incident::Restarted => {
            let what = format!("was restarted: {}", event.display_message);
            return Some(Cause::new(Code::TaskRestarted, what, None));
        }
    };
    Cause::of_fault(code, event)
        .or_else(|| Some(Cause::new(code, format!("{what}: {}", event.cause()), hint)))
}

/// Nomad says "Missing" alike for what is absent, what is forbidden and what is out of reach.
fn dependency_hint(task: Option<&Task>, event: &TaskEvent) -> Option<&'static str> {
    match event.dependency() {
        Dependency::VaultSecret if task.is_some_and(|task| task.vault.is_none()) => {
            Some("the task has no vault block, so it has no token to read a secret with: add `vault {}`")
        }
        Dependency::VaultSecret => Some(
            "check that the secret exists, that the task's Vault policy can read it, and that Vault is unsealed",
        ),
        Dependency::Consul => Some(
            "check that it exists in Consul, that the task may read it, and that the node's Consul agent runs",
        ),
        Dependency::Other => None,
    }
}

/// `memory = 256 MB`, as the task's `resources` block has it.
fn memory_limit(task: Option<&Task>) -> String {
    let Some(resources) = task.map(|task| &task.resources) else { return "its limit".into() };
    let mut limit = format!("memory = {} MB", resources.memory_mb);
    if resources.memory_max_mb > resources.memory_mb {
        limit += &format!(", memory_max = {} MB", resources.memory_max_mb);
    }
    limit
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
    let limit = memory_limit(context.group.task(task));
    let maybe_memory =
        format!("SIGKILL often means that it ran out of memory ({limit}): if so, raise resources.memory");
    let cause = match (event.exit_code, event.signal) {
        _ if event.details.oom_killed.as_deref() == Some("true") => Cause::new(
            Code::OomKilled,
            format!("ran out of memory and was killed ({limit})"),
            Some("raise resources.memory"),
        ),
        (0, 0) if !must_keep_running => return None,
        (0, 0) => Cause::new(
            Code::TaskExited,
            exited,
            Some("this task must keep running; one that is meant to end belongs in a batch job"),
        ),
        (127, 0) => Cause::new(Code::TaskExited, exited, Some(faults::hint(Fault::MissingCommand))),
        // Docker gives 128 + 9 with no signal, and not always with its OOM flag.
        (137, 0) => Cause::new(Code::TaskExited, exited, Some(&maybe_memory)),
        (_, 0) => Cause::new(Code::TaskExited, exited, None),
        (_, 9) => Cause::new(Code::TaskExited, format!("{exited} (signal 9)"), Some(&maybe_memory)),
        (_, signal) => Cause::new(Code::TaskExited, format!("{exited} (signal {signal})"), None),
    };
    Some(Cause { exit_code: Some(event.exit_code), ..cause })
}
