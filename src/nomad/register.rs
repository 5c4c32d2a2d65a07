//! Making a job version, once, and finding out which one it is.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Nomad, Permit};
use super::jobs::{READ, SUBMIT, job_path};
use super::model::{Job, Unread};
use super::request::{Query, Request};
use super::same;
use crate::http::{Result, escape};

pub struct RegisterRequest<'a> {
    pub job: &'a Value,
    pub submission: Option<Value>,
    pub eval_priority: Option<u16>,
    pub policy_override: bool,
    /// The write is conditional on this being the job, or on there being none.
    pub previous: Option<&'a Job>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Registered {
    /// Not below the index of our version, and below that of any later one. From 1.11.2 it can
    /// be above ours, when the job did not change.
    pub job_modify_index: u64,
    /// 0 if no evaluation was made.
    #[serde(default)]
    pub eval_create_index: u64,
    #[serde(default, rename = "EvalID")]
    eval_id: String,
    #[serde(default)]
    pub warnings: Option<String>,
    /// The reply was lost, and someone else's version has appeared since.
    #[serde(skip)]
    pub overtaken: bool,
}

impl Registered {
    fn recovered(job: &Job, overtaken: bool) -> Self {
        Self { job_modify_index: job.job_modify_index, overtaken, ..Self::default() }
    }
}

impl Nomad {
    pub fn register(&self, permit: &Permit, registration: &RegisterRequest) -> Result<Registered> {
        let RegisterRequest { job, previous, .. } = *registration;
        let previous_index = previous.map_or(0, |previous| previous.job_modify_index);
        // Nomad gives a version that has no source the one before, and its UI would start the job from that.
        let submission = registration.submission.clone().or_else(|| {
            self.for_evidence().submission(previous?).ok()??;
            Some(json!({"Source": json!({"Job": job}).to_string(), "Format": "json"}))
        });
        let id = job["ID"].as_str().unwrap_or_default();
        // The regions of a multiregion job each have an index of their own, so its caller has to read first.
        let is_multiregion = !job["Multiregion"].is_null();
        let request = |is_repeat: bool| {
            let body = json!({
                "Job": job,
                "Submission": submission,
                "EnforceIndex": is_repeat || !is_multiregion,
                "JobModifyIndex": previous_index,
                "EvalPriority": registration.eval_priority.unwrap_or(0),
                "PolicyOverride": registration.policy_override,
            });
            Request::post("/v1/jobs".into(), &body, SUBMIT)
        };
        self.write_once(permit, request, || {
            let Some(now) =
                self.current_version(id)?.filter(|now| now.job.job_modify_index != previous_index)
            else {
                return Ok(None);
            };
            let plan = self.plan(job, registration.policy_override)?;
            let is_ours = plan.job_modify_index == now.job.job_modify_index
                && same::diff(&plan.diff, job, &now.whole).is_empty();
            Ok(Some(Registered::recovered(&now.job, !is_ours)))
        })
    }

    /// Gives the scheduler a moment, so that one read can settle a job that has nothing to do.
    pub fn let_scheduler_run(&self, registered: &Registered) {
        if registered.eval_id.is_empty() {
            return;
        }
        let request = Request::get(format!("/v1/evaluation/{}", escape(&registered.eval_id)), READ);
        // The watch that follows deals with whatever went wrong here.
        let _ = self.long_poll::<Unread>(&request, registered.eval_create_index, Duration::from_millis(500));
    }

    /// Registers version `to` again, unless the job has moved on from `from`.
    pub fn revert(&self, permit: &Permit, from: &Job, to: u64) -> Result<Registered> {
        let body = json!({"JobID": from.id, "JobVersion": to, "EnforcePriorVersion": from.version});
        let request = Request::post(job_path(&from.id, "/revert"), &body, SUBMIT);
        self.write_once(
            permit,
            |_| request.clone(),
            || {
                let Some(now) = self.job(&from.id)?.filter(|now| now.version != from.version) else {
                    return Ok(None);
                };
                let is_ours = now.version == from.version + 1 && self.is_copy(&from.id, now.version, to)?;
                Ok(Some(Registered::recovered(&now, !is_ours)))
            },
        )
    }

    fn is_copy(&self, id: &str, one: u64, other: u64) -> Result<bool> {
        let versions = self.versions(id)?;
        let find = |number| versions.iter().find(|version| version.job.version == number);
        Ok(find(one).zip(find(other)).is_some_and(|(one, other)| one.is_copy_of(other)))
    }

    /// Asks the scheduler to look at the job again, and returns the index of that evaluation. If the
    /// reply is lost, one that has appeared after `seen_until` is taken for ours.
    pub fn evaluate(&self, permit: &Permit, id: &str, seen_until: u64) -> Result<u64> {
        let request = Request::post(job_path(id, "/evaluate"), &json!({"JobID": id}), SUBMIT);
        let landed = || {
            let evaluations = self.read(&Query::evaluations(id))?.value.unwrap_or_default().0;
            let ours = evaluations.iter().find(|one| one.is_from_register() && one.create_index > seen_until);
            Ok(ours.map(|ours| Registered { eval_create_index: ours.create_index, ..Registered::default() }))
        };
        Ok(self.write_once(permit, |_| request.clone(), landed)?.eval_create_index)
    }
}

/// The nearest count that the group's `scaling` block, if it has one, lets Nomad accept.
pub fn within_scaling_limits(group: &Value, count: u64) -> u64 {
    let limit = |name: &str| group["Scaling"][name].as_u64();
    count.max(limit("Min").unwrap_or(0)).min(limit("Max").unwrap_or(u64::MAX))
}
