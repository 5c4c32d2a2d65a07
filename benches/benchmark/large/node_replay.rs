//! Records a real node that was drained and then left, and plays it back as any number of them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use serde_json::json;
use test_support::{Cluster, Request, Response, Scene, eventually};

use super::replay::{copy_of_id, recorded};

const NAME: &str = "node1";
/// What `prune` asks once, to learn the time and whether it sees every namespace.
const PRELIMINARIES: [&str; 4] =
    ["/v1/status/leader", "/v1/job/any/allocations", "/v1/acl/token/self", "/v1/acl/policies"];

pub struct DepartedNode {
    id: String,
    listed: String,
    whole: String,
    allocations: String,
    purged: Response,
    gone: Response,
    preliminaries: HashMap<&'static str, Response>,
}

impl DepartedNode {
    pub fn record() -> Self {
        let cluster = Cluster::with_clients(1);
        let scene = Scene::on(&cluster);
        scene.register(&scene.batch());
        eventually("the node's work to end", || scene.job()["Status"] == "dead");
        cluster.post_to_node(NAME, "drain", json!({"DrainSpec": {"Deadline": -1}}));
        eventually("the drain to end", || cluster.node(NAME)["LastDrain"]["Status"] == "complete");
        cluster.kill_agent(NAME);
        eventually("the node to be down", || cluster.node(NAME)["Status"] == "down");

        let (api, whole) = (&cluster.api, cluster.node(NAME));
        let id = whole["ID"].as_str().unwrap().to_owned();
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let dated = agent.get(format!("{}/v1/status/leader", api.address)).call().unwrap();
        let date = dated.headers()["Date"].to_str().unwrap();
        Self {
            listed: api.list("/v1/nodes")[0].to_string(),
            whole: whole.to_string(),
            allocations: api.get(&format!("/v1/node/{id}/allocations")).to_string(),
            preliminaries: PRELIMINARIES
                .map(|path| (path, recorded(api.try_get(path)).header("Date", date)))
                .into(),
            purged: Response::ok(api.post(&format!("/v1/node/{id}/purge"), json!({}))),
            gone: recorded(api.try_get(&format!("/v1/node/{id}"))),
            id,
        }
    }

    fn copy(&self, text: &str, number: usize) -> String {
        text.replace(&self.id, &copy_of_id(&self.id, number)).replace(NAME, &format!("node{number}"))
    }
}

pub struct NodeReplay {
    node: Arc<DepartedNode>,
    numbers: HashMap<String, usize>,
    purged: Mutex<HashSet<usize>>,
}

impl NodeReplay {
    pub fn new(node: Arc<DepartedNode>, count: usize) -> Self {
        let numbers = (0..count).map(|number| (copy_of_id(&node.id, number), number)).collect();
        Self { node, numbers, purged: Mutex::default() }
    }

    pub fn purged(&self) -> usize {
        self.purged.lock().unwrap().len()
    }

    pub fn answer(&self, request: &Request) -> Option<Response> {
        let (node, mut purged) = (&*self.node, self.purged.lock().unwrap());
        let path: Vec<&str> = request.path().split('/').skip(2).collect();
        Some(match (request.method.as_str(), &path[..]) {
            ("GET", ["nodes"]) => {
                let left = self.numbers.values().filter(|number| !purged.contains(number));
                let listed: Vec<String> = left.map(|number| node.copy(&node.listed, *number)).collect();
                Response::ok(format!("[{}]", listed.join(",")))
            }
            (method, ["node", id, rest @ ..]) => match (method, rest, *self.numbers.get(*id)?) {
                ("GET", [], number) if purged.contains(&number) => node.gone.clone(),
                ("GET", [], number) => Response::ok(node.copy(&node.whole, number)),
                ("GET", ["allocations"], number) => Response::ok(node.copy(&node.allocations, number)),
                ("POST", ["purge"], number) => purged.insert(number).then(|| node.purged.clone())?,
                _ => return None,
            },
            _ => node.preliminaries.get(request.path())?.clone(),
        })
    }
}
