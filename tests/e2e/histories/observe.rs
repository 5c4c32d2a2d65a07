//! Reads the job, its allocations and their checks straight from Nomad, and remembers what Nomad may collect.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use crate::support::Scene;

/// What an allocation runs: the release's name, then `+` and the value that `--rerun` gave it, if any.
/// Versions that differ only in their count, and a version and its revert, have the same one.
pub type Spec = String;

/// The cluster at one moment.
pub struct Look {
    /// When the reading started.
    pub at: Instant,
    pub job: Option<JobState>,
    pub allocations: Vec<Allocation>,
    pub has_active_deployment: bool,
}

#[derive(Debug)]
pub struct JobState {
    pub version: u64,
    pub spec: Spec,
    pub count: usize,
    pub is_dead: bool,
    pub is_stopped: bool,
}

pub struct Allocation {
    pub id: String,
    pub node: String,
    pub version: u64,
    pub spec: Spec,
    pub is_wanted: bool,
    pub status: String,
    pub is_replaced: bool,
    pub is_canary: bool,
    pub age: Duration,
    /// `None` unless its task is running.
    pub uptime: Option<Duration>,
    pub restarts: u64,
    /// Whether Nomad marked it healthy, and at which index.
    pub mark: Option<(bool, u64)>,
    pub check: Check,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    /// The job has none, or the allocation is not running.
    Absent,
    Passing,
    /// Pending, or failing because the task does not listen.
    Unanswered,
    /// The task itself has answered that it is sick.
    Failing,
}

/// A line of the ledger that the tasks keep.
#[derive(Debug)]
pub struct Entry {
    pub spec: Spec,
    pub node: String,
    pub index: usize,
    /// Otherwise it crashed or failed its check.
    pub has_completed: bool,
}

/// What stays true of this life of the job, whatever Nomad has collected.
#[derive(Default)]
pub struct Memory {
    create_index: u64,
    pub specs: BTreeMap<u64, Spec>,
    /// Nomad's description of each, by job version.
    pub failed_deployments: BTreeMap<u64, String>,
}

pub struct Observer<'a> {
    scene: &'a Scene<'a>,
    has_check: bool,
    pub memory: Memory,
}

impl<'a> Observer<'a> {
    pub fn new(scene: &'a Scene<'a>, has_check: bool) -> Self {
        Self { scene, has_check, memory: Memory::default() }
    }

    pub fn look(&mut self) -> Look {
        let at = Instant::now();
        // The job comes last, so that it is no older than any allocation's version.
        let allocations = self.scene.allocations();
        let deployments = self.scene.api.list(&format!("/v1/job/{}/deployments", self.scene.id));
        let job = self.scene.job();
        if job.is_null() {
            return Look { at, job: None, allocations: Vec::new(), has_active_deployment: false };
        }
        self.remember(&job, &deployments);
        let is_active = |one: &Value| !["successful", "failed", "cancelled"].contains(&text(&one["Status"]));
        Look {
            at,
            job: Some(JobState {
                version: number(&job["Version"]),
                spec: spec_of(&job),
                count: number(&job["TaskGroups"][0]["Count"]) as usize,
                is_dead: job["Status"] == "dead",
                is_stopped: job["Stop"] == true,
            }),
            allocations: allocations.iter().map(|one| self.allocation(one)).collect(),
            has_active_deployment: deployments.iter().any(is_active),
        }
    }

    /// By the tasks' own lock, which holds when Nomad has purged their records too.
    pub fn has_processes(&self) -> bool {
        std::fs::File::open(self.scene.path("alive")).is_ok_and(|file| file.try_lock().is_err())
    }

