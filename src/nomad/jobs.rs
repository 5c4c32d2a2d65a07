//! Reading jobs, and asking Nomad about a jobspec without writing it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::client::Nomad;
use super::error::{is_blocked_by_proxy, is_node_out_of_reach};
use super::model::{
    Allocation, AllocationPorts, CheckResult, Deployment, Evaluation, Job, JobStub, JobSummary, List, Plan,
    ServiceRegistration,
};
use super::request::{Needs, Query, Request, quoted};
use crate::http::{ErrorKind, Result, escape};

const CHECKS_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) const READ: Needs = Needs::Capability("read-job");
pub(super) const SUBMIT: Needs = Needs::Capability("submit-job");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClientAnswer {
    /// Also where a proxy or the token's policy keeps us from asking.
    Heard,
    None,
    /// The servers have no connection to the node.
    NoPath,
}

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

    /// Reading the node would need `node:read`, so this asks the allocation's client for something small.
    pub fn ask_client(&self, allocation: &str) -> ClientAnswer {
        match self.for_evidence().check_results(allocation) {
            Err(error) if is_node_out_of_reach(&error) => ClientAnswer::NoPath,
            Err(error) if error.is_retryable() && !is_blocked_by_proxy(&error) => ClientAnswer::None,
            _ => ClientAnswer::Heard,
        }
    }

    pub fn jobs_starting_with(&self, prefix: &str) -> Result<Vec<JobStub>> {
        self.list(&Request::get("/v1/jobs".into(), Needs::Capability("list-jobs")).with("prefix", prefix))
    }

    /// The namespaces in which a job of this ID is not stopped, of those that the token may see. It may be
    /// allowed to list jobs, or to read them, or both.
    pub fn namespaces_with(&self, id: &str) -> Result<BTreeSet<String>> {
        fn unless_denied<T>(list: Result<Vec<T>>) -> Result<Vec<T>> {
            list.or_else(|error| if error.kind == ErrorKind::Denied { Ok(Vec::new()) } else { Err(error) })
        }
        let everywhere = self.in_namespace("*");
        let jobs = unless_denied(everywhere.jobs_starting_with(id))?
            .into_iter()
            .filter(|job| job.id == id && !job.stop);
        let filter =
            format!("JobID == {} and DesiredStatus == \"run\" and ClientStatus == \"running\"", quoted(id));
        let request =
            Request::get("/v1/allocations".into(), READ).with("filter", filter).with("task_states", false);
        let running = unless_denied(everywhere.list::<Allocation>(&request))?.into_iter();
        Ok(jobs.map(|job| job.namespace).chain(running.map(|allocation| allocation.namespace)).collect())
    }

    pub fn ports(&self, job: &str) -> Result<Vec<AllocationPorts>> {
        let filter = format!("JobID == {} and ClientStatus == \"running\"", quoted(job));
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
