use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use super::lenient::Plain;
use super::{Date, Moment, Phrase};

model! {
    struct Allocation(id: String = "ID") {
        /// `job.group[index]`, which a replacement inherits.
        name: String,
        namespace: String,
        job_id: String = "JobID",
        job_version: u64,
        group: String = "TaskGroup",
        node_id: String = "NodeID",
        node_name: String,
        desired_status: DesiredStatus,
        desired_description: Phrase,
        desired_transition: DesiredTransition,
        client_status: ClientStatus,
        client_description: Phrase,
        task_states: TaskStates,
        deployment_status: DeploymentHealth,
        reschedule_tracker: RescheduleTracker,
        followup_eval_id: String = "FollowupEvalID",
        next_allocation: String,
        create_index: u64,
        modify_index: u64,
        create_time: Moment,
        modify_time: Moment,
    }

    struct DesiredTransition {
        migrate: bool,
    }

    struct DeploymentHealth {
        healthy: Option<bool>,
        canary: bool,
        timestamp: Date,
        modify_index: u64,
    }

    struct RescheduleTracker {
        events: Vec<Reschedule>,
    }

    struct Reschedule {
        reschedule_time: Moment,
    }

    struct TaskState {
        state: Phrase,
        failed: bool,
        restarts: u64,
        last_restart: Date,
        finished_at: Date,
        /// The last ten.
        events: Vec<TaskEvent>,
    }

    struct TaskEvent {
        kind: Phrase = "Type",
        time: Moment,
        display_message: Phrase,
        exit_code: i64,
        signal: i64,
        fails_task: bool,
        details: EventDetails,
    }

    struct EventDetails {
        oom_killed: Option<Phrase> = "oom_killed",
    }

    /// The latest result of a Nomad-native check. A Consul check is put in the same form.
    struct CheckResult {
        check: String,
        service: String,
        mode: String,
        status: String,
        status_code: u16,
        output: String,
        /// What Consul calls the status, if it is a Consul check.
        consul_status: Option<String>,
        /// It is Consul's check of the node's agent, and none of the job's.
        is_of_agent: bool,
    }
}

/// Each task's name and state. A list, because a map takes a kilobyte for its first entry and a
/// job can have thousands of allocations.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "BTreeMap<String, Option<TaskState>>")]
pub struct TaskStates(pub Vec<(String, TaskState)>);

