//! Reading jobs, and asking Nomad about a jobspec without writing it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::client::Nomad;
use super::model::{
    Allocation, AllocationPorts, CheckResult, Deployment, Evaluation, Job, JobSummary, List, Plan,
    ServiceRegistration,
};
use super::request::{Needs, Query, Request};
use crate::http::{Result, escape};

const CHECKS_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) const READ: Needs = Needs::Capability("read-job");
pub(super) const SUBMIT: Needs = Needs::Capability("submit-job");

pub(super) fn job_path(id: &str, rest: &str) -> String {
    format!("/v1/job/{}{rest}", escape(id))
}

impl Query<Job> {
    pub fn job(id: &str) -> Self {
        Request::get(job_path(id, ""), READ).into()
    }
}

impl Query<List<Evaluation>> {
    pub fn evaluations(job: &str) -> Self {
        Request::get(job_path(job, "/evaluations"), READ).into()
    }
}

impl Query<List<Deployment>> {
    pub fn deployments(job: &str) -> Self {
        Request::get(job_path(job, "/deployments"), READ).into()
    }
}

impl Query<List<Allocation>> {
    pub fn allocations(job: &str) -> Self {
        Request::get(job_path(job, "/allocations"), READ).into()
    }
}

impl Nomad {
    pub(super) fn find<T: DeserializeOwned>(&self, request: Request) -> Result<Option<T>> {
        Ok(self.read(&request.into())?.value)
    }

    pub fn job(&self, id: &str) -> Result<Option<Job>> {
        Ok(self.read(&Query::job(id))?.value)
    }

    /// Empty once the allocation has stopped. It is one attempt: whoever watches checks asks again anyway.
    pub fn check_results(&self, allocation: &str) -> Result<Vec<CheckResult>> {
        let request = Request::get(format!("/v1/client/allocation/{}/checks", escape(allocation)), READ);
        let reply = self.client.once(|| self.attempt(&request, CHECKS_TIMEOUT))?;
        let results: Option<BTreeMap<String, Option<CheckResult>>> = reply.value;
        Ok(results.unwrap_or_default().into_values().map(Option::unwrap_or_default).collect())
    }

    pub fn ports(&self, job: &str) -> Result<Vec<AllocationPorts>> {
        let filter = format!("JobID == {} and ClientStatus == \"running\"", Value::from(job));
        let request = Request::get("/v1/allocations".into(), READ);
        self.call(&request.with("filter", filter).with("resources", true).with("task_states", false))
    }

    /// The instances of a job's Nomad-native services.
    pub fn services(&self, job: &str) -> Result<Vec<ServiceRegistration>> {
        let all: List<_> = self.call(&Request::get(job_path(job, "/services"), READ))?;
        Ok(all.0)
    }

    /// Whether a periodic or parameterized job has a child that has yet to end.
    pub fn has_unfinished_child(&self, parent: &str) -> Result<bool> {
        let summary: JobSummary = self.call(&Request::get(job_path(parent, "/summary"), READ))?;
        Ok(summary.children.pending > 0 || summary.children.running > 0)
    }

    pub fn plan(&self, job: &Value, policy_override: bool) -> Result<Plan> {
        let body = json!({"Job": job, "Diff": true, "PolicyOverride": policy_override});
        self.call(&Request::post(job_path(job["ID"].as_str().unwrap_or_default(), "/plan"), &body, SUBMIT))
    }
}
