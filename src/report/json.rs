//! The result file, schema 1. These types are public interface, and only ever gain fields.

use std::io;

use serde::Serialize;

use super::run::Run;
use super::{JobFacts, NodeFacts, Subject};
use crate::diagnose::Finding;
use crate::text::Line;

#[derive(Serialize)]
struct ResultV1<'a> {
    schema: u32,
    command: &'a str,
    outcome: &'a str,
    exit_code: u8,
    message: String,
    jobs: Vec<JobV1<'a>>,
    nodes: Vec<NodeV1<'a>>,
    /// Those about neither one job nor one node.
    findings: Vec<FindingV1<'a>>,
}

#[derive(Serialize)]
struct JobV1<'a> {
    id: &'a Option<Line>,
    namespace: &'a Option<Line>,
    r#type: &'a Option<Line>,
    jobspec: &'a Option<Line>,
    version: Option<u64>,
    changed: bool,
    deployment_id: &'a Option<Line>,
    check_index: Option<u64>,
    task_exit_code: Option<i64>,
    tasks: Vec<TaskV1<'a>>,
    rollback: Option<RollbackV1>,
    #[serde(flatten)]
    verdict: VerdictV1<'a>,
}

#[derive(Serialize)]
struct NodeV1<'a> {
    id: &'a Line,
    name: &'a Line,
    datacenter: &'a Line,
    node_pool: &'a Line,
    class: &'a Line,
    status: &'a Line,
    eligible: bool,
    draining: bool,
    #[serde(flatten)]
    pruning: Option<PruningV1<'a>>,
    #[serde(flatten)]
    verdict: Option<VerdictV1<'a>>,
}

#[derive(Serialize)]
struct PruningV1<'a> {
    action: &'a str,
    reason: &'a Line,
}

#[derive(Serialize)]
struct VerdictV1<'a> {
    outcome: &'a str,
    message: String,
    now: &'a Option<Line>,
    seconds: f64,
    groups: Vec<GroupV1<'a>>,
    checks: Vec<CheckV1<'a>>,
    findings: Vec<FindingV1<'a>>,
}

#[derive(Serialize)]
struct TaskV1<'a> {
    group: &'a Line,
    task: &'a Line,
    exit_code: i64,
}

#[derive(Serialize)]
struct RollbackV1 {
    by: &'static str,
    to_version: u64,
    as_version: Option<u64>,
    outcome: &'static str,
}

#[derive(Serialize)]
struct GroupV1<'a> {
    name: &'a Line,
    desired: usize,
    healthy: usize,
}

#[derive(Serialize)]
struct CheckV1<'a> {
    name: String,
    group: &'a Option<Line>,
    status: &'a str,
    detail: &'a Line,
}

#[derive(Serialize)]
struct FindingV1<'a> {
    code: &'a str,
    severity: &'a str,
    message: &'a Line,
    group: &'a Option<Line>,
    task: &'a Option<Line>,
    allocation: &'a Option<Line>,
    node: &'a Option<Line>,
    allocations: Option<usize>,
    exit_code: Option<i64>,
    file: Option<&'a Line>,
    line: Option<usize>,
    hint: &'a Option<Line>,
    evidence: Vec<EvidenceV1<'a>>,
}

#[derive(Serialize)]
struct EvidenceV1<'a> {
    source: &'a str,
    lines: &'a [Line],
}

pub fn write(run: &Run, out: &mut Vec<u8>) -> io::Result<()> {
    let is_general =
        |subject: &&Subject| subject.job.is_none() && subject.nodes.iter().all(|node| node.action.is_some());
    let result = ResultV1 {
        schema: 1,
        command: &run.command,
        outcome: run.outcome.name(),
        exit_code: run.outcome.exit_code(),
        message: run.decisive().map(Subject::message).unwrap_or_default(),
        jobs: run.subjects.iter().filter_map(|subject| Some(job(subject, subject.job.as_ref()?))).collect(),
        nodes: run
            .subjects
            .iter()
            .flat_map(|subject| subject.nodes.iter().map(|facts| node(subject, facts)))
            .collect(),
        findings: run
            .subjects
            .iter()
            .filter(is_general)
            .flat_map(|subject| &subject.findings)
            .map(finding)
            .collect(),
    };
    serde_json::to_writer_pretty(&mut *out, &result)?;
    out.push(b'\n');
    Ok(())
}

fn job<'a>(subject: &'a Subject, facts: &'a JobFacts) -> JobV1<'a> {
    JobV1 {
        id: &facts.id,
        namespace: &facts.namespace,
        r#type: &facts.kind,
        jobspec: &facts.jobspec,
        version: facts.version,
        changed: facts.changed.unwrap_or(false),
        deployment_id: &facts.deployment_id,
        check_index: facts.check_index,
        task_exit_code: facts.task_exits.first().map(|exit| exit.code),
        tasks: facts
            .task_exits
            .iter()
            .map(|exit| TaskV1 { group: &exit.group, task: &exit.task, exit_code: exit.code })
            .collect(),
        rollback: facts.rollback.as_ref().map(|rollback| RollbackV1 {
            by: if rollback.by_nomad { "auto_revert" } else { "nomad-gate" },
            to_version: rollback.to_version,
            as_version: rollback.as_version,
            outcome: rollback.outcome.name(),
        }),
        verdict: verdict(subject),
    }
}

fn node<'a>(subject: &'a Subject, facts: &'a NodeFacts) -> NodeV1<'a> {
    NodeV1 {
        id: &facts.id,
        name: &facts.name,
        datacenter: &facts.datacenter,
        node_pool: &facts.node_pool,
        class: &facts.class,
        status: &facts.status,
        eligible: facts.eligible,
        draining: facts.draining,
        pruning: facts.action.as_ref().map(|(action, reason)| PruningV1 { action, reason }),
        verdict: facts.action.is_none().then(|| verdict(subject)),
    }
}

fn verdict(subject: &Subject) -> VerdictV1<'_> {
    let checks = subject.checks.iter();
    VerdictV1 {
        outcome: subject.outcome_name(),
        message: subject.message(),
        now: &subject.now,
        seconds: subject.took.as_millis() as f64 / 1000.0,
        groups: subject
            .groups
            .iter()
            .map(|g| GroupV1 { name: &g.name, desired: g.desired, healthy: g.healthy })
            .collect(),
        checks: checks
            .map(|c| CheckV1 {
                name: c.step.name(),
                group: &c.group,
                status: c.state.name(),
                detail: &c.detail,
            })
            .collect(),
        findings: subject.findings.iter().map(finding).collect(),
    }
}

fn finding(finding: &Finding) -> FindingV1<'_> {
    FindingV1 {
        code: finding.code.name(),
        severity: finding.severity.name(),
        message: &finding.message,
        group: &finding.group,
        task: &finding.task,
        allocation: &finding.allocation,
        node: &finding.node,
        allocations: finding.spread.map(|(affected, _)| affected),
        exit_code: finding.exit_code,
        file: finding.at.as_ref().map(|(file, _)| file),
        line: finding.at.as_ref().map(|(_, line)| *line),
        hint: &finding.hint,
        evidence: finding.evidence.iter().map(|e| EvidenceV1 { source: e.source, lines: &e.lines }).collect(),
    }
}
