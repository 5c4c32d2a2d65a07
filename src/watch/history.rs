//! Reading a job's past, to decide where it may go from here.

use super::job::JobSource;
use super::watcher::Watch;
use crate::cluster::Cluster;
use crate::result::Failure;
use crate::verdict::version_health::History;

/// An autoscaler can get in between the two reads.
const MAX_ATTEMPTS: usize = 3;

pub fn read(cluster: &Cluster, id: &str) -> Result<History, Failure> {
    let mut attempts = 0;
    loop {
        attempts += 1;
        let mut source = JobSource::new(id, &cluster.consul);
        // A sample of the checks is enough to tell a version that is failing them.
        source.count_marks_after(0);
        let snapshot = Watch::start(&cluster.nomad, source)?.into_snapshot();
        let versions = cluster.nomad.versions(id)?;
        let latest = versions.first().map(|version| version.job.job_modify_index);
        if latest == snapshot.job.as_ref().map(|job| job.job_modify_index) || attempts == MAX_ATTEMPTS {
            return Ok(History { snapshot, versions, failed: Vec::new() });
        }
    }
}