impl From<BTreeMap<String, Option<TaskState>>> for TaskStates {
    fn from(states: BTreeMap<String, Option<TaskState>>) -> Self {
        let mut list = Vec::with_capacity(states.len());
        for (name, state) in states {
            let state = state.unwrap_or_default();
            // Copied, because shrinking in place leaves a hole after each list that little else fits.
            list.push((name, TaskState { events: state.events.to_vec(), ..state }));
        }
        Self(list)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DesiredStatus {
    Run,
    Stop,
    Evict,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClientStatus {
    Pending,
    Running,
    Complete,
    Failed,
    Lost,
    /// Its node is disconnected.
    Unknown,
    /// Never sent by Nomad: it stopped listing the allocation before we saw how that ended.
    #[serde(skip_deserializing)]
    Collected,
    #[default]
    #[serde(other)]
    Other,
}

impl Plain for TaskStates {}
impl Plain for DesiredStatus {}
impl Plain for ClientStatus {}

impl Allocation {
    pub fn tasks(&self) -> impl Iterator<Item = (&str, &TaskState)> {
        self.task_states.0.iter().map(|(name, state)| (name.as_str(), state))
    }

    /// The scheduler has not asked for it to stop.
    pub fn is_wanted(&self) -> bool {
        self.desired_status == DesiredStatus::Run
    }

    /// The client runs it no more, or has been given up on.
    pub fn has_ended(&self) -> bool {
        matches!(self.client_status, ClientStatus::Complete | ClientStatus::Failed | ClientStatus::Lost)
            || self.was_collected()
    }

    /// An allocation is `failed` as soon as one of its tasks is, while the others may still run.
    pub fn still_runs(&self) -> bool {
        match self.client_status {
            ClientStatus::Pending | ClientStatus::Running | ClientStatus::Other => true,
            ClientStatus::Failed => self.tasks().any(|(_, state)| state.is_running()),
            ClientStatus::Complete | ClientStatus::Lost | ClientStatus::Unknown | ClientStatus::Collected => {
                false
            }
        }
    }

    pub fn was_collected(&self) -> bool {
        self.client_status == ClientStatus::Collected
    }

    /// From 2.0.3, the client kills the tasks and reports `complete`, with no other sign than this text.
    pub fn exceeded_max_run_duration(&self) -> bool {
        let events = self.tasks().flat_map(|(_, state)| &state.events).map(|event| &event.display_message);
        events.chain([&self.client_description]).any(|text| text.contains("exceeded max_run_duration"))
    }

    /// For how long its tasks have been running at least. `now` is on the servers' clock, and the
    /// events are on the client's, so only differences between events are used.
    pub fn time_running(&self, now: Moment) -> Duration {
        let events = || self.tasks().flat_map(|(_, state)| &state.events);
        let received = events().filter(|event| event.kind == "Received").map(|event| event.time).min();
        let started = events().filter(|event| event.kind == "Started").map(|event| event.time).max();
        let by_events = started
            .zip(received)
            .map(|(started, received)| now.since(self.create_time).saturating_sub(started.since(received)));
        by_events.unwrap_or_default().max(now.since(self.modify_time))
    }

    pub fn has_started(&self) -> bool {
        self.tasks().any(|(_, state)| state.is_running() || state.exit_code().is_some())
    }

    pub fn is_live(&self) -> bool {
        self.is_wanted() && !self.has_ended()
    }

    /// A failed task fails its allocation, but the status follows only when its siblings have stopped.
    pub fn has_failed(&self) -> bool {
        self.client_status == ClientStatus::Failed || self.tasks().any(|(_, state)| state.failed)
    }

    /// When its client began to carry out the scheduler's order to stop it.
    pub fn stopped_at(&self) -> Option<Moment> {
        self.tasks().filter_map(|(_, state)| state.stopped_at()).min().filter(|_| !self.is_wanted())
    }

    /// A poststop task, or a sidecar that misses its main task, can fail an allocation that was only being replaced.
    pub fn failed_while_wanted(&self) -> bool {
        if !self.tasks().any(|(_, state)| state.failed) {
            return self.has_failed();
        }
        self.tasks_while_wanted().any(|(_, state)| state.failed)
    }

    /// A client marks an allocation unhealthy when the scheduler stops it while its tasks are starting.
    pub fn was_marked_for_stopping(&self) -> bool {
        let marked = self.deployment_status.timestamp.0;
        self.stopped_at().zip(marked).is_some_and(|(stop, mark)| mark >= stop) && !self.failed_while_wanted()
    }

    /// Its tasks, as they were when it was told to stop.
    pub fn tasks_while_wanted(&self) -> impl Iterator<Item = (&str, TaskState)> {
        let stop = self.stopped_at();
        self.tasks().map(move |(name, state)| {
            let mut state = state.clone();
            if let Some(stop) = stop {
                let later = state.events.split_off(state.events.partition_point(|one| one.time <= stop));
                let restarts = later.iter().filter(|one| one.kind == "Restarting").count();
                let is_cut_off = state.events.is_empty();
                state.restarts = if is_cut_off { 0 } else { state.restarts.saturating_sub(restarts as u64) };
                state.failed &= !later.iter().any(|one| one.fails_task);
                state.events.push(TaskEvent { kind: "Killing".into(), time: stop, ..TaskEvent::default() });
            }
            (name, state)
        })
    }

    pub fn restarts(&self) -> u64 {
        self.tasks().fold(0, |sum, (_, state)| sum.saturating_add(state.restarts))
    }

    /// How long the client took to get to its first task, as when an ephemeral disk had to arrive first.
    pub fn preparation_time(&self) -> Duration {
        let first = |kind: &str| {
            let events = self.tasks().flat_map(|(_, state)| &state.events);
            events.filter(|event| event.kind == kind).map(|event| event.time).min()
        };
        first("Task Setup")
            .zip(first("Received"))
            .map(|(setup, received)| setup.since(received))
            .unwrap_or_default()
    }

    /// On its client's clock.
    pub fn last_event_time(&self) -> Moment {
        self.tasks()
            .filter_map(|(_, state)| state.events.last())
            .map(|event| event.time)
            .max()
            .unwrap_or_default()
    }
}

impl TaskState {
    pub fn is_running(&self) -> bool {
        self.state == "running"
    }

    pub fn is_dead(&self) -> bool {
        self.state == "dead"
    }

    /// A dead task can be told again when a poststop task fails, and one that never began may not be told at all.
    fn stopped_at(&self) -> Option<Moment> {
        let order = self.events.iter().find(|event| event.kind == "Killing").map(|event| event.time);
        let never_began = !self.failed && self.events.iter().all(TaskEvent::is_routine);
        order.or(self.finished_at.0.filter(|_| never_began))
    }

    /// Whether it was told to stop while it had yet to finish.
    pub fn was_killed(&self) -> bool {
        let last = |kind: &str| self.events.iter().rposition(|event| event.kind == kind);
        match (last("Killing"), last("Terminated")) {
            (Some(killing), Some(terminated)) => {
                killing < terminated || last("Restarting") > Some(terminated)
            }
            (_, None) => true,
            (None, Some(_)) => false,
        }
    }

    /// How long it had run when it last exited by itself and was restarted.
    pub fn last_crashed_run(&self) -> Option<Duration> {
        if self.restarts == 0 || self.is_dead() { None } else { self.last_run() }
    }

    /// How long it had run when it exited by itself for the last time, and so failed.
    pub fn fatal_run(&self) -> Option<Duration> {
        if self.failed { self.last_run() } else { None }
    }

    fn last_run(&self) -> Option<Duration> {
        let end = self.events.iter().rposition(|event| event.kind == "Terminated")?;
        let start = self.events[..end].last().filter(|event| event.kind == "Started")?;
        Some(self.events[end].time.since(start.time))
    }

    pub fn exit_code(&self) -> Option<i64> {
        self.events.iter().rfind(|event| event.kind == "Terminated").map(|event| event.exit_code)
    }
}

impl CheckResult {
    pub fn with_outcome(is_green: bool) -> Self {
        Self { status: if is_green { "success" } else { "failure" }.into(), ..Self::default() }
    }

    /// A readiness check (`on_update = "ignore"`) has no bearing on health.
    fn counts(&self) -> bool {
        self.mode != "readiness"
    }

    pub fn is_green(&self) -> bool {
        !self.counts() || self.status == "success"
    }

    pub fn is_failing(&self) -> bool {
        self.counts() && self.status == "failure"
    }
}
