//! What `status` says of a job.

use serde::Serialize;

use super::origin::Origin;
use crate::text::Line;

#[derive(Clone, Debug, Default, Serialize)]
pub struct JobStatus {
    /// `None` once Nomad has collected the job.
    pub version: Option<u64>,
    pub health: Line,
    pub images: Vec<Line>,
    /// The commit whose job runs. After a rollback or a restart that is an earlier release's.
    pub commit: Option<Line>,
    /// The one that made the current version; `None` if it was made in another way.
    pub release: Option<PastRelease>,
    /// What is held, open or failed.
    pub notes: Vec<Line>,
    /// With `--history`, newest first.
    pub history: Option<Vec<PastRelease>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PastRelease {
    #[serde(flatten)]
    pub origin: Origin,
    pub command: &'static str,
    pub state: &'static str,
    /// It stays set when the version is rolled back.
    pub has_failed: bool,
    pub version: Option<u64>,
    pub replaced: Option<u64>,
    pub when: Line,
    /// Nomad still keeps its version.
    pub can_go_back: bool,
}
