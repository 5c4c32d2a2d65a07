//! The checks that an allocation fails, in Nomad or in Consul.

use std::time::Duration;

use super::symptom::{GroupContext, Symptom};
use crate::jobspec::Place;
use crate::nomad::model::{Allocation, Answer, CheckResult, Group};
use crate::result::Code;
use crate::verdict::consul::could_become;

/// A check that fails for a moment while its task starts is not news.
const STARTUP_GRACE: Duration = Duration::from_secs(3);

pub fn failing<'a>(context: &GroupContext<'a>, allocation: &Allocation) -> Vec<Symptom<'a>> {
    let GroupContext { rules, now, .. } = context;
    let mark = rules.deployment_health(allocation);
    let is_known_bad = (mark == Some(false) || allocation.restarts() > 0) && !rules.is_healthy(allocation);
    let is_late = mark.is_some()
        || now.moment.since(allocation.create_time) >= rules.policy.healthy_deadline.duration() / 2;
    let mut symptoms = Vec::new();
    for history in rules.histories(allocation) {
        let is_current = allocation.is_live() && history.current(allocation).is_some();
        for result in history.results.iter().filter(|result| result.is_failing()) {
            let is_past_startup =
                is_late || now.moment.since(allocation.modify_time) >= grace(context.group, result);
            if is_known_bad || (is_current && is_past_startup) {
                symptoms.push(symptom(context, allocation, result));
            }
        }
    }
    symptoms
}

/// A Consul check is critical, with no output, until its first run.
fn grace(group: &Group, result: &CheckResult) -> Duration {
    if result.consul_status.is_none() || !result.output.is_empty() {
        return STARTUP_GRACE;
    }
    let declared = group.consul_checks().find(|check| could_become(&check.name, &result.check));
    let interval = declared.map(|check| check.interval.duration()).unwrap_or_default();
    STARTUP_GRACE.max(interval.saturating_add(Duration::from_secs(1)))
}

fn symptom<'a>(context: &GroupContext<'a>, allocation: &Allocation, result: &CheckResult) -> Symptom<'a> {
    let GroupContext { name, group, .. } = context;
    let CheckResult { check, service, output, .. } = result;
    let node = &allocation.node_name;
    let mut symptom = Symptom {
        variant: check.clone(),
        aside: format!(" on {node}"),
        place: Some(Place::Check { group: group.name.clone(), name: check.clone() }),
        check_output: Some(output.clone()),
        hint: Some(hint(result.answer()).into()),
        ..Symptom::new(Code::CheckFailing, name, format!("{name} fails its check {check}"))
    };
    let Some(status) = &result.consul_status else {
        if result.status_code != 0 {
            symptom.check_output = Some(format!("HTTP {}\n{output}", result.status_code));
        }
        return symptom;
    };
    if result.is_of_agent {
        symptom.message = format!("{name} fails its check {check}: the node's Consul agent is dead");
        symptom.place = Some(Place::Group(group.name.clone()));
        symptom.hint =
            Some("start the node's Consul agent: until then, Consul sends no one to its services".into());
        symptom.command = Some("consul members".into());
        return symptom;
    }
    symptom.variant = format!("{check} of {service}");
    symptom.message = format!("{name} fails its check {check} of service {service}: {status} in Consul");
    symptom.command =
        shlex::try_quote(service).ok().map(|service| format!("consul watch -type=checks -service={service}"));
    if output.is_empty() {
        symptom.check_output =
            Some(format!("(no output yet; the Consul agent on {node} has it, at /v1/agent/checks)"));
    }
    symptom
}

fn hint(answer: Answer) -> &'static str {
    match answer {
        Answer::Status(404 | 405) => {
            "the task answers, but does not serve this: check the check's path and method"
        }
        Answer::Status(401 | 403) => {
            "the task answers, and wants credentials: give the check a header, or an open path"
        }
        Answer::Status(_) => "the task answers, with an error: its reply and its logs may say why",
        Answer::CannotConnect => {
            "the check cannot connect: check that the task listens on the check's port, and not on loopback only"
        }
        Answer::TooSlow => "the task does not answer within the check's timeout",
        Answer::Other => "check that the task listens on the check's port, and passes what the check tests",
    }
}

/// `ready of service web`. Consul is searched by service, so a check's name alone is not enough.
pub fn consul_check_names(group: &Group) -> Vec<String> {
    let mut names = Vec::new();
    for service in group.consul_services() {
        for check in service.health_checks() {
            names.push(format!("{} of service {}", check.name, service.name));
        }
    }
    names
}
