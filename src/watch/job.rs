//! How one job is read and followed.

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::checks::{CheckPoller, Scope};
use super::consul_checks::ConsulChecks;
use super::feed::Feeds;
use super::memory;
use super::watcher::Source;
use crate::consul;
use crate::http::{Error, ErrorKind, Result};
use crate::nomad::model::{Job, List, Moment};
use crate::nomad::{Nomad, Query};
use crate::verdict::{Contact, Snapshot};

pub struct JobSource {
    id: String,
    indexes: Indexes,
    checks: CheckPoller,
    consul: ConsulChecks,
}

#[derive(Default)]
struct Indexes {
    evaluations: u64,
    job: u64,
    deployments: u64,
    allocations: u64,
}

impl JobSource {
    pub fn new(id: &str, consul: &consul::Access) -> Self {
        Self::with_scope(id, consul, Scope::CurrentVersion)
    }

    pub(super) fn with_scope(id: &str, consul: &consul::Access, scope: Scope) -> Self {
        let consul = ConsulChecks::new(consul.clone(), scope);
        Self { id: id.to_owned(), indexes: Indexes::default(), checks: CheckPoller::new(scope), consul }
    }

    /// While soaking, green checks are read again and again.
    pub fn set_soaking(&mut self, soaking: bool) {
        self.checks.is_soaking = soaking;
        self.consul.is_soaking = soaking;
    }

    /// Of the allocations that Nomad marks healthy after this index, only a sample has its checks read.
    pub fn count_marks_after(&mut self, index: u64) {
        self.checks.marks_count_after = index;
    }
}

fn has_deployments(snapshot: &Snapshot) -> bool {
    snapshot.job.as_ref().map(Job::kind).is_some_and(|kind| kind.is_long_lived())
}

/// Reads a list, and keeps its index and size.
fn list<T: DeserializeOwned>(
    nomad: &Nomad,
    query: Query<List<T>>,
    index: &mut u64,
    bytes: &mut u64,
) -> Result<Vec<T>> {
    let reply = nomad.read(&query)?;
    *index = reply.index;
    *bytes += reply.bytes;
    let list = reply
        .value
        .ok_or_else(|| Error::new(ErrorKind::Unusable, "Nomad has no list where it always has one"));
    Ok(list?.0)
}

fn note_contact(nomad: &Nomad, snapshot: &mut Snapshot) {
    let at = Instant::now();
    snapshot.contact = Some(Contact { at, unbroken_since: nomad.reachable_since().unwrap_or(at) });
}

impl Source for JobSource {
    type Snapshot = Snapshot;
    const READS_A_SECOND: usize = 1;
    const FEEDS: usize = 4;

    /// Causes are read before their effects. So if the evaluation is complete, its deployment is in
    /// the list; if the job is dead or the deployment over, the allocations are final.
    fn read(&mut self, nomad: &Nomad, snapshot: &mut Snapshot) -> Result<u64> {
        let Self { id, indexes, checks, consul } = self;
        let mut bytes = 0;
        snapshot.evaluations = list(nomad, Query::evaluations(id), &mut indexes.evaluations, &mut bytes)?;
        let job = nomad.read(&Query::job(id))?;
        snapshot.job = job.value;
        indexes.job = job.index;
        if has_deployments(snapshot) {
            let deployments = list(nomad, Query::deployments(id), &mut indexes.deployments, &mut bytes)?;
            memory::update_deployments(&mut snapshot.deployments, deployments);
        }
        let allocations = list(nomad, Query::allocations(id), &mut indexes.allocations, &mut bytes)?;
        memory::update_allocations(&mut snapshot.allocations, allocations);
        // An outage of Nomad itself is waited out, so that it is not taken for a fault of the clients.
        if checks.read_all(nomad, snapshot).unread > 0 {
            nomad.job(id)?;
            checks.read_all(nomad, snapshot);
        }
        consul.read_all(snapshot);
        note_contact(nomad, snapshot);
        Ok(bytes + job.bytes)
    }

    fn subscribe(&self, feeds: &Feeds<Snapshot>, snapshot: &Snapshot) {
        let Self { id, indexes, .. } = self;
        feeds.part(Query::job(id), indexes.job, |whole, job| whole.job = job);
        feeds.part(Query::evaluations(id), indexes.evaluations, |whole, all| {
            whole.evaluations = all.unwrap_or_default().0;
        });
        feeds.part(Query::allocations(id), indexes.allocations, |whole, all| {
            memory::update_allocations(&mut whole.allocations, all.unwrap_or_default().0);
        });
        if has_deployments(snapshot) {
            feeds.part(Query::deployments(id), indexes.deployments, |whole, all| {
                memory::update_deployments(&mut whole.deployments, all.unwrap_or_default().0);
            });
        }
    }

    fn probe(&mut self, nomad: &Nomad, snapshot: &mut Snapshot, quiet_for: Duration) -> Result<bool> {
        let has_consul_news = self.consul.poll(snapshot);
        let Some(round) = self.checks.poll(nomad, snapshot, quiet_for) else { return Ok(has_consul_news) };
        if self.checks.is_soaking {
            // A blocking query that is silent may be cut off, so only an answer shows that we are watching.
            if round.read == 0 || round.unread > 0 {
                nomad.job(&self.id)?;
            }
            note_contact(nomad, snapshot);
        }
        Ok(has_consul_news || round.read + round.unread > 0)
    }

    fn pause(&mut self) {
        self.consul.pause();
    }

    fn latest_moment(snapshot: &Snapshot) -> Moment {
        snapshot.latest_moment()
    }
}
