//! `--verify`: the user's own test of a version. It learns about it from its environment only.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use super::gate::{Ending, Gate};
use super::shell::{self, Exit};
use crate::diagnose::{Code, Finding};
use crate::nomad;
use crate::outcome::Outcome;
use crate::report::Event;
use crate::text::Line;
use crate::verdict::{Status, Step};
use crate::words;

/// Linux allows one variable 128 KiB.
const MAX_ALLOCATIONS: usize = 500;
const LINES_IN_FINDING: usize = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Canary,
    Rollout,
}

impl Stage {
    pub fn noun(self) -> &'static str {
        if self == Self::Canary { "canaries" } else { "rollout" }
    }
}

/// `None` if the command succeeded.
pub fn run(gate: &mut Gate, command: &str, timeout: Duration, stage: Stage) -> nomad::Result<Option<Ending>> {
    gate.record.say(format!("verifying the {}", stage.noun()));
    gate.record.check(Step::Verify.is(Status::Pending("the verify command".into())));
    let environment = environment(gate, stage)?;
    let own_deadline = Instant::now().checked_add(timeout).filter(|_| !timeout.is_zero());
    let deadline = own_deadline.into_iter().chain(gate.nomad.deadline()).min();
    let (events, label) =
        (gate.record.events().clone(), Line::from(format!("verify {}", gate.target.job.id)));
    let (exit, output) = shell::run(command, environment, deadline, move |line| {
        events.send(Event::Output(label.clone(), line))
    });

    let failed = |what: String| Some(Ending::new(Outcome::Failed, format!("the verify command {what}")));
    let ending = match exit {
        Exit::Code(0) => None,
        Exit::Code(code) => failed(format!("exited with code {code}")),
        Exit::Other(how) => failed(how),
        Exit::Overdue if deadline == own_deadline => {
            failed(format!("did not finish within {}", words::span(timeout)))
        }
        Exit::Overdue => Some(Ending::timed_out("the verify command")),
    };
    let status = match &ending {
        None => Status::Passed(format!("the verify command succeeded against the {}", stage.noun())),
        Some(ending) => Status::Failed(ending.outcome, ending.reason.clone()),
    };
    if let Some(ending) = ending.as_ref().filter(|ending| ending.outcome == Outcome::Failed) {
        let tail = output[output.len().saturating_sub(LINES_IN_FINDING)..].to_vec();
        gate.record.note(Finding::error(Code::VerifyFailed, &ending.reason).quoting("output", tail));
    }
    gate.record.update(|subject| subject.set(&Step::Verify.is(status)).output = output);
    Ok(ending)
}

fn environment(gate: &Gate, stage: Stage) -> nomad::Result<BTreeMap<String, String>> {
    let scene = gate.scene();
    let healthy = scene.job.groups.iter().flat_map(|group| scene.healthy(group));
    let on_trial =
        healthy.filter(|allocation| stage == Stage::Rollout || allocation.deployment_status.canary);
    let ids: Vec<&str> = on_trial.map(|allocation| allocation.id.as_str()).take(MAX_ALLOCATIONS).collect();
    let mut variables = BTreeMap::from([
        ("JOB".to_owned(), scene.job.id.clone()),
        ("NAMESPACE".into(), scene.job.namespace.clone()),
        ("VERSION".into(), scene.job.version.to_string()),
        (
            "DEPLOYMENT_ID".into(),
            scene.deployment.map(|deployment| deployment.id.clone()).unwrap_or_default(),
        ),
        ("STAGE".into(), if stage == Stage::Canary { "canary" } else { "rollout" }.into()),
        ("ALLOCATIONS".into(), ids.join(" ")),
        ("ADDRESSES".into(), String::new()),
    ]);
    let ids: HashSet<&str> = ids.into_iter().collect();
    let allocations = gate
        .nomad
        .ports(&scene.job.id)?
        .into_iter()
        .filter(|allocation| ids.contains(allocation.id.as_str()));
    for port in allocations.flat_map(|allocation| allocation.allocated_resources.shared.ports) {
        let host = if port.host_ip.contains(':') { format!("[{}]", port.host_ip) } else { port.host_ip };
        let label = port.label.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        for name in ["ADDRESSES".to_owned(), format!("ADDRESSES_{label}")] {
            let list = variables.entry(name).or_default();
            *list += &format!("{}{host}:{}", if list.is_empty() { "" } else { " " }, port.value);
        }
    }
    Ok(variables.into_iter().map(|(name, value)| (format!("NOMAD_GATE_{name}"), value)).collect())
}
