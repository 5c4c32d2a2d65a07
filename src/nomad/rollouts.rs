//! Writes that steer work: promoting or failing a deployment, and starting a child job.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::Nomad;
use super::error::foreign_reply;
use super::jobs::{READ, SUBMIT, job_path};
use super::model::{Deployment, Evaluation};
use super::request::{Needs, Request};
use crate::http::{Result, escape};

pub struct DispatchRequest {
    pub meta: BTreeMap<String, String>,
    pub payload: Option<Vec<u8>>,
    pub idempotency_token: String,
    pub id_prefix_template: Option<String>,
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
    pub fn promote(&self, deployment: &str) -> Result<()> {
        self.steer("promote", deployment, |now| !now.has_unpromoted_canaries())
    }

    pub fn fail_deployment(&self, deployment: &str) -> Result<()> {
        self.steer("fail", deployment, Deployment::has_failed)
    }

    fn steer(&self, action: &str, id: &str, is_done: impl Fn(&Deployment) -> bool) -> Result<()> {
        let body = json!({"DeploymentID": id, "All": true});
        let request = Request::post(format!("/v1/deployment/{action}/{}", escape(id)), &body, SUBMIT);
        let landed = || {
            let now: Option<Deployment> =
                self.find(Request::get(format!("/v1/deployment/{}", escape(id)), READ))?;
            Ok(now.filter(&is_done).map(|_| Acknowledged::default()))
        };
        self.write_once(|_| request.clone(), landed).map(drop)
    }

    /// The child's ID, and whether it is an earlier one that had the same idempotency token.
    pub fn dispatch(&self, parent: &str, dispatch: &DispatchRequest) -> Result<(String, bool)> {
        let body = json!({
            "JobID": parent,
            "Meta": dispatch.meta,
            "Payload": dispatch.payload.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes)),
            "IdPrefixTemplate": dispatch.id_prefix_template,
        });
        let request = Request::post(job_path(parent, "/dispatch"), &body, Needs::Capability("dispatch-job"))
            .with("idempotency_token", &dispatch.idempotency_token);
        // Given the token again, Nomad itself looks whether the first attempt landed.
        let reply: Dispatched = self.write_once(|_| request.clone(), || Ok(None))?;
        Ok((reply.child, reply.evaluation.is_empty()))
    }

    /// Launches a periodic job now. The evaluation names the child, which the reply does not.
    pub fn launch(&self, parent: &str) -> Result<Evaluation> {
        // Listing jobs would need the `list-jobs` capability as well.
        let filter = format!(
            "JobID contains {} and TriggeredBy == \"periodic-job\"",
            Value::from(format!("{parent}/periodic-"))
        );
        let launches = || -> Result<Vec<Evaluation>> {
            let mut all: Vec<Evaluation> =
                self.call(&Request::get("/v1/evaluations".into(), READ).with("filter", &filter))?;
            all.retain(|evaluation| evaluation.job_id.starts_with(&format!("{parent}/")));
            Ok(all)
        };
        let before = launches()?.iter().map(|evaluation| evaluation.create_index).max().unwrap_or(0);
        let request = Request::post(job_path(parent, "/periodic/force"), &json!({}), SUBMIT);
        let launched = self.write_once(
            |_| request.clone(),
            || {
                let since = launches()?.into_iter().filter(|evaluation| evaluation.create_index > before);
                Ok(since
                    .min_by_key(|first| first.create_index)
                    .map(|first| Launched { evaluation: first.id }))
            },
        )?;
        self.find(Request::get(format!("/v1/evaluation/{}", escape(&launched.evaluation)), READ))?
            .ok_or_else(|| foreign_reply("the launch has no evaluation"))
    }
}
