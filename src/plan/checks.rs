//! Refusing, before any write, a job whose health checks could not give the verdict that was asked for.

use super::job::{GateSpec, PlannedJob, Write};
use super::request::{Goal, Limits};
use crate::consul;
use crate::jobspec::{Jobspec, Place};
use crate::nomad::model::{Group, Job, Kind};
use crate::result::{Code, Failure, Finding, Outcome};
use crate::verdict::Checks;

/// `--checks required` refuses a service or system group that nothing would check.
pub fn require(job: &Job, jobspec: Option<&Jobspec>, limits: &Limits) -> Result<(), Failure> {
    if limits.checks.mode != Checks::Required || !job.kind().is_long_lived() {
        return Ok(());
    }
    let mut findings = Vec::new();
    for group in &job.groups {
        let hint = if !group.has_native_checks() && !group.has_consul_checks() {
            "add a `check` block to one of its services, or leave out --checks required"
        } else if ignores_checks(job, group) {
            "its `update` block leaves its checks out: set health_check = \"checks\""
        } else {
            continue;
        };
        let finding = Finding::error(
            Code::NoHealthCheck,
            format!("{} has no check, and --checks required was given", group.name),
        );
        findings.push(
            finding
                .hint(hint)
                .at(jobspec.and_then(|jobspec| jobspec.locate(&Place::Group(group.name.clone())))),
        );
    }
    if findings.is_empty() { Ok(()) } else { Err(Failure { outcome: Outcome::Invalid, findings }) }
}

/// A jobspec's group has yet to inherit from the job's own `update` block.
fn ignores_checks(job: &Job, group: &Group) -> bool {
    let mut policies = [&group.update, &job.update].into_iter().flatten();
    policies.find(|policy| !policy.health_check.is_empty()).is_some_and(|policy| !policy.uses_checks())
}

/// With no way to Consul, only a healthy mark from this run's own deployment stands in for its checks.
pub fn foresee(planned: &PlannedJob, consul: &consul::Access) -> Result<(), Failure> {
    let (job, has_no_deployment, has_canaries) = match &planned.write {
        _ if planned.limits.checks.mode == Checks::Optional
            || !matches!(planned.goal, Goal::HealthyOrCompleted(_)) =>
        {
            return Ok(());
        }
        Write::Submit(submission) => {
            (submission.typed(), submission.gets_no_deployment(), submission.places_canaries())
        }
        Write::Restart(job) => {
            ((**job).clone(), job.kind() == Kind::Service && !job.always_has_deployment(), job.has_canaries())
        }
        _ => return Ok(()),
    };
    let runs =
        |group: &&Group| planned.submission().map_or(group.count > 0, |one| one.count(&group.name) > 0);
    let mut groups = job.groups.iter().filter(runs).filter(|_| job.kind().is_long_lived());
    let Some(group) = groups.find(|group| group.has_consul_checks() && !ignores_checks(&job, group)) else {
        return Ok(());
    };
    let what = if planned.gates.iter().any(|gate| matches!(gate, GateSpec::Soak(time) if !time.is_zero())) {
        "a soak"
    } else if has_canaries && !planned.gates.is_empty() {
        "judging canaries after a gate"
    } else if has_no_deployment {
        "a job that gets no new deployment, such as an unchanged one,"
    } else if planned.limits.checks.mode == Checks::Required {
        "--checks required"
    } else {
        return Ok(());
    };
    let Err(error) = consul.consul() else { return Ok(()) };
    let message = format!("{} has Consul checks, and {what} needs them read: {error}", group.name);
    let finding = Finding::error(Code::ChecksUnreadable, message)
        .hint("set CONSUL_HTTP_ADDR, or give --checks optional to pass without them")
        .at(planned.jobspec().and_then(|jobspec| jobspec.locate(&Place::Group(group.name.clone()))));
    Err(Failure { outcome: Outcome::Invalid, findings: vec![finding] })
}
