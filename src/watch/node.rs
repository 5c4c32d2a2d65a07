//! How a node, and the jobs that have work on it, are read and followed.

use std::collections::BTreeMap;
use std::time::Duration;

use super::checks::Scope;
use super::feed::Feeds;
use super::job::JobSource;
use super::memory;
use super::watcher::Source;
use crate::consul;
use crate::http::Result;
use crate::nomad::model::{Moment, Node};
use crate::nomad::{Nomad, Query};
use crate::verdict::drain::{self, JobKey, NodeSnapshot};

pub struct NodeSource {
    id: String,
    index: u64,
    /// A job stays in here after its allocations have left.
    jobs: BTreeMap<JobKey, JobSource>,
    consul: consul::Access,
}

impl NodeSource {
    pub fn new(id: &str, consul: &consul::Access) -> Self {
        Self { id: id.to_owned(), index: 0, jobs: BTreeMap::new(), consul: consul.clone() }
    }

    /// Reads this job too from now on.
    pub fn include(&mut self, job: JobKey) {
        self.jobs
            .entry(job)
            .or_insert_with_key(|(_, id)| JobSource::with_scope(id, &self.consul, Scope::Drain));
    }
}

impl Source for NodeSource {
    type Snapshot = NodeSnapshot;
    const READS_A_SECOND: usize = 3;
    const FEEDS: usize = 3;

    /// What left is read before what replaced it, so that the replacements' health is the latest news.
    fn read(&mut self, nomad: &Nomad, snapshot: &mut NodeSnapshot) -> Result<u64> {
        let reply = nomad.read(&Query::node(&self.id))?;
        snapshot.node = reply.value;
        self.index = reply.index;
        let Some(node) = &snapshot.node else { return Ok(reply.bytes) };
        memory::update_allocations(&mut snapshot.allocations, nomad.node_allocations(&self.id)?);
        for allocation in
            snapshot.allocations.iter().filter(|allocation| drain::is_involved(node, allocation))
        {
            self.include(drain::key(allocation));
        }
        let mut bytes = reply.bytes;
        for (key, source) in &mut self.jobs {
            bytes +=
                source.read(&nomad.in_namespace(&key.0), snapshot.jobs.entry(key.clone()).or_default())?;
        }
        Ok(bytes)
    }

    /// Following each job would take more connections than Nomad allows one address, so changes
    /// anywhere only set off a full read.
    fn subscribe(&self, feeds: &Feeds<NodeSnapshot>, _: &NodeSnapshot) {
        feeds.on_any_change(Query::node(&self.id), self.index);
        feeds.on_any_change(Query::any("allocations"), 0);
        feeds.on_any_change(Query::any("evaluations"), 0);
    }

    fn probe(&mut self, nomad: &Nomad, snapshot: &mut NodeSnapshot, quiet_for: Duration) -> Result<bool> {
        let mut has_read = false;
        for (key, job) in &mut snapshot.jobs {
            if let Some(source) = self.jobs.get_mut(key) {
                has_read |= source.probe(&nomad.in_namespace(&key.0), job, quiet_for)?;
            }
        }
        Ok(has_read)
    }

    fn latest_moment(snapshot: &NodeSnapshot) -> Moment {
        snapshot.jobs.values().map(JobSource::latest_moment).max().unwrap_or_default()
    }
}

/// The node alone, which needs no right to any namespace.
pub struct StatusSource {
    id: String,
    index: u64,
}

impl StatusSource {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), index: 0 }
    }
}

impl Source for StatusSource {
    type Snapshot = Option<Node>;
    const READS_A_SECOND: usize = 1;
    const FEEDS: usize = 1;

    fn read(&mut self, nomad: &Nomad, snapshot: &mut Option<Node>) -> Result<u64> {
        let reply = nomad.read(&Query::node(&self.id))?;
        *snapshot = reply.value;
        self.index = reply.index;
        Ok(reply.bytes)
    }

    fn subscribe(&self, feeds: &Feeds<Option<Node>>, _: &Option<Node>) {
        feeds.part(Query::node(&self.id), self.index, |snapshot, node| *snapshot = node);
    }
}
