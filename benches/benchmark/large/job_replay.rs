//! Plays a recording back as a job of any size. Each of its slots goes through the recorded frames,
//! a few slots at every tick, so that the job changes far faster than it may be read.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use serde_json::Value;
use test_support::{Request, Response};

use super::recording::{Frame, Recording};
use super::replay::{copy_of_id, recorded};

const TICK: Duration = Duration::from_millis(50);
const TICKS: usize = 200;
/// Above every recorded index.
const FIRST_INDEX: usize = 1_000_000;
/// A node reports its allocations in batches, and each batch leads to one evaluation.
const SLOTS_A_NODE: usize = 25;
const DEPLOYMENT_COUNTS: [&str; 4] = ["DesiredTotal", "PlacedAllocs", "HealthyAllocs", "UnhealthyAllocs"];

pub struct JobReplay {
    recording: Arc<Recording>,
    count: usize,
    registered: OnceLock<Instant>,
    was_failed: AtomicBool,
}

/// The job at one tick: the first `slots_ahead` slots are one frame further on than the rest.
struct State<'a> {
    index: usize,
    behind: &'a Frame,
    ahead: &'a Frame,
    slots_ahead: usize,
}

impl JobReplay {
    pub fn new(recording: Arc<Recording>, count: usize) -> Self {
        Self { recording, count, registered: OnceLock::new(), was_failed: AtomicBool::new(false) }
    }

    /// When the client had the last change from every list, as its first request for a later one shows.
    pub fn caught_up(requests: &[Request]) -> Option<Instant> {
        let last_index = (FIRST_INDEX + TICKS).to_string();
        let mut first_by_path = HashMap::new();
        for request in requests.iter().filter(|request| request.parameter("index") == Some(&last_index)) {
            first_by_path.entry(request.path()).or_insert(request.at);
        }
        first_by_path.into_values().max()
    }

    pub fn answer(&self, request: &Request) -> Option<Response> {
        let recording = &*self.recording;
        let path: Vec<&str> = request.path().split('/').skip(2).collect();
        Some(match (request.method.as_str(), &path[..]) {
            ("POST", ["jobs", "parse"]) => Response::ok(self.scaled(&recording.parsed)),
            ("POST", ["job", _, "plan"]) => Response::ok(&recording.plan),
            ("POST", ["jobs"]) => {
                self.registered.get_or_init(Instant::now);
                Response::ok(&recording.registered)
            }
            ("POST", ["deployment", "fail", _]) => {
                self.was_failed.store(true, Ordering::SeqCst);
                Response::ok(&recording.failed.as_ref()?.0)
            }
            ("GET", ["job", _]) if self.registered.get().is_none() => {
                recorded(recording.job_before.clone().map(|job| self.scaled(&job)))
            }
            ("GET", ["job", _]) => {
                let index = |state: &State| state.behind.job["ModifyIndex"].as_u64().unwrap() as usize;
                self.blocking(request, index, |state| self.scaled(&state.behind.job).to_string())
            }
            // The release record is small, and is the same at every size.
            ("GET", ["var", ..]) => Response::new(404, "variable not found"),
            ("POST", ["var", ..]) => Response::ok(r#"{"Path": "record"}"#),
            ("GET", ["job", _, "versions"]) => Response::ok(&recording.versions),
            ("GET", ["job", _, things]) => {
                let list = match *things {
                    "allocations" => Self::allocations,
                    "deployments" => Self::deployments,
                    "evaluations" => Self::evaluations,
                    _ => return None,
                };
                self.blocking(request, |state| state.index, |state| list(self, state))
            }
            ("GET", ["evaluation", id]) => {
                Response::ok(self.state().behind.evaluations.iter().find(|one| one["ID"] == *id)?)
            }
            ("GET", ["client", "allocation", _, "checks"]) => Response::ok(&self.state().ahead.checks),
            ("GET", ["client", "fs", "logs", _]) => match request.parameter("type")? {
                "stdout" => Response::ok(&recording.stdout),
                _ => Response::ok(&recording.stderr),
            },
            _ => return None,
        })
    }

    pub fn allocation_list_bytes(&self) -> usize {
        self.allocations(&self.state()).len()
    }

    fn state(&self) -> State<'_> {
        let Recording { frames, failed, .. } = &*self.recording;
        if let Some((_, frame)) = failed.as_ref().filter(|_| self.was_failed.load(Ordering::SeqCst)) {
            return State { index: FIRST_INDEX + TICKS + 1, behind: frame, ahead: frame, slots_ahead: 0 };
        }
        let elapsed = self.registered.get().map(Instant::elapsed).unwrap_or_default();
        let tick = (elapsed.div_duration_f64(TICK) as usize).min(TICKS);
        let steps = (frames.len() - 1) * self.count * tick / TICKS;
        let (frame, slots_ahead) = (steps / self.count, steps % self.count);
        let ahead = &frames[frame + usize::from(slots_ahead > 0)];
        State { index: FIRST_INDEX + tick, behind: &frames[frame], ahead, slots_ahead }
    }

