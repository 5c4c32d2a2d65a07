//! Reading and changing nodes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Nomad, Permit};
use super::error::foreign_reply;
use super::jobs::READ;
use super::model::{Allocation, Evaluation, Moment, Node, Unread};
use super::request::{Needs, Query, Request, quoted};
use crate::http::{ErrorKind, Result, escape};

const NODE_READ: Needs = Needs::Node("read");

pub struct DrainSpec {
    /// In nanoseconds; 0 is none and -1 is now.
    pub deadline: i64,
    pub ignore_system: bool,
    pub meta: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
struct Acknowledged {
    #[serde(rename = "NodeModifyIndex")]
    _index: u64,
}

fn node_path(id: &str, rest: &str) -> String {
    format!("/v1/node/{}{rest}", escape(id))
}

impl Query<Node> {
    pub fn node(id: &str) -> Self {
        Request::get(node_path(id, ""), NODE_READ).into()
    }
}

impl Query<Unread> {
    /// As a blocking query, returns when any of the `things` (`allocations`, `evaluations`) changes.
    pub fn any(things: &str) -> Self {
        Request::get(format!("/v1/{things}"), READ).with("per_page", 1).into()
    }
}

impl Nomad {
    pub fn nodes(&self) -> Result<Vec<Node>> {
        self.list(&Request::get("/v1/nodes".into(), NODE_READ))
    }

    /// Given `repo:tag@digest`, the Docker driver of Nomad 1.6 pulls the tag and then looks for the digest,
    /// which fails once the tag has moved. 1.9.7 is the first version that is known to pull the digest.
    pub fn may_pull_tag_for_digest(&self) -> Result<bool> {
        let filter =
            r#"Status != "down" and Attributes["nomad.version"] matches `^(0\.|1\.[0-8]\.|1\.9\.[0-6]\b)`"#;
        let request = Request::get("/v1/nodes".into(), NODE_READ).with("filter", filter).with("per_page", 1);
        match self.list::<Node>(&request) {
            Err(error) if error.kind == ErrorKind::Denied => Ok(true),
            old => Ok(!old?.is_empty()),
        }
    }

    /// Those that have `driver`, and none of these architectures.
    pub fn nodes_of_other_architectures(&self, architectures: &[String], driver: &str) -> Result<Vec<Node>> {
        let mut filter = format!("{} in Attributes", quoted(&format!("driver.{driver}")));
        for architecture in architectures {
            filter += &format!(" and Attributes[\"cpu.arch\"] != {}", quoted(architecture));
        }
        self.list(&Request::get("/v1/nodes".into(), NODE_READ).with("filter", filter))
    }

    /// Those that have a Consul agent, in none of these datacenters of Consul's.
    pub fn nodes_of_other_consul_datacenters(&self, known: &[String]) -> Result<Vec<Node>> {
        let mut filter = r#""consul.datacenter" in Attributes"#.to_owned();
        for datacenter in known {
            filter += &format!(r#" and Attributes["consul.datacenter"] != {}"#, quoted(datacenter));
        }
        self.list(&Request::get("/v1/nodes".into(), NODE_READ).with("filter", filter))
    }

    pub fn node(&self, id: &str) -> Result<Option<Node>> {
        Ok(self.read(&Query::node(id))?.value)
    }

    /// Leaves out, silently, those in namespaces that the token cannot read.
    pub fn node_allocations(&self, id: &str) -> Result<Vec<Allocation>> {
        self.list(&Request::get(node_path(id, "/allocations"), NODE_READ))
    }

    /// In every namespace.
    pub fn blocked_evaluations(&self) -> Result<Vec<Evaluation>> {
        self.in_namespace("*").list(&Request::get("/v1/evaluations".into(), READ).with("status", "blocked"))
    }

    /// In every namespace, and without their tasks' states.
    pub fn wanted_allocations(&self) -> Result<Vec<Allocation>> {
        let request = Request::get("/v1/allocations".into(), READ);
        self.in_namespace("*")
            .list(&request.with("filter", "DesiredStatus == \"run\"").with("task_states", false))
    }

    /// The time by the `Date` header of a reply, to the second.
    pub fn server_time(&self) -> Result<Moment> {
        use time::format_description::well_known::Rfc2822;
        let request = Request::get("/v1/status/leader".into(), Needs::Nothing);
        self.client.retry(|read_timeout| {
            let response = self.open(&request, Some(read_timeout))?;
            let date = crate::http::header(&response, "Date");
            let date = date.and_then(|text| time::OffsetDateTime::parse(text, &Rfc2822).ok());
            date.map(|date| Moment::from_seconds(date.unix_timestamp()))
                .ok_or_else(|| foreign_reply("no Date"))
        })
    }

    pub fn drain(&self, permit: &Permit, before: &Node, spec: &DrainSpec) -> Result<()> {
        let body = json!({
            "DrainSpec": {"Deadline": spec.deadline, "IgnoreSystemJobs": spec.ignore_system},
            "Meta": spec.meta,
        });
        // A quick drain may be over by the time we look; it leaves an event that was not there.
        let completions = |node: &Node| {
            node.events.iter().filter(|event| event.is_drain_complete()).map(|e| e.timestamp.0).max()
        };
        self.change_node(permit, &before.id, "/drain", body, |now| {
            now.is_some_and(|now| now.is_draining() || completions(now) > completions(before))
        })
    }

    /// Cancels any drain, and leaves the node in or out of scheduling.
    pub fn release_node(&self, permit: &Permit, node: &Node, eligible: bool) -> Result<()> {
        if !node.is_draining() {
            return self.set_eligibility(permit, &node.id, eligible);
        }
        self.change_node(
            permit,
            &node.id,
            "/drain",
            json!({"DrainSpec": null, "MarkEligible": eligible}),
            |now| now.is_some_and(|now| !now.is_draining() && now.is_eligible() == eligible),
        )
    }

    pub fn set_eligibility(&self, permit: &Permit, id: &str, eligible: bool) -> Result<()> {
        let body = json!({"Eligibility": if eligible { "eligible" } else { "ineligible" }});
        self.change_node(permit, id, "/eligibility", body, |now| {
            now.is_some_and(|now| now.is_eligible() == eligible)
        })
    }

    /// Nomad purges any node, however alive. After a fault, one that has come back is left alone.
    pub fn purge_node(&self, permit: &Permit, id: &str) -> Result<()> {
        self.change_node(permit, id, "/purge", json!({}), |now| now.is_none_or(|now| !now.is_down()))
    }

    fn change_node(
        &self,
        permit: &Permit,
        id: &str,
        action: &str,
        mut body: Value,
        is_done: impl Fn(Option<&Node>) -> bool,
    ) -> Result<()> {
        body["NodeID"] = id.into();
        let request = Request::post(node_path(id, action), &body, Needs::Node("write"));
        let landed = || Ok(is_done(self.node(id)?.as_ref()).then(Acknowledged::default));
        self.write_once(permit, |_| request.clone(), landed).map(drop)
    }
}
