//! What the facts about one subject add up to. The reporter keeps a record of each, so that a signal finds
//! every report ready to be written.

use std::time::Instant;

use super::check::{GroupCount, Status, Step};
use super::fact::{Fact, NextStep, VersionOrigin, WriteKind};
use super::probe::ProbeFacts;
use super::subject::{Basis, JobFacts, NodeFacts, Rollback, Subject};
use super::summary::Summary;
use crate::text::Line;

#[derive(Clone, Debug)]
pub struct Record {
    pub subject: Subject,
    pub summary: Summary,
    /// How many writes were sent, and not refused.
    writes: usize,
}

impl Record {
    fn new(subject: Subject, name: impl Into<Line>) -> Self {
        Self { subject, summary: Summary::named(name), writes: 0 }
    }

    pub fn of_jobspec(name: &str) -> Self {
        Self::new(
            Subject::Job(Box::new(JobFacts { jobspec: Some(name.into()), ..JobFacts::default() })),
            name,
        )
    }

    pub fn of_job(id: &str, namespace: &str) -> Self {
        let job = JobFacts { id: Some(id.into()), namespace: Some(namespace.into()), ..JobFacts::default() };
        Self::new(Subject::Job(Box::new(job)), id)
    }

    pub fn of_node(node: NodeFacts) -> Self {
        let mut record = Self::new(Subject::Node(NodeFacts::default()), node.name.clone());
        record.apply(Fact::NodeSeen(node));
        record
    }

    pub fn of_probe(url: &str) -> Self {
        Self::new(
            Subject::Probe(ProbeFacts { url: url.into(), ..ProbeFacts::default() }),
            format!("probe {url}"),
        )
    }

    pub fn of_run(command: &str) -> Self {
        Self::new(Subject::Run(Vec::new()), command)
    }

    pub fn apply(&mut self, fact: Fact) {
        match &mut self.subject {
            Subject::Job(job) => apply_to_job(job, &fact),
            Subject::Node(node) => match &fact {
                Fact::NodeSeen(seen) => {
                    let differs = (seen.eligible, seen.draining) != (node.eligible, node.draining);
                    *node =
                        NodeFacts { changed: node.changed || (differs && self.writes > 0), ..seen.clone() };
                }
                Fact::DrainStarted { .. } => node.changed = true,
                _ => {}
            },
            Subject::Probe(probe) => {
                if let Fact::Probed(facts, _) = &fact {
                    probe.clone_from(facts);
                }
            }
            Subject::Run(nodes) => match &fact {
                Fact::NodesListed(listed) => *nodes = listed.clone(),
                Fact::NodePruned(position, pruned) if *position < nodes.len() => {
                    nodes[*position] = pruned.clone();
                }
                _ => {}
            },
        }
        match fact {
            Fact::WriteSent(_) => self.writes += 1,
            Fact::WriteRefused => self.writes = self.writes.saturating_sub(1),
            _ => {}
        }
        apply_to_summary(&mut self.summary, fact);
        if let Subject::Job(job) = &mut self.subject
            && self.summary.outcome().is_some_and(|outcome| !outcome.is_pass())
        {
            job.basis = None;
        }
    }
}