    /// Holds the request until the index has passed its own, or for its wait and up to a sixteenth more.
    fn blocking(
        &self,
        request: &Request,
        index: fn(&State) -> usize,
        body: impl Fn(&State) -> String,
    ) -> Response {
        let seen = request.parameter("index").map_or(0, |index| index.parse().unwrap());
        let wait = humantime::parse_duration(request.parameter("wait").unwrap_or("5m")).unwrap();
        let wait = wait.mul_f64(1.0 + fastrand::f64() / 16.0);
        while index(&self.state()) <= seen && request.at.elapsed() < wait {
            std::thread::sleep(TICK / 2);
        }
        let state = self.state();
        Response::ok(body(&state)).header("X-Nomad-Index", index(&state))
    }

    fn scaled(&self, job: &Value) -> Value {
        let mut job = job.clone();
        job["TaskGroups"][0]["Count"] = self.count.into();
        job["TaskGroups"][0]["Update"]["MaxParallel"] = self.count.into();
        job
    }

    fn allocations(&self, state: &State) -> String {
        self.copies(state, 1, |frame| &frame.allocations)
    }

    fn evaluations(&self, state: &State) -> String {
        self.copies(state, SLOTS_A_NODE, |frame| &frame.evaluations)
    }

    /// A frame's list once for every `stride` slots, with IDs and names of that slot's own.
    fn copies(&self, state: &State, stride: usize, list: fn(&Frame) -> &[Value]) -> String {
        let template = |frame| {
            let items: Vec<String> = list(frame).iter().map(Value::to_string).collect();
            let ids: Vec<&str> = list(frame).iter().map(|item| item["ID"].as_str().unwrap()).collect();
            (items.join(","), ids)
        };
        let (behind, ahead) = (template(state.behind), template(state.ahead));
        let copy = |slot: usize| {
            let (text, ids) = if slot < state.slots_ahead { &ahead } else { &behind };
            let named = text.replace(".web[0]", &format!(".web[{slot}]"));
            ids.iter().fold(named, |text, id| text.replace(id, &copy_of_id(id, slot)))
        };
        let copies: Vec<String> =
            (0..self.count).step_by(stride).map(copy).filter(|text| !text.is_empty()).collect();
        format!("[{}]", copies.join(","))
    }

    /// Their status is that of the slowest slot, and their counts are sums over all slots.
    fn deployments(&self, state: &State) -> String {
        let summed = state.behind.deployments.iter().map(|behind| {
            let ahead =
                state.ahead.deployments.iter().find(|one| one["ID"] == behind["ID"]).unwrap_or(behind);
            let mut sum = behind.clone();
            for field in DEPLOYMENT_COUNTS {
                let of = |one: &Value| one["TaskGroups"]["web"][field].as_u64().unwrap_or(0) as usize;
                let total = of(ahead) * state.slots_ahead + of(behind) * (self.count - state.slots_ahead);
                sum["TaskGroups"]["web"][field] = total.into();
            }
            sum
        });
        summed.collect::<Value>().to_string()
    }
}
