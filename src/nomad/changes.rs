//! What a job version changed from the one before it.

use serde::Deserialize;

use super::client::Nomad;
use super::jobs::{READ, job_path};
use super::model::Diff;
use super::request::Request;
use crate::http::Result;

/// Newest first. Each diff is between the version at its position and the next in the list.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct History {
    versions: Option<Vec<Numbered>>,
    diffs: Option<Vec<Diff>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Numbered {
    version: u64,
}

impl Nomad {
    /// `None` if Nomad keeps no version before this one.
    pub fn changes(&self, id: &str, version: u64) -> Result<Option<Diff>> {
        let request = Request::get(job_path(id, "/versions"), READ).with("diffs", true);
        let History { versions, diffs } = self.call(&request)?;
        let mut pairs = versions.into_iter().flatten().zip(diffs.into_iter().flatten());
        Ok(pairs.find(|(job, _)| job.version == version).map(|(_, diff)| diff))
    }
}
