//! How one job is read and followed.

use std::time::{Duration, Instant};

use super::checks::{CheckPoller, Scope};
use super::consul_checks::ConsulChecks;
use super::feed::Feeds;
use super::unreachable_nodes::UnreachableNodes;
use super::watcher::Source;
use super::{memory, parts};
use crate::consul;
use crate::http::Result;
use crate::nomad::model::{Job, Moment};
use crate::nomad::{Nomad, Query};
use crate::verdict::{Contact, Snapshot};

pub struct JobSource {
    id: String,
    indexes: Indexes,
    checks: CheckPoller,
    consul: ConsulChecks,
    nodes: UnreachableNodes,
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
        Self {
            id: id.to_owned(),
            indexes: Indexes::default(),
            checks: CheckPoller::new(scope),
            consul,
            nodes: UnreachableNodes::new(),
        }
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

fn note_contact(nomad: &Nomad, snapshot: &mut Snapshot) {
    let at = Instant::now();
    snapshot.contact = Some(Contact { at, unbroken_since: nomad.reachable_since().unwrap_or(at) });
}

impl Source for JobSource {
    type Snapshot = Snapshot;
    const READS_A_SECOND: usize = 1;
    const FEEDS: usize = 4;

    fn read(&mut self, nomad: &Nomad, snapshot: &mut Snapshot) -> Result<u64> {
        let Self { id, indexes, checks, consul, nodes } = self;
        let parts = parts::read(nomad, id)?;
        let bytes = parts.bytes();
        (snapshot.evaluations, indexes.evaluations) = (parts.evaluations.value, parts.evaluations.index);
        (snapshot.job, indexes.job) = (parts.job.value, parts.job.index);
        if let Some(deployments) = parts.deployments {
            indexes.deployments = deployments.index;
            memory::update_deployments(&mut snapshot.deployments, deployments.value);
        }
        indexes.allocations = parts.allocations.index;
        memory::update_allocations(&mut snapshot.allocations, parts.allocations.value);
        // An outage of Nomad itself is waited out, so that it is not taken for a fault of the clients.
        if checks.read_all(nomad, snapshot).unread > 0 {
            nomad.job(id)?;
            checks.read_all(nomad, snapshot);
        }
        consul.read_all(snapshot);
        nodes.read(nomad, snapshot, checks.is_soaking);
        note_contact(nomad, snapshot);
        Ok(bytes)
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

    fn may_end_soon(snapshot: &Snapshot) -> bool {
        !has_deployments(snapshot)
    }

    fn probe(&mut self, nomad: &Nomad, snapshot: &mut Snapshot, quiet_for: Duration) -> Result<bool> {
        let has_news =
            self.consul.poll(snapshot) | self.nodes.poll(nomad, snapshot, self.checks.is_soaking, quiet_for);
        let Some(round) = self.checks.poll(nomad, snapshot, quiet_for) else { return Ok(has_news) };
        if self.checks.is_soaking {
            // A blocking query that is silent may be cut off, so only an answer shows that we are watching.
            if round.read == 0 || round.unread > 0 {
                nomad.job(&self.id)?;
            }
            note_contact(nomad, snapshot);
        }
        Ok(has_news || round.read + round.unread > 0)
    }

    fn pause(&mut self) {
        self.consul.pause();
    }

    fn latest_moment(snapshot: &Snapshot) -> Moment {
        snapshot.latest_moment()
    }
}
