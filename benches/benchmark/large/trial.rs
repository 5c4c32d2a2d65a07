//! One run of the gate with every report asked for, accepted only if its verdict is the right one.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use test_support::{Action, Cluster, Proxy, Request, Scene};

use super::job_replay::JobReplay;
use super::node_replay::{DepartedNode, NodeReplay};
use super::recording::Recording;
use super::replay::Replay;
use super::story::{QUIET_RUN, Story};
use crate::meter::{Metered, Run};
use crate::options::Options;

pub struct Trial {
    pub run: Run,
    pub junit: String,
    pub summary: String,
    pub result: String,
    pub traffic: Traffic,
}

/// When each request arrived, by path.
#[derive(Default)]
pub struct Traffic(HashMap<String, Vec<Instant>>);

pub struct Deploy {
    pub trial: Trial,
    /// At the end, and before compression.
    pub allocation_list_bytes: usize,
    /// From when it had read the last change, to its exit.
    pub quiet: Option<Range<Instant>>,
}

pub fn replayed_deploy(options: &Options, recording: &Arc<Recording>, count: usize) -> Deploy {
    let replay = Arc::new(JobReplay::new(recording.clone(), count));
    let server = Replay::start({
        let replay = replay.clone();
        move |request| replay.answer(request)
    });
    let mut trial = deploy(options, server.address(), &recording.jobspec, recording.story, count);
    let (ended, requests) = (Instant::now(), server.finish());
    let quiet = JobReplay::caught_up(&requests).map(|since| since..ended);
    trial.traffic = Traffic::of(requests);
    Deploy { trial, allocation_list_bytes: replay.allocation_list_bytes(), quiet }
}

pub fn real_deploy(options: &Options, cluster: &Cluster, story: Story, count: usize) -> Deploy {
    let scene = Scene::on(cluster);
    let jobspec = story.prepare(&scene, count).hcl();
    let proxy = Proxy::start(&cluster.api.address, |_| Action::Pass);
    let mut trial = deploy(options, &proxy.address, &jobspec, story, count);
    trial.traffic = Traffic::of(proxy.requests());
    let allocation_list_bytes = Value::from(scene.allocations()).to_string().len();
    Deploy { trial, allocation_list_bytes, quiet: None }
}

fn deploy(options: &Options, address: &str, jobspec: &str, story: Story, count: usize) -> Trial {
    let timeout = if Story::QUIET.contains(&story) { QUIET_RUN } else { Duration::from_secs(600) };
    let arguments =
        ["deploy", "job.nomad.hcl", "--rollback=false", "--timeout", &format!("{}s", timeout.as_secs())];
    let trial = Trial::run(options, address, &arguments, jobspec, story.exit_code());
    let (job, said) = (&trial.parsed_result()["jobs"][0], trial.run.text());
    assert_eq!(job["groups"][0]["desired"], count, "{said}");
    assert_eq!(job["groups"][0]["healthy"], if story == Story::Healthy { count } else { 0 }, "{said}");
    if let Some((code, evidence)) = story.cause() {
        let findings = job["findings"].as_array().unwrap();
        assert!(findings.iter().any(|finding| finding["code"] == code) && said.contains(evidence), "{said}");
    }
    trial
}

pub fn replayed_prune(options: &Options, node: &Arc<DepartedNode>, count: usize, removes: bool) -> Trial {
    let replay = Arc::new(NodeReplay::new(node.clone(), count));
    let server = Replay::start({
        let replay = replay.clone();
        move |request| replay.answer(request)
    });
    let max = count.to_string();
    let mut arguments = vec!["prune", "--down-for", "0s", "--max", &max];
    arguments.extend(removes.then_some("--yes"));
    let mut trial = Trial::run(options, server.address(), &arguments, "", 0);
    trial.traffic = Traffic::of(server.finish());

    let (action, purged) = if removes { ("removed", count) } else { ("would_remove", 0) };
    let result = trial.parsed_result();
    let listed = result["nodes"].as_array().unwrap().iter().filter(|node| node["action"] == action).count();
    assert_eq!((listed, replay.purged()), (count, purged), "{}", trial.run.text());
    trial
}

impl Trial {
    fn run(options: &Options, address: &str, arguments: &[&str], jobspec: &str, exit_code: i32) -> Self {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("job.nomad.hcl"), jobspec).unwrap();
        let mut metered = Metered::new(&options.binary, dir.path());
        metered.command.env("NOMAD_ADDR", address).args(arguments).args(["--ci", "github"]);
        metered.command.args(["--junit", "junit", "--summary", "summary", "--result", "result"]);
        let run = metered.run().exits(exit_code);
        let [junit, summary, result] = ["junit", "summary", "result"]
            .map(|name| std::fs::read_to_string(dir.path().join(name)).unwrap());
        Self { run, junit, summary, result, traffic: Traffic::default() }
    }

    fn parsed_result(&self) -> Value {
        serde_json::from_str(&self.result).unwrap()
    }

    pub fn cpu(&self) -> f64 {
        self.run.usage.cpu.as_secs_f64()
    }

    pub fn peak_bytes(&self) -> f64 {
        self.run.usage.peak_bytes as f64
    }
}

impl Traffic {
    fn of(requests: Vec<Request>) -> Self {
        let mut traffic = Self::default();
        for request in requests {
            traffic.0.entry(request.path().to_owned()).or_default().push(request.at);
        }
        traffic
    }

    pub fn arrivals(&self) -> impl Iterator<Item = Instant> {
        self.0.values().flatten().copied()
    }

    /// Of the job's endpoints whose paths end so, the most that one was asked for in any second.
    pub fn most_reads_a_second(&self, ending: &str) -> usize {
        let endpoints =
            self.0.iter().filter(|(path, _)| path.starts_with("/v1/job/") && path.ends_with(ending));
        endpoints.map(|(_, arrivals)| most_within(Duration::from_secs(1), arrivals)).max().unwrap_or(0)
    }

    pub fn allocation_list_reads(&self) -> usize {
        self.0.iter().filter(|(path, _)| path.ends_with("/allocations")).map(|(_, all)| all.len()).sum()
    }
}

/// The window slides: it is tried from every arrival.
pub fn most_within(window: Duration, arrivals: &[Instant]) -> usize {
    let from = |start: &Instant| arrivals.iter().filter(|at| (*start..*start + window).contains(*at)).count();
    arrivals.iter().map(from).max().unwrap_or(0)
}