    pub fn ledger(&self) -> Vec<Entry> {
        let lines = std::fs::read_to_string(self.scene.path("ledger")).unwrap_or_default();
        let entry = |line: &str| {
            let [spec, node, index, what] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("the ledger has a torn line: {line:?}")
            };
            let index = index.parse().unwrap();
            Entry { spec: spec.into(), node: node.into(), index, has_completed: what == "completed" }
        };
        lines.lines().map(entry).collect()
    }

    fn remember(&mut self, job: &Value, deployments: &[Value]) {
        let create_index = number(&job["CreateIndex"]);
        if create_index != self.memory.create_index {
            self.memory = Memory { create_index, ..Memory::default() };
        }
        if !self.memory.specs.contains_key(&number(&job["Version"])) {
            let reply = self.scene.api.get(&format!("/v1/job/{}/versions", self.scene.id));
            for version in reply["Versions"].as_array().into_iter().flatten().chain([job]) {
                self.memory.specs.insert(number(&version["Version"]), spec_of(version));
            }
        }
        for failed in deployments.iter().filter(|one| one["Status"] == "failed") {
            let why = text(&failed["StatusDescription"]).to_owned();
            self.memory.failed_deployments.insert(number(&failed["JobVersion"]), why);
        }
    }

    fn allocation(&self, listed: &Value) -> Allocation {
        let id = text(&listed["ID"]).to_owned();
        let version = number(&listed["JobVersion"]);
        let task = &listed["TaskStates"]["app"];
        let rollout = &listed["DeploymentStatus"];
        let is_wanted = listed["DesiredStatus"] == "run";
        let is_running = listed["ClientStatus"] == "running" && task["State"] == "running";
        Allocation {
            node: text(&listed["NodeName"]).to_owned(),
            version,
            spec: self.memory.specs.get(&version).cloned().unwrap_or_default(),
            is_wanted,
            status: text(&listed["ClientStatus"]).to_owned(),
            is_replaced: !text(&listed["NextAllocation"]).is_empty(),
            is_canary: rollout["Canary"] == true,
            age: since(number(&listed["CreateTime"])),
            uptime: is_running.then(|| uptime(task)),
            restarts: number(&task["Restarts"]),
            mark: rollout["Healthy"].as_bool().map(|healthy| (healthy, number(&rollout["ModifyIndex"]))),
            check: if self.has_check && is_running && is_wanted { self.check(&id) } else { Check::Absent },
            id,
        }
    }

    fn check(&self, allocation: &str) -> Check {
        let reply = self.scene.api.try_get(&format!("/v1/client/allocation/{allocation}/checks"));
        let reply = reply.unwrap_or_default();
        match reply.as_object().and_then(|results| results.values().next()) {
            Some(result) if result["Status"] == "success" => Check::Passing,
            Some(result) if result["StatusCode"] == 503 => Check::Failing,
            _ => Check::Unanswered,
        }
    }
}

impl Memory {
    pub fn is_auto_revert(&self, version: u64) -> bool {
        let failed = version.checked_sub(1).and_then(|before| self.failed_deployments.get(&before));
        failed.is_some_and(|why| why.contains("- rolling back to job version"))
    }
}

impl Look {
    pub fn of<'a>(&'a self, spec: &'a str) -> impl Iterator<Item = &'a Allocation> {
        self.allocations.iter().filter(move |one| one.spec == spec)
    }

    pub fn runs_other_than(&self, spec: &str) -> bool {
        self.allocations.iter().any(|one| one.is_live() && one.spec != spec)
    }
}

impl Allocation {
    pub fn is_live(&self) -> bool {
        self.is_wanted && ["pending", "running"].contains(&self.status.as_str())
    }

    pub fn has_failed(&self) -> bool {
        ["failed", "lost"].contains(&self.status.as_str())
    }
}

impl std::fmt::Display for Look {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{:?}, active deployment: {}", self.job, self.has_active_deployment)?;
        for one in &self.allocations {
            let Allocation { id, node, version, spec, status, restarts, mark, check, .. } = one;
            let desired = if one.is_wanted { "run" } else { "stop" };
            let canary = if one.is_canary { " canary," } else { "" };
            writeln!(
                f,
                "  {id:.8} {node} v{version} {spec}:{canary} {desired}, {status}, {restarts} restarts, mark {mark:?}, check {check:?}"
            )?;
        }
        Ok(())
    }
}

pub fn release_of(spec: &str) -> &str {
    spec.split('+').next().unwrap()
}

fn spec_of(job: &Value) -> Spec {
    let release = text(&job["TaskGroups"][0]["Tasks"][0]["Env"]["RELEASE"]);
    match job["Meta"]["nomad_gate_rerun"].as_str() {
        Some(rerun) => format!("{release}+{rerun}"),
        None => release.to_owned(),
    }
}

fn uptime(task: &Value) -> Duration {
    let events = task["Events"].as_array().into_iter().flatten();
    let started = events.filter(|event| event["Type"] == "Started").map(|event| number(&event["Time"])).max();
    since(started.unwrap_or(0))
}

/// The agents share this machine's clock.
fn since(nanoseconds: u64) -> Duration {
    (SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds)).elapsed().unwrap_or_default()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}
