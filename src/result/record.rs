//! What the facts about one subject add up to. The engine keeps a record to make its result, and the
//! reporter keeps one from the same facts, so that a signal finds every report ready to be written.

use std::time::Instant;

use super::check::{GroupCount, Status, Step};
use super::code::Code;
use super::fact::{Fact, NextStep, VersionOrigin, Write};
use super::finding::Finding;
use super::subject::{JobFacts, NodeFacts, Rollback, Subject};
use super::summary::Summary;
use crate::text::Line;

#[derive(Clone, Debug)]
pub struct Record {
    pub subject: Subject,
    pub summary: Summary,
    /// The findings that the next `Fact::Diagnosed` replaces.
    provisional: Vec<Finding>,
    /// What `now` goes back to if the write under way is refused.
    before_write: Option<Line>,
    /// How many writes were sent, and not refused.
    writes: usize,
}

impl Record {
    fn new(subject: Subject, name: impl Into<Line>) -> Self {
        Self {
            subject,
            summary: Summary::named(name),
            provisional: Vec::new(),
            before_write: None,
            writes: 0,
        }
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
            Subject::Run(nodes) => match &fact {
                Fact::NodesListed(listed) => *nodes = listed.clone(),
                Fact::NodePruned(position, pruned) if *position < nodes.len() => {
                    nodes[*position] = pruned.clone();
                }
                _ => {}
            },
        }
        self.apply_to_summary(fact);
        if let Subject::Job(job) = &mut self.subject
            && self.summary.outcome().is_some_and(|outcome| !outcome.is_pass())
        {
            job.basis = None;
        }
    }

    fn apply_to_summary(&mut self, fact: Fact) {
        let summary = &mut self.summary;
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
                self.provisional.push((*finding).clone());
                summary.findings.push(*finding);
            }
            Fact::Diagnosed(findings) => {
                summary.findings.retain(|finding| !self.provisional.contains(finding));
                summary.findings.extend(findings.iter().cloned());
                summary.findings.sort_by_key(|finding| (finding.severity, finding.code));
                self.provisional = findings;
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
                self.writes += 1;
                self.before_write = summary.now.replace(in_doubt(write).into());
            }
            Fact::WriteRefused => {
                self.writes = self.writes.saturating_sub(1);
                summary.now = self.before_write.take();
            }
            Fact::Judging(job, _) => {
                summary.title = format!("{} v{}", job.id, job.version).into();
                summary.next = Some(NextStep::Wait(job).to_string().into());
            }
            Fact::VerifyPrinted(output) => summary.set_output(Step::Verify, output),
            Fact::RollbackStarted { to_version, .. } => {
                summary
                    .set_check(&Step::Rollback.is(Status::Pending(format!("the rollback to v{to_version}"))));
            }
            // The checks and findings stay those of the version that was taken back.
            Fact::InRollback(fact) => match *fact {
                Fact::Reverted { .. } => self.start_counting_rollback(),
                Fact::Judging(job, _) => {
                    self.start_counting_rollback();
                    self.apply_to_summary(Fact::Resumable(Some(NextStep::Wait(job))));
                }
                Fact::Judged { groups, .. } if !groups.is_empty() => summary.reverted_groups = Some(groups),
                Fact::CanariesCounted { .. } => self.apply_to_summary(*fact),
                Fact::Found(finding) if finding.code == Code::MutableImage => summary.findings.push(*finding),
                Fact::Observed(_) | Fact::Resumable(_) | Fact::WriteSent(_) | Fact::WriteRefused => {
                    self.apply_to_summary(*fact);
                }
                _ => {}
            },
            Fact::NodeSeen(node) => summary.now = Some(format!("the node is {}", node.state()).into()),
            Fact::Forecast(lines) => summary.details = lines,
            _ => {}
        }
    }

    fn start_counting_rollback(&mut self) {
        self.summary.canaries = None;
        self.summary.reverted_groups = Some(Vec::new());
    }
}

fn in_doubt(write: Write) -> &'static str {
    match write {
        Write::Register => "the job may have been registered, and then its rollout goes on in Nomad",
        Write::Dispatch => "the job may have been started, and then it goes on in Nomad",
        Write::Promote => "the canaries may have been promoted, and then the rollout goes on in Nomad",
        Write::Evaluate => "Nomad may have been asked for the next batch, and then it replaces that one",
        Write::Revert => "the job may have been reverted, and then that rollout goes on in Nomad",
        Write::Stop => "the job may have been stopped",
        Write::Purge => "the job is stopped, and may have been purged",
        Write::Drain => "the drain may have been started, and then it goes on in Nomad",
        Write::Eligibility => "the node's eligibility may have been changed: see `nomad node status`",
        Write::PurgeNode => "one more node than is listed as removed may have been purged",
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
        Fact::Judging(pinned, arrival) => {
            job.id = Some(Line::from(&pinned.id));
            job.namespace = Some(Line::from(&pinned.namespace));
            job.kind = Some(Line::from(&pinned.kind));
            job.version = Some(pinned.version);
            job.modify_index.get_or_insert(pinned.modify_index);
            job.changed |= matches!(
                arrival,
                VersionOrigin::Registered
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
        Fact::Promoted => job.was_promoted = true,
        Fact::RollbackDue { to_version } => job.rollback_due = Some(*to_version),
        Fact::DeploymentSeen(id) => job.deployment_id = Some(id.into()),
        Fact::TasksExited(exits) => job.task_exits = exits.clone(),
        Fact::RollbackStarted { by, to_version } => {
            job.rollback = Some(Rollback {
                by: *by,
                to_version: *to_version,
                as_version: None,
                outcome: None,
                basis: None,
            });
            job.rollback_due = None;
        }
        Fact::RestsOn(basis) => job.basis = Some(*basis),
        Fact::RollbackDeclined => job.rollback = None,
        _ => {}
    }
    let Some(rollback) = &mut job.rollback else { return };
    match fact {
        Fact::InRollback(fact) => match &**fact {
            Fact::Reverted { as_version } => rollback.as_version = Some(*as_version),
            Fact::Judging(pinned, _) => rollback.as_version = Some(pinned.version),
            Fact::RestsOn(basis) => rollback.basis = Some(*basis),
            _ => {}
        },
        Fact::RollbackEnded(outcome) => rollback.outcome = Some(*outcome),
        // The run was cut short in the middle of the rollback.
        Fact::Ended(ending) => _ = rollback.outcome.get_or_insert(ending.outcome),
        _ => {}
    }
}
