//! A stop passes when every allocation has ended on its client. Nomad calls a job dead as soon as it
//! has asked for that.

use std::collections::HashSet;

use super::judgement::{Judgement, Verdict};
use super::snapshot::Snapshot;
use crate::nomad::model::{Allocation, ClientStatus, Job};
use crate::result::{Outcome, Status, Step};
use crate::words;

const MAX_NAMED: usize = 5;

pub struct StoppedJob {
    /// The last version that was read before our stop, or the stop that we found.
    pub job: Job,
    /// The allocations that Nomad had given up on before the job was stopped.
    lost_before: HashSet<String>,
}

impl StoppedJob {
    /// From a snapshot that was taken before our stop.
    pub fn new(job: Job, before: &Snapshot) -> Self {
        let stopped_at = if job.stop { job.job_modify_index } else { u64::MAX };
        let lost = before.allocations.iter().filter(|one| one.client_status == ClientStatus::Lost);
        let lost_before =
            lost.filter(|one| one.modify_index < stopped_at).map(|one| one.id.clone()).collect();
        Self { job, lost_before }
    }

    /// The nodes that may still run a task, though Nomad had lost it before the stop.
    pub fn lost_earlier_on(&self, snapshot: &Snapshot) -> Option<String> {
        nodes(snapshot.allocations.iter().filter(|one| self.lost_before.contains(&one.id)))
    }

    /// The nodes that cannot say whether their tasks have ended.
    pub fn silent_nodes(&self, snapshot: &Snapshot) -> Option<String> {
        let is_silent = |one: &&Allocation| {
            let is_given_up = matches!(one.client_status, ClientStatus::Lost | ClientStatus::Unknown);
            is_given_up && !self.lost_before.contains(&one.id)
        };
        nodes(snapshot.allocations.iter().filter(is_silent))
    }

    pub fn judge(&self, snapshot: &Snapshot) -> Judgement {
        if let Some(now) = snapshot.job.as_ref().filter(|now| !now.stop) {
            let why = format!("someone has started the job again, as v{}", now.version);
            return Judgement::reached(Outcome::Superseded, why);
        }
        // A purge depends on this too: one that overtakes an evaluation can crash a 1.11.2 or 1.11.3 leader.
        let is_evaluated = !snapshot.evaluations.iter().any(|one| one.is_from_stop() && one.is_pending());
        let evaluation = if is_evaluated {
            Status::Passed("the scheduler has evaluated the stop".into())
        } else {
            Status::Pending("the scheduler to evaluate the stop".into())
        };
        let checks = vec![Step::Evaluation.is(evaluation), Step::Shutdown.is(self.shutdown(snapshot))];
        Judgement::of(checks, Vec::new(), Verdict::reached(Outcome::Passed, "stopped"))
    }

    fn shutdown(&self, snapshot: &Snapshot) -> Status {
        let running = still_running(snapshot);
        if !running.is_empty() {
            let names = words::some_of(running.into_iter().map(describe), MAX_NAMED);
            return Status::Pending(format!("{names} to end"));
        }
        if let Some(nodes) = self.silent_nodes(snapshot) {
            return Status::failed(format!("{nodes} cannot be heard from, so the job may still run there"));
        }
        if let Some(nodes) = nodes(snapshot.allocations.iter().filter(|one| one.was_collected())) {
            let why = format!("the job's records were removed before it was seen to end on {nodes}");
            return Status::Failed(Outcome::Unknown, why);
        }
        Status::Passed("every allocation has ended on its client".into())
    }
}

pub fn still_running(snapshot: &Snapshot) -> Vec<&Allocation> {
    snapshot.allocations.iter().filter(|allocation| allocation.still_runs()).collect()
}

/// `web/app on node1`.
fn describe(allocation: &Allocation) -> String {
    let task = allocation.tasks().find(|(_, state)| state.is_running());
    let task = task.map(|(name, _)| format!("/{name}")).unwrap_or_default();
    format!("{}{task} on {}", allocation.group, allocation.node_name)
}

fn nodes<'a>(allocations: impl Iterator<Item = &'a Allocation>) -> Option<String> {
    let mut names: Vec<&str> = allocations.map(|allocation| allocation.node_name.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    (!names.is_empty()).then(|| words::some_of(names, MAX_NAMED))
}