fn apply_to_summary(summary: &mut Summary, fact: Fact) {
    match fact {
        Fact::Started => summary.started = Some(Instant::now()),
        Fact::Queued => summary.started = None,
        Fact::Checked(check) => {
            summary.set_check(&check);
            if let (Status::Pending(what), None) = (check.status, summary.outcome()) {
                summary.reason = what.into();
            }
        }
        Fact::Judged { checks, groups, waiting_for } => {
            for check in &checks {
                summary.set_check(check);
            }
            if !groups.is_empty() {
                summary.groups = groups;
            }
            if let Some(what) = waiting_for {
                summary.reason = what.into();
            }
        }
        Fact::CanariesCounted { healthy, desired } => {
            summary.canaries =
                (desired > 0).then(|| GroupCount { group: "canaries".into(), desired, healthy });
        }
        Fact::Observed(now) => summary.now = Some(now.into()),
        Fact::Found(finding) | Fact::Noted(finding) => summary.findings.push(*finding),
        Fact::Suspected(finding) => {
            summary.provisional.push((*finding).clone());
            summary.findings.push(*finding);
        }
        Fact::Diagnosed(findings) => {
            summary.findings.retain(|finding| !summary.provisional.contains(finding));
            summary.findings.extend(findings.iter().cloned());
            summary.findings.sort_by_key(|finding| (finding.severity, finding.code));
            summary.provisional = findings;
        }
        Fact::Resumable(step) => summary.next = step.map(|step| step.to_string().into()),
        Fact::Ended(ending) => summary.end(ending),
        Fact::Parsed { id, .. } => {
            summary.name = Line::from(&id);
            summary.title = Line::from(&id);
        }
        Fact::Planned { diff, .. } => {
            summary.title = format!("plan of {}", summary.name).into();
            summary.details = diff;
        }
        Fact::WriteSent(write) => {
            summary.before_write = summary.now.replace(in_doubt(write).into());
        }
        Fact::WriteRefused => {
            summary.now = summary.before_write.take();
        }
        Fact::Judging(job, _) => {
            summary.title = format!("{} v{}", job.id, job.version).into();
            summary.next = Some(NextStep::Wait(job).to_string().into());
        }
        Fact::VerifyPrinted(group, output) => summary.set_output(Step::Verify, group.map(Line::from), output),
        Fact::RollbackStarted { to_version, .. } => {
            summary.set_check(&Step::Rollback.is(Status::Pending(format!("the rollback to v{to_version}"))));
        }
        // The checks and findings stay those of the version that was taken back.
        Fact::InRollback(fact) => match *fact {
            Fact::Reverted { .. } => start_counting_rollback(summary),
            Fact::Judging(job, _) => {
                start_counting_rollback(summary);
                apply_to_summary(summary, Fact::Resumable(Some(NextStep::Wait(job))));
            }
            Fact::Judged { groups, .. } if !groups.is_empty() => summary.reverted_groups = Some(groups),
            Fact::CanariesCounted { .. } => apply_to_summary(summary, *fact),
            Fact::Observed(_) | Fact::Resumable(_) | Fact::WriteSent(_) | Fact::WriteRefused => {
                apply_to_summary(summary, *fact);
            }
            _ => {}
        },
        Fact::NodeSeen(node) => summary.now = Some(format!("the node is {}", node.state()).into()),
        Fact::Forecast(lines) | Fact::Probed(_, lines) => summary.details = lines,
        _ => {}
    }
}

fn start_counting_rollback(summary: &mut Summary) {
    summary.canaries = None;
    summary.reverted_groups = Some(Vec::new());
}

fn in_doubt(write: WriteKind) -> &'static str {
    match write {
        WriteKind::Register => "the job may have been registered, and then its rollout goes on in Nomad",
        WriteKind::Dispatch => "the job may have been started, and then it goes on in Nomad",
        WriteKind::Promote => "the canaries may have been promoted, and then the rollout goes on in Nomad",
        WriteKind::FailDeployment => {
            "the deployment may have been failed; if not, its rollout goes on in Nomad"
        }
        WriteKind::Evaluate => {
            "Nomad may have been asked to evaluate the job, and then it places what is missing"
        }
        WriteKind::Revert => "the job may have been reverted, and then that rollout goes on in Nomad",
        WriteKind::Stop => "the job may have been stopped",
        WriteKind::Purge => "the job is stopped, and may have been purged",
        WriteKind::Drain => "the drain may have been started, and then it goes on in Nomad",
        WriteKind::Eligibility => "the node's eligibility may have been changed: see `nomad node status`",
        WriteKind::PurgeNode => "a node that is not listed as removed may have been purged",
    }
}

