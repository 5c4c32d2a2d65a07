//! The result file, schema 1. These types are public interface, and only ever gain fields.

use std::io;

use serde::Serialize;

use crate::result::{Finding, GroupCount, JobResult, NodeFacts, Outcome, RunResult, Summary};
use crate::text::Line;

#[derive(Serialize)]
struct ResultV1<'a> {
    schema: u32,
    command: &'a str,
    outcome: &'a str,
    exit_code: u8,
    message: String,
    changed: bool,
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
    region: &'a Option<Line>,
    version: Option<u64>,
    previous_version: Option<u64>,
    changed: bool,
    changes: &'a [Line],
    basis: Option<&'static str>,
    deployment_id: &'a Option<Line>,
    check_index: Option<u64>,
    fingerprint: Option<FingerprintV1<'a>>,
    modify_index: Option<u64>,
    task_exit_code: Option<i64>,
    tasks: Vec<TaskV1<'a>>,
    images: Vec<ImageV1<'a>>,
    rollback: Option<RollbackV1>,
    #[serde(flatten)]
    verdict: VerdictV1<'a>,
}

#[derive(Serialize)]
struct FingerprintV1<'a> {
    planned: &'a str,
    base: Option<&'a str>,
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
    groups: Vec<GroupV1>,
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
struct ImageV1<'a> {
    group: &'a Line,
    task: &'a Line,
    image: &'a Line,
    digest: &'a Line,
}

#[derive(Serialize)]
struct RollbackV1 {
    by: &'static str,
    to_version: u64,
    as_version: Option<u64>,
    outcome: &'static str,
    groups: Vec<GroupV1>,
}

#[derive(Serialize)]
struct GroupV1 {
    name: Line,
    desired: usize,
    healthy: usize,
}

#[derive(Serialize)]
struct CheckV1<'a> {
    name: &'a str,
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

pub fn render(result: &RunResult) -> io::Result<Vec<u8>> {
    let judged =
        result.nodes.iter().map(|one| NodeV1 { verdict: Some(verdict(&one.summary)), ..node(&one.node) });
    let pruned = result.pruned.iter().map(|one| NodeV1 {
        pruning: Some(PruningV1 { action: one.action.into(), reason: &one.reason }),
        ..node(&one.node)
    });
    let file = ResultV1 {
        schema: 1,
        command: &result.command,
        outcome: result.outcome().name(),
        exit_code: result.outcome().exit_code(),
        message: result.message(),
        changed: result.has_changed(),
        jobs: result.jobs.iter().map(job).collect(),
        nodes: judged.chain(pruned).collect(),
        findings: result.general.iter().flat_map(|summary| &summary.findings).map(finding).collect(),
    };
    let mut json = serde_json::to_vec_pretty(&file)?;
    json.push(b'\n');
    Ok(json)
}

fn job(JobResult { job, summary }: &JobResult) -> JobV1<'_> {
    JobV1 {
        id: &job.id,
        namespace: &job.namespace,
        r#type: &job.kind,
        jobspec: &job.jobspec,
        version: job.version,
        region: &job.region,
        previous_version: job.previous_version,
        changed: job.changed,
        changes: &job.changes,
        basis: job.basis.map(Into::into),
        deployment_id: &job.deployment_id,
        check_index: job.check_index,
        fingerprint: job
            .fingerprint
            .as_ref()
            .map(|one| FingerprintV1 { planned: &one.planned, base: one.base.as_deref() }),
        modify_index: job.modify_index,
        task_exit_code: job.task_exits.first().map(|exit| exit.code),
        tasks: job
            .task_exits
            .iter()
            .map(|exit| TaskV1 { group: &exit.group, task: &exit.task, exit_code: exit.code })
            .collect(),
        images: job
            .images
            .iter()
            .map(|one| ImageV1 { group: &one.group, task: &one.task, image: &one.image, digest: &one.digest })
            .collect(),
        rollback: job.rollback.as_ref().map(|rollback| RollbackV1 {
            by: rollback.by.into(),
            to_version: rollback.to_version,
            as_version: rollback.as_version,
            outcome: rollback.outcome.unwrap_or(Outcome::Unknown).name(),
            groups: groups(summary.reverted_groups().unwrap_or_default()),
        }),
        verdict: verdict(summary),
    }
}

fn node(node: &NodeFacts) -> NodeV1<'_> {
    NodeV1 {
        id: &node.id,
        name: &node.name,
        datacenter: &node.datacenter,
        node_pool: &node.node_pool,
        class: &node.class,
        status: &node.status,
        eligible: node.eligible,
        draining: node.draining,
        pruning: None,
        verdict: None,
    }
}

fn groups(counts: &[GroupCount]) -> Vec<GroupV1> {
    let group = |count: &GroupCount| GroupV1 {
        name: Line::from(&count.group),
        desired: count.desired,
        healthy: count.healthy,
    };
    counts.iter().map(group).collect()
}

fn verdict(summary: &Summary) -> VerdictV1<'_> {
    let checks = summary.checks().iter().map(|check| CheckV1 {
        name: check.step.name(),
        group: &check.group,
        status: check.state.into(),
        detail: &check.detail,
    });
    VerdictV1 {
        outcome: summary.outcome_name(),
        message: summary.message(),
        now: &summary.now,
        seconds: summary.took.as_millis() as f64 / 1000.0,
        groups: groups(&summary.groups),
        checks: checks.collect(),
        findings: summary.findings.iter().map(finding).collect(),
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
