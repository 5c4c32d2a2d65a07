//! `--checks required` refuses a service or system group that nothing would check.

use super::request::Limits;
use crate::jobspec::{Jobspec, Place};
use crate::nomad::model::Job;
use crate::result::{Code, Failure, Finding, Outcome};
use crate::verdict::Checks;

pub fn verify(job: &Job, jobspec: Option<&Jobspec>, limits: &Limits) -> Result<(), Failure> {
    if limits.checks.mode != Checks::Required || !job.kind().is_long_lived() {
        return Ok(());
    }
    let mut findings = Vec::new();
    for group in &job.groups {
        // A jobspec's group has yet to inherit from the job's own `update` block.
        let policies = [&group.update, &job.update].into_iter().flatten();
        let ignores_checks = policies
            .into_iter()
            .find(|policy| !policy.health_check.is_empty())
            .is_some_and(|policy| !policy.uses_checks());
        let hint = if !group.has_native_checks() && !group.has_consul_checks() {
            "add a `check` block to one of its services, or leave out --checks required"
        } else if ignores_checks {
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