fn apply_to_job(job: &mut JobFacts, fact: &Fact) {
    match fact {
        Fact::Parsed { id, namespace, kind } => {
            job.id = Some(id.into());
            job.namespace = Some(namespace.into());
            job.kind = Some(kind.into());
        }
        Fact::Planned { changed, check_index, fingerprint, current_version, .. } => {
            job.fingerprint = Some(fingerprint.clone());
            job.changed = *changed;
            job.check_index = Some(*check_index);
            job.version = *current_version;
        }
        Fact::Dispatched { child, is_new } => {
            job.id = Some(child.into());
            job.changed = *is_new;
        }
        Fact::Needs(ids) => job.needs = Some(ids.clone()),
        Fact::WouldDo(actions) => job.would_do = actions.clone(),
        Fact::Registering(sent) => job.sent = Some(sent.clone()),
        Fact::WriteRefused => job.sent = None,
        Fact::Judging(judged, arrival) => {
            job.id = Some(judged.id.clone());
            job.namespace = Some(judged.namespace.clone());
            job.kind = Some(Line::from(&judged.kind));
            job.version = Some(judged.version);
            job.modify_index.get_or_insert(judged.modify_index);
            job.sent = None;
            job.changed |= matches!(
                arrival,
                VersionOrigin::Registered
                    | VersionOrigin::Resumed
                    | VersionOrigin::OwnCopy
                    | VersionOrigin::Reverted
                    | VersionOrigin::Restarted
                    | VersionOrigin::Stopped
            );
            job.was_unchanged |= matches!(arrival, VersionOrigin::Unchanged | VersionOrigin::StoppedEarlier);
        }
        Fact::ImagePinned(image) => job.images.push(image.clone()),
        Fact::InRegion(region) => job.region = region.clone(),
        Fact::Replaced { previous_version, changes } => {
            job.previous_version = Some(*previous_version);
            job.changes = changes.clone();
        }
        Fact::OldVersionSeen(old) => job.old_version = Some(old.clone()),
        Fact::Purged | Fact::ChildStopped(_) => job.changed = true,
        Fact::Removed => job.removed = true,
        Fact::AutoRevertOff => job.auto_revert_is_off = true,
        Fact::RanEarlier => (job.was_unchanged, job.basis) = (true, Some(Basis::Completed)),
        Fact::StatusRead(status) => {
            job.version = status.version;
            job.status = Some(status.clone());
        }
        Fact::Withdrawn => job.withdrawn = true,
        Fact::Promoted => job.was_promoted = true,
        Fact::RollbackDue { to_version } => job.rollback_due = Some(*to_version),
        Fact::DeploymentSeen(id) => job.deployment_id = Some(id.into()),
        Fact::TasksExited(exits) => {
            job.task_exit_code = exits.first().map(|exit| exit.code);
            job.task_exits = exits.clone();
        }
        Fact::RollbackStarted { by, to_version } => {
            let summary = Summary::default();
            job.rollback = Some(Box::new(Rollback {
                by: *by,
                to_version: *to_version,
                as_version: None,
                basis: None,
                summary,
            }));
            job.rollback_due = None;
        }
        Fact::RestsOn(basis) => job.basis = Some(*basis),
        Fact::RollbackDeclined => job.rollback = None,
        Fact::InRollback(fact) => {
            job.rollback.iter_mut().for_each(|rollback| apply_to_rollback(rollback, fact))
        }
        _ => {}
    }
}

fn apply_to_rollback(rollback: &mut Rollback, fact: &Fact) {
    match fact {
        Fact::Reverted { as_version } => rollback.as_version = Some(*as_version),
        Fact::Judging(judged, _) => rollback.as_version = Some(judged.version),
        Fact::RestsOn(basis) => rollback.basis = Some(*basis),
        _ => {}
    }
    apply_to_summary(&mut rollback.summary, fact.clone());
}
