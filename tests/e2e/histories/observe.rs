//! Reads the job, its allocations and their checks straight from Nomad, and remembers what Nomad may collect.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use super::jobspec::first_id;
use crate::support::Scene;

/// What an allocation runs: the release's name, then `+GROUP=KEY` for each group, with its rerun key.
/// Versions that differ only in their count, and a version and its revert, have the same one.
pub type Spec = String;

/// The cluster at one moment.
pub struct Look {
    /// When the reading started.
    pub at: Instant,
    pub job: Option<JobState>,
    pub allocations: Vec<Allocation>,
    pub has_active_deployment: bool,
    /// The release of the job that goes first.
    pub first_job: Option<String>,
    pub dead_node: Option<&'static str>,
}

#[derive(Debug)]
pub struct JobState {
    pub version: u64,
    pub spec: Spec,
    /// By group.
    pub counts: BTreeMap<String, usize>,
    pub is_dead: bool,
    pub is_stopped: bool,
}

pub struct Allocation {
    pub id: String,
    pub group: String,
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
    /// A prestart or poststart task has yet to succeed.
    pub awaits_hook: bool,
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
    pub release: String,
    /// `GROUP=KEY`.
    rerun: String,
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
    pub dead_node: Option<&'static str>,
}

impl<'a> Observer<'a> {
    pub fn new(scene: &'a Scene<'a>, has_check: bool) -> Self {
        Self { scene, has_check, memory: Memory::default(), dead_node: None }
    }

    pub fn job_id(&self) -> &str {
        &self.scene.id
    }

    pub fn look(&mut self) -> Look {
        let at = Instant::now();
        // The job comes last, so that it is no older than any allocation's version.
        let allocations = self.scene.allocations();
        let deployments = self.scene.api.list(&format!("/v1/job/{}/deployments", self.scene.id));
        let job = self.scene.job();
        let first_job = self.scene.api.get(&format!("/v1/job/{}", first_id(self.scene)));
        let (first_job, dead_node) = (release(&first_job).map(String::from), self.dead_node);
        if job.is_null() {
            return Look {
                at,
                job: None,
                allocations: Vec::new(),
                has_active_deployment: false,
                first_job,
                dead_node,
            };
        }
        self.remember(&job, &deployments);
        let is_active = |one: &Value| !["successful", "failed", "cancelled"].contains(&text(&one["Status"]));
        Look {
            at,
            job: Some(JobState {
                version: number(&job["Version"]),
                spec: spec_of(&job),
                counts: groups(&job)
                    .map(|group| (text(&group["Name"]).into(), number(&group["Count"]) as usize))
                    .collect(),
                is_dead: job["Status"] == "dead",
                is_stopped: job["Stop"] == true,
            }),
            allocations: allocations.iter().map(|one| self.allocation(one)).collect(),
            has_active_deployment: deployments.iter().any(is_active),
            first_job,
            dead_node,
        }
    }

    /// By the tasks' own lock, which holds when Nomad has purged their records too.
    pub fn has_processes(&self) -> bool {
        std::fs::File::open(self.scene.path("alive")).is_ok_and(|file| file.try_lock().is_err())
    }

    pub fn ledger(&self) -> Vec<Entry> {
        let lines = std::fs::read_to_string(self.scene.path("ledger")).unwrap_or_default();
        let entry = |line: &str| {
            let [release, rerun, node, index, what] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("the ledger has a torn line: {line:?}")
            };
            let index = index.parse().unwrap();
            Entry {
                release: release.into(),
                rerun: rerun.into(),
                node: node.into(),
                index,
                has_completed: what == "completed",
            }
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
        let node = text(&listed["NodeName"]);
        let is_running =
            listed["ClientStatus"] == "running" && task["State"] == "running" && self.dead_node != Some(node);
        let hook = &listed["TaskStates"]["hook"];
        let is_only_untidy = !is_wanted
            && listed["TaskStates"]["tidy"]["Failed"] == true
            && task["Failed"] != true
            && hook["Failed"] != true;
        Allocation {
            group: text(&listed["TaskGroup"]).to_owned(),
            node: node.to_owned(),
            version,
            spec: self.memory.specs.get(&version).cloned().unwrap_or_default(),
            is_wanted,
            status: if is_only_untidy { "complete" } else { text(&listed["ClientStatus"]) }.to_owned(),
            is_replaced: !text(&listed["NextAllocation"]).is_empty(),
            is_canary: rollout["Canary"] == true,
            age: since(number(&listed["CreateTime"])),
            uptime: is_running.then(|| uptime(task)),
            restarts: number(&task["Restarts"]) + number(&hook["Restarts"]),
            awaits_hook: !hook.is_null() && (hook["State"] != "dead" || hook["Failed"] == true),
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

impl Entry {
    pub fn is_of(&self, spec: &str) -> bool {
        release_of(spec) == self.release && spec.split('+').any(|part| part == self.rerun)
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
            let Allocation { id, group, node, version, spec, status, restarts, mark, check, .. } = one;
            let desired = if one.is_wanted { "run" } else { "stop" };
            let canary = if one.is_canary { " canary," } else { "" };
            writeln!(
                f,
                "  {id:.8} {group} {node} v{version} {spec}:{canary} {desired}, {status}, {restarts} restarts, mark {mark:?}, check {check:?}"
            )?;
        }
        Ok(())
    }
}

pub fn release_of(spec: &str) -> &str {
    spec.split('+').next().unwrap()
}

fn groups(job: &Value) -> impl Iterator<Item = &Value> {
    job["TaskGroups"].as_array().into_iter().flatten()
}

fn release(job: &Value) -> Option<&str> {
    job["TaskGroups"][0]["Tasks"][0]["Env"]["RELEASE"].as_str()
}

fn spec_of(job: &Value) -> Spec {
    let rerun = |group: &Value| {
        let key = [group, job].into_iter().find_map(|owner| owner["Meta"]["nomad_gate_rerun"].as_str());
        format!("+{}={}", text(&group["Name"]), key.unwrap_or_default())
    };
    release(job).unwrap_or_default().to_owned() + &String::from_iter(groups(job).map(rerun))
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
