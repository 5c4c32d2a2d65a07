//! What the planning of one job has at hand.

use std::sync::OnceLock;

use super::request::{Project, RunOptions};
use crate::cluster::Cluster;
use crate::nomad::Version;
use crate::record::JobRecord;
use crate::result::{Failure, Recorder};
use crate::verdict::version_health::History;
use crate::watch::{history, judged};

pub struct Context<'a> {
    pub id: &'a str,
    pub options: &'a RunOptions,
    pub project: Option<&'a Project>,
    /// In the job's namespace and region.
    pub cluster: Cluster,
    pub recorder: &'a Recorder,
    record: OnceLock<Option<JobRecord>>,
}

impl<'a> Context<'a> {
    pub fn new(
        id: &'a str,
        options: &'a RunOptions,
        project: Option<&'a Project>,
        cluster: Cluster,
        recorder: &'a Recorder,
    ) -> Self {
        Self { id, options, project, cluster, recorder, record: OnceLock::new() }
    }

    /// It is read once. `None` if it cannot be used.
    pub fn record(&self) -> Option<&JobRecord> {
        self.record
            .get_or_init(|| self.cluster.records.read(self.id, &self.cluster.nomad, self.recorder))
            .as_ref()
    }

    pub fn history(&self) -> Result<History, Failure> {
        let mut history = history::read(&self.cluster, self.id)?;
        let versions = &history.versions;
        let has_failed = |version: &&Version| {
            self.record().is_some_and(|record| {
                record.failure_of(version, versions).is_some() || record.was_rolled_back(version)
            })
        };
        history.failed = versions.iter().filter(has_failed).map(|version| version.job.version).collect();
        Ok(history)
    }

    pub fn current<'b>(&self, history: &'b History) -> Result<&'b Version, Failure> {
        history.versions.first().ok_or_else(|| judged::no_such_job(&self.cluster.nomad, self.id))
    }
}
