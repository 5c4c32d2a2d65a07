//! How one job is read and followed.

use std::time::Duration;

use serde::de::DeserializeOwned;

use super::checks::{CheckPoller, Scope};
use super::feed::Feeds;
use super::watcher::Source;
use crate::http::{Error, ErrorKind, Result};
use crate::nomad::model::{Job, Moment};
use crate::nomad::{Nomad, Query};
use crate::verdict::Snapshot;

pub struct JobSource {
    id: String,
    indexes: Indexes,
    checks: CheckPoller,
}

#[derive(Default)]
struct Indexes {
    evaluations: u64,
    job: u64,
    deployments: u64,
    allocations: u64,
}

impl JobSource {
    pub fn new(id: &str) -> Self {
        Self::with_scope(id, Scope::CurrentVersion)
    }

    pub(super) fn with_scope(id: &str, scope: Scope) -> Self {
        Self { id: id.to_owned(), indexes: Indexes::default(), checks: CheckPoller::new(scope) }
    }

    /// While soaking, green checks are read again and again.
    pub fn set_soaking(&mut self, soaking: bool) {
        self.checks.is_soaking = soaking;
    }
}

fn has_deployments(snapshot: &Snapshot) -> bool {
    snapshot.job.as_ref().map(Job::kind).is_some_and(|kind| kind.is_long_lived())
}

/// Reads a list into `slot`, and returns the bytes that it took.
fn list<T: DeserializeOwned>(
    nomad: &Nomad,
    query: Query<Vec<T>>,
    slot: &mut Vec<T>,
    index: &mut u64,
) -> Result<u64> {
    let reply = nomad.read(&query)?;
    *slot = reply
        .value
        .ok_or_else(|| Error::new(ErrorKind::Unusable, "Nomad has no list where it always has one"))?;
    *index = reply.index;
    Ok(reply.bytes)
}

impl Source for JobSource {
    type Snapshot = Snapshot;
    const READS_A_SECOND: usize = 1;

    /// Causes are read before their effects. So if the evaluation is complete, its deployment is in
    /// the list; if the job is dead or the deployment over, the allocations are final.
    fn read(&mut self, nomad: &Nomad, snapshot: &mut Snapshot) -> Result<u64> {
        let Self { id, indexes, checks } = self;
        let mut bytes =
            list(nomad, Query::evaluations(id), &mut snapshot.evaluations, &mut indexes.evaluations)?;
        let job = nomad.read(&Query::job(id))?;
        (snapshot.job, indexes.job) = (job.value, job.index);
        if has_deployments(snapshot) {
            bytes +=
                list(nomad, Query::deployments(id), &mut snapshot.deployments, &mut indexes.deployments)?;
        }
        // The list can be tens of megabytes, so the old one goes first.
        snapshot.allocations = Vec::new();
        bytes += list(nomad, Query::allocations(id), &mut snapshot.allocations, &mut indexes.allocations)?;
        // An outage is waited out, so that it cannot hide a failing check. Clients that stay out of
        // reach while the servers answer are no reason to give up.
        if checks.read_all(nomad, snapshot) {
            nomad.job(id)?;
            checks.read_all(nomad, snapshot);
        }
        Ok(bytes + job.bytes)
    }

    fn subscribe(&self, feeds: &Feeds<Snapshot>, snapshot: &Snapshot) {
        let Self { id, indexes, .. } = self;
        feeds.part(Query::job(id), indexes.job, |whole, job| whole.job = job);
        feeds.part(Query::evaluations(id), indexes.evaluations, |whole, all| {
            whole.evaluations = all.unwrap_or_default()
        });
        feeds.part(Query::allocations(id), indexes.allocations, |whole, all| {
            whole.allocations = all.unwrap_or_default()
        });
        if has_deployments(snapshot) {
            feeds.part(Query::deployments(id), indexes.deployments, |whole, all| {
                whole.deployments = all.unwrap_or_default();
            });
        }
    }

    fn probe(&mut self, nomad: &Nomad, snapshot: &mut Snapshot, quiet_for: Duration) -> bool {
        self.checks.poll(nomad, snapshot, quiet_for)
    }

    fn latest_moment(snapshot: &Snapshot) -> Moment {
        snapshot.latest_moment()
    }
}
