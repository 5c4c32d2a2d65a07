//! `--verify`: the user's own test of a version. It learns about it from its environment only.

use std::collections::BTreeMap;
use std::time::Duration;

use super::addresses;
use super::monitor::Monitor;
use super::shell::{self, Exit};
use crate::deadline::Deadline;
use crate::nomad::model::Allocation;
use crate::result::{Code, Ending, Event, Fact, Finding, Outcome, Stage, Status, Step};
use crate::text::Line;
use crate::{http, words};

/// Linux allows one variable 128 KiB.
const MAX_ALLOCATIONS: usize = 500;
const LINES_IN_FINDING: usize = 30;

/// `None` if the command succeeded.
pub fn run(
    monitor: &Monitor,
    command: &str,
    timeout: Duration,
    stage: Stage,
) -> http::Result<Option<Ending>> {
    let recorder = monitor.recorder;
    recorder.tell(Fact::VerifyStarted(stage));
    recorder.check(Step::Verify.is(Status::Pending("the verify command".into())));
    let environment = environment(monitor, stage)?;
    let own_deadline = Deadline::after(timeout);
    let deadline = own_deadline.earlier(monitor.operation.limits.deadline);
    let events = recorder.events().clone();
    let label = Line::from(format!("verify {}", monitor.target.job.id));
    let show = move |line| events.send(Event::Output { label: label.clone(), line });
    let (exit, output) = shell::run(command, environment, deadline, show);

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
        recorder.note(Finding::error(Code::VerifyFailed, &ending.reason).quoting("output", tail));
    }
    recorder.check(Step::Verify.is(status));
    recorder.tell(Fact::VerifyPrinted(output));
    Ok(ending)
}

fn environment(monitor: &Monitor, stage: Stage) -> http::Result<BTreeMap<String, String>> {
    let view = monitor.view();
    let healthy = view.job.groups.iter().flat_map(|group| view.healthy(group));
    let tested = healthy.filter(|allocation| {
        stage == Stage::Rollout || view.deployment.is_none() || allocation.deployment_status.canary
    });
    let tested: Vec<&Allocation> = tested.take(MAX_ALLOCATIONS).collect();
    let ids: Vec<&str> = tested.iter().map(|allocation| allocation.id.as_str()).collect();
    let mut variables = BTreeMap::from([
        ("JOB".to_owned(), view.job.id.clone()),
        ("NAMESPACE".into(), view.job.namespace.clone()),
        ("VERSION".into(), view.job.version.to_string()),
        ("DEPLOYMENT_ID".into(), view.deployment.map(|deployment| deployment.id.clone()).unwrap_or_default()),
        ("STAGE".into(), if stage == Stage::Canary { "canary" } else { "rollout" }.into()),
        ("ALLOCATIONS".into(), ids.join(" ")),
        ("ADDRESSES".into(), String::new()),
    ]);
    let addresses = addresses::of(&monitor.cluster, view.job, &tested)?;
    if addresses.is_empty() {
        let message =
            "the verify command gets no addresses, so a loop over NOMAD_GATE_ADDRESSES tests nothing";
        let uses_consul = view.job.groups.iter().any(|group| group.consul_services().next().is_some());
        let hint = if uses_consul {
            "give the group a port; an address that only Consul knows needs CONSUL_HTTP_ADDR, and a token that can read it"
        } else {
            "give the group a port, or a service that has one"
        };
        monitor.recorder.note(Finding::warning(Code::NoAddresses, message).hint(hint));
    }
    variables.extend(addresses.into_iter().map(|(name, list)| (name, list.join(" "))));
    Ok(variables.into_iter().map(|(name, value)| (format!("NOMAD_GATE_{name}"), value)).collect())
}
