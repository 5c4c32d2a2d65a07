//! Writes that steer work: promoting or failing a deployment, and starting a child job.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;

use super::client::{Nomad, Permit};
use super::error::foreign_reply;
use super::jobs::{READ, SUBMIT, job_path};
use super::model::{Deployment, Evaluation};
use super::request::{Needs, Request, quoted};
use crate::http::{Result, escape};

/// How long a periodic launch whose reply was lost may take to show.
const LOOK_FOR_LAUNCH: Duration = Duration::from_secs(30);
const MAX_CHILDREN_SEARCHED: usize = 200;

pub struct DispatchRequest {
    pub meta: BTreeMap<String, String>,
    pub payload: Option<Vec<u8>>,
    pub idempotency_token: String,
    pub id_prefix_template: Option<String>,
    pub priority: Option<u16>,
}

#[derive(Default, Deserialize)]
struct Acknowledged {
    #[serde(rename = "DeploymentModifyIndex")]
    _index: u64,
}

#[derive(Deserialize)]
struct Dispatched {
    #[serde(rename = "DispatchedJobID")]
    child: String,
    #[serde(rename = "EvalID", default)]
    evaluation: String,
}

#[derive(Deserialize)]
struct Launched {
    #[serde(rename = "EvalID")]
    evaluation: String,
}

impl Nomad {
    pub fn promote(&self, permit: &Permit, deployment: &str) -> Result<()> {
        self.steer(permit, "promote", deployment, |now| !now.has_unpromoted_canaries())
    }

    pub fn fail_deployment(&self, permit: &Permit, deployment: &str) -> Result<()> {
        self.steer(permit, "fail", deployment, Deployment::has_failed)
    }

    fn steer(
        &self,
        permit: &Permit,
        action: &str,
        id: &str,
        is_done: impl Fn(&Deployment) -> bool,
    ) -> Result<()> {
        let body = json!({"DeploymentID": id, "All": true});
        let request = Request::post(format!("/v1/deployment/{action}/{}", escape(id)), &body, SUBMIT);
        let landed = || {
            let now: Option<Deployment> =
                self.find(Request::get(format!("/v1/deployment/{}", escape(id)), READ))?;
            Ok(now.filter(&is_done).map(|_| Acknowledged::default()))
        };
        self.write_once(permit, |_| request.clone(), landed).map(drop)
    }

    /// The child's ID, and whether it is an earlier one that had the same idempotency token.
    pub fn dispatch(
        &self,
        permit: &Permit,
        parent: &str,
        dispatch: &DispatchRequest,
    ) -> Result<(String, bool)> {
        let body = json!({
            "JobID": parent,
            "Meta": dispatch.meta,
            "Payload": dispatch.payload.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes)),
            "IdPrefixTemplate": dispatch.id_prefix_template,
            "Priority": dispatch.priority.unwrap_or(0),
        });
        let request = Request::post(job_path(parent, "/dispatch"), &body, Needs::Capability("dispatch-job"))
            .with("idempotency_token", &dispatch.idempotency_token);
        // Given the token again, Nomad itself looks whether the first attempt landed.
        let reply: Dispatched = self.write_once(permit, |_| request.clone(), || Ok(None))?;
        Ok((reply.child, reply.evaluation.is_empty()))
    }

    /// The child that was just dispatched with this token. From 1.11.2, when dispatches with one token
    /// overlap, Nomad makes one child, and the other replies each name one that it never made.
    pub fn child_with_token(&self, parent: &str, token: &str) -> Result<Option<String>> {
        let mut evaluations = self.evaluations_of_children(parent)?;
        evaluations.sort_by_key(|evaluation| std::cmp::Reverse(evaluation.create_index));
        for evaluation in evaluations.into_iter().take(MAX_CHILDREN_SEARCHED) {
            if self.job(&evaluation.job_id)?.is_some_and(|child| child.dispatch_idempotency_token == token) {
                return Ok(Some(evaluation.job_id));
            }
        }
        Ok(None)
    }

    /// This is how children are found: listing jobs would need the `list-jobs` capability as well.
    pub fn evaluations_of_children(&self, parent: &str) -> Result<Vec<Evaluation>> {
        let prefix = format!("{parent}/");
        let filter = format!("JobID contains {}", quoted(&prefix));
        let mut all: Vec<Evaluation> =
            self.list(&Request::get("/v1/evaluations".into(), READ).with("filter", filter))?;
        all.retain(|evaluation| evaluation.job_id.starts_with(&prefix));
        Ok(all)
    }

    /// Launches a periodic job now. The evaluation names the child, which the reply does not.
    pub fn launch(&self, _: &Permit, parent: &str) -> Result<Evaluation> {
        let launches = || -> Result<Vec<Evaluation>> {
            let mut all = self.evaluations_of_children(parent)?;
            all.retain(|evaluation| evaluation.triggered_by == "periodic-job");
            Ok(all)
        };
        let before = launches()?.iter().map(|evaluation| evaluation.create_index).max().unwrap_or(0);
        let request = Request::post(job_path(parent, "/periodic/force"), &json!({}), SUBMIT);
        let launched = self.client.write_at_most_once(
            |read_timeout| Ok(self.attempt(&request, read_timeout)?.value),
            || {
                let since = launches()?.into_iter().filter(|evaluation| evaluation.create_index > before);
                Ok(since
                    .min_by_key(|first| first.create_index)
                    .map(|first| Launched { evaluation: first.id }))
            },
            LOOK_FOR_LAUNCH,
        )?;
        self.find(Request::get(format!("/v1/evaluation/{}", escape(&launched.evaluation)), READ))?
            .ok_or_else(|| foreign_reply("the launch has no evaluation"))
    }
}
