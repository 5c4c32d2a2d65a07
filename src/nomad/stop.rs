//! Stopping and purging a job, and finding the children that outlive it.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::client::{Nomad, Permit};
use super::jobs::{READ, SUBMIT, job_path};
use super::model::{Allocation, Job, JobStub};
use super::request::{Request, quoted};
use crate::http::{self, Result};

#[derive(Default, Deserialize)]
struct Deregistered {
    #[serde(rename = "JobModifyIndex")]
    _index: u64,
}

impl Nomad {
    /// Nomad cannot make this conditional. If the reply is lost and a stop is among the versions after
    /// `job`, that is taken for ours, so that whoever has started the job since is not stopped again.
    pub fn stop(&self, permit: &Permit, job: &Job) -> Result<()> {
        self.deregister(permit, &job.id, false, || {
            let versions = self.versions(&job.id)?;
            let is_since = |one: &Job| one.job_modify_index > job.job_modify_index;
            Ok(versions.is_empty() || versions.iter().any(|one| one.job.stop && is_since(&one.job)))
        })
    }

    /// For a job that is stopped. It is not sent again once the job is gone, or has been started anew.
    pub fn purge(&self, permit: &Permit, job: &Job) -> Result<()> {
        self.deregister(permit, &job.id, true, || Ok(self.job(&job.id)?.is_none_or(|now| !now.stop)))
    }

    fn deregister(
        &self,
        permit: &Permit,
        id: &str,
        purge: bool,
        has_landed: impl Fn() -> Result<bool>,
    ) -> Result<()> {
        let request = Request::delete(job_path(id, ""), SUBMIT).with("purge", purge);
        self.write_once(permit, |_| request.clone(), || Ok(has_landed()?.then(Deregistered::default)))?;
        Ok(())
    }

    /// The children that run or wait to. They outlive their parent's purge too.
    pub fn unfinished_children(&self, parent: &str, job: Option<&Job>) -> Result<Vec<Job>> {
        if job.is_some_and(|job| !job.kind().has_children()) {
            return Ok(Vec::new());
        }
        // Evaluations first: a child is in one list or the other, or has moved from this one to the next.
        let mut ids = BTreeSet::new();
        for evaluation in self.evaluations_of_children(parent)? {
            if evaluation.is_pending() || evaluation.is_blocked() {
                ids.insert(evaluation.job_id);
            }
        }
        let prefix = format!("{parent}/");
        let filter = format!(
            "JobID contains {} and ClientStatus != \"complete\" and ClientStatus != \"failed\" and ClientStatus != \"lost\"",
            quoted(&prefix)
        );
        let request = Request::get("/v1/allocations".into(), READ).with("filter", filter);
        let allocations: Vec<Allocation> = self.list(&request.with("task_states", false))?;
        ids.extend(allocations.into_iter().map(|allocation| allocation.job_id));
        // A dispatched child that is periodic has neither while it waits for its schedule.
        let has_scheduled_children =
            job.is_some_and(|job| job.parameterized.is_some() && job.periodic.is_some());
        if has_scheduled_children || job.is_none() {
            match self.jobs_starting_with(&prefix) {
                Err(error) if error.kind == http::ErrorKind::Denied && job.is_none() => {}
                listed => ids.extend(listed?.into_iter().filter(JobStub::is_active).map(|one| one.id)),
            }
        }

        let mut children = Vec::new();
        for id in ids.iter().filter(|id| id.starts_with(&prefix)) {
            let is_child = |job: &Job| job.parent_id == parent || job.parent_id.starts_with(&prefix);
            children.extend(self.job(id)?.filter(is_child));
        }
        Ok(children)
    }
}
