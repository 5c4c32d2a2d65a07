//! `--verify`: the user's own test of a version. It learns about it from its environment only.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::shell::Shell;
use super::{Gate, addresses};
use crate::deadline::Deadline;
use crate::execute::monitor::Monitor;
use crate::nomad::model::Allocation;
use crate::result::{Check, Code, Event, Fact, Failure, Finding, Outcome, Recorder, Stage, Status};
use crate::text::Line;
use crate::verdict::VersionView;
use crate::{http, words};

const PREFIX: &str = "NOMAD_GATE_";
/// Linux allows one variable 128 KiB.
const MAX_ALLOCATIONS: usize = 500;
const SINGLE_VALUES: [&str; 5] = ["JOB", "NAMESPACE", "VERSION", "DEPLOYMENT_ID", "STAGE"];
const LINES_IN_FINDING: usize = 30;

pub struct Verify {
    shell: Shell,
    stage: Stage,
    timeout: Duration,
    deadline: Deadline,
    status: Status,
    recorder: Recorder,
    /// That of its check.
    group: Option<String>,
}

pub fn start(
    monitor: &Monitor,
    stage: Stage,
    command: &str,
    folder: &Path,
    timeout: Duration,
    check: &Check,
) -> Result<Verify, Failure> {
    let recorder = monitor.context.recorder.clone();
    let status = Status::Pending("the verify command".into());
    recorder.tell(Fact::VerifyStarted(stage));
    recorder.check(Check { status: status.clone(), ..check.clone() });
    let environment = environment(monitor, stage)?;
    let events = recorder.events().clone();
    let label = Line::from(format!("verify {}", monitor.target.job.id));
    let show = move |line| events.send(Event::Output { label: label.clone(), line });
    if let Some(list) = lists_in(command).find(|list| environment.get(*list).is_none_or(String::is_empty)) {
        return Err(empty_list(list, &environment));
    }
    let shell = Shell::start(command, folder, environment, show).map_err(|error| {
        Failure::new(
            Outcome::Failed,
            Code::VerifyFailed,
            format!("the verify command could not be started: {error}"),
        )
    })?;
    Ok(Verify {
        shell,
        stage,
        timeout,
        deadline: Deadline::after(timeout),
        status,
        recorder,
        group: check.group.clone(),
    })
}

impl Gate for Verify {
    fn poll(&mut self, _: &VersionView, _: bool) -> Status {
        if !self.status.is_pending() {
            return self.status.clone();
        }
        let failure = match self.shell.exit() {
            Some(Ok(())) => {
                self.status =
                    Status::Passed(format!("the verify command succeeded against the {}", self.stage.noun()));
                None
            }
            Some(Err(how)) => Some(how),
            None => self
                .deadline
                .has_passed()
                .then(|| format!("did not finish within {}", words::span(self.timeout))),
        };
        if let Some(why) = failure.map(|how| format!("the verify command {how}")) {
            let mut output = self.shell.output();
            let tail = output.split_off(output.len().saturating_sub(LINES_IN_FINDING));
            self.recorder.note(Finding::error(Code::VerifyFailed, &why).quoting("output", tail));
            self.status = Status::failed(why);
        }
        self.status.clone()
    }
}

impl Drop for Verify {
    fn drop(&mut self) {
        self.shell.stop();
        self.recorder.tell(Fact::VerifyPrinted(self.group.take(), self.shell.output()));
    }
}

/// The lists that a command reads, and the names that are likely to be a list misspelt, as `$NAME`, `${NAME}` or on Windows `%NAME%`.
fn lists_in(command: &str) -> impl Iterator<Item = &str> {
    let used = command
        .match_indices(PREFIX)
        .filter(|(at, _)| command[..*at].trim_end_matches('{').ends_with(['$', '%']));
    let names = used
        .filter_map(|(at, _)| command[at..].split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next());
    let is_known = |name: &str| {
        SINGLE_VALUES.contains(&name.trim_start_matches(PREFIX))
            || std::env::var_os(name).is_some()
            || command.contains(&format!("{name}="))
    };
    names.filter(move |name| is_list(name) || !is_known(name))
}

fn is_list(name: &str) -> bool {
    ["ADDRESSES", "SERVICE_", "ALLOCATIONS"]
        .iter()
        .any(|list| name.trim_start_matches(PREFIX).starts_with(list))
}

/// A loop over nothing succeeds, and has tested nothing.
fn empty_list(list: &str, environment: &BTreeMap<String, String>) -> Failure {
    let filled = environment.iter().filter(|(name, value)| is_list(name) && !value.is_empty());
    let mut hint =
        "an address needs a port, and one that only Consul knows needs CONSUL_HTTP_ADDR".to_owned();
    let filled = words::some_of(filled.map(|(name, _)| name), 10);
    if !filled.is_empty() {
        hint += &format!("; this job has {filled}");
    }
    let message = format!("the verify command reads {list}, which is empty for this job");
    Failure::new(Outcome::Failed, Code::NoAddresses, message).hint(hint)
}

fn environment(monitor: &Monitor, stage: Stage) -> http::Result<BTreeMap<String, String>> {
    let view = monitor.view();
    let tested: Vec<&Allocation> = tested(&view, stage).into_iter().take(MAX_ALLOCATIONS).collect();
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
    if view.job.kind().is_long_lived() {
        let addresses = addresses::of(&monitor.context.cluster, view.job, &tested)?;
        variables.extend(addresses.into_iter().map(|(name, list)| (name, list.join(" "))));
    }
    Ok(variables.into_iter().map(|(name, value)| (format!("{PREFIX}{name}"), value)).collect())
}

/// Of each group, its canaries if it has some, and else all that run the version.
fn tested<'a>(view: &VersionView<'a>, stage: Stage) -> Vec<&'a Allocation> {
    if !view.job.kind().is_long_lived() {
        return view.all_ours().filter(|allocation| !allocation.has_failed()).collect();
    }
    let is_canary = |allocation: &&Allocation| allocation.deployment_status.canary;
    let of_group = |group| {
        let mut healthy = view.healthy(group);
        if stage == Stage::Canary && healthy.iter().any(is_canary) {
            healthy.retain(is_canary);
        }
        healthy
    };
    view.job.groups.iter().flat_map(of_group).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_lists_that_a_command_reads() {
        for (command, lists) in [
            ("for a in $NOMAD_GATE_ADDRESSES; do :; done", "NOMAD_GATE_ADDRESSES"),
            (
                "curl ${NOMAD_GATE_ADDRESSES_HTTP:?} %NOMAD_GATE_SERVICE_API%",
                "NOMAD_GATE_ADDRESSES_HTTP NOMAD_GATE_SERVICE_API",
            ),
            ("NOMAD_GATE_OWN=1; echo $NOMAD_GATE_OWN $NOMAD_GATE_ADDRESS_HTTP", "NOMAD_GATE_ADDRESS_HTTP"),
            ("echo $NOMAD_GATE_DEPLOYMENT_ID; env | grep NOMAD_GATE_SERVICE_", ""),
        ] {
            assert_eq!(Vec::from_iter(lists_in(command)).join(" "), lists);
        }
    }
}
