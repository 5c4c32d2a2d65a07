//! What the result file of an earlier run says about each of its jobs.

use serde::Deserialize;

/// Fields that the first release did not write are optional.
#[derive(Clone, Debug, Deserialize)]
pub struct EarlierJob {
    pub id: Option<String>,
    pub namespace: Option<String>,
    pub region: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub outcome: String,
    pub changed: bool,
    /// The last that the run judged, which may be an autoscaler's.
    pub version: Option<u64>,
    /// Of the first version that the run judged. Unlike a number, no purge lets it come again.
    pub modify_index: Option<u64>,
    pub deployment_id: Option<String>,
    pub rollback: Option<EarlierRollback>,
    pub check_index: Option<u64>,
    pub fingerprint: Option<Fingerprint>,
    #[serde(default)]
    pub images: Vec<EarlierImage>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct EarlierImage {
    pub image: String,
    pub digest: String,
}

impl EarlierJob {
    /// Also true of a periodic or parameterized job, which the file does not tell apart.
    pub fn is_batch(&self) -> bool {
        self.kind.as_ref().is_some_and(|kind| kind.ends_with("batch"))
    }

    /// The run ended with a write under way, or before it could read what it had made.
    pub fn is_in_doubt(&self) -> bool {
        self.version.is_none() && matches!(self.outcome.as_str(), "unknown" | "interrupted" | "timed_out")
    }

    /// Its canaries were held, or nobody waited to see.
    pub fn was_left_waiting(&self) -> bool {
        matches!(self.outcome.as_str(), "awaiting_promotion" | "detached") && self.rollback.is_none()
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct EarlierRollback {
    pub to_version: u64,
    pub as_version: Option<u64>,
}

/// SHA-256 digests, which show whether two jobs are the same and none of their values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Fingerprint {
    /// Of the job that would be sent.
    pub planned: String,
    /// Of the job in Nomad, if there was one.
    pub base: Option<String>,
}

#[derive(Clone, Debug)]
pub struct PlannedJob {
    pub check_index: u64,
    pub fingerprint: Option<Fingerprint>,
}
