//! What is wrong with one allocation.

use std::time::Duration;

use super::holdup::Holdup;
use super::symptom::{GroupContext, Symptom};
use super::{checks, tasks};
use crate::jobspec::Place;
use crate::nomad::model::{Allocation, ClientStatus, DesiredStatus, Group, Kind, TaskEvent};
use crate::result::Code;
use crate::verdict::{Reading, batch};
use crate::words;

/// A download that takes no longer than this is not news.
const USUAL_DOWNLOAD: Duration = Duration::from_secs(30);

impl<'a> GroupContext<'a> {
    pub fn is_well(&self, allocation: &Allocation) -> bool {
        match self.job.kind() {
            Kind::Batch | Kind::Sysbatch => batch::completed_by_itself(self.group, allocation),
            _ => self.rules.is_healthy(allocation),
        }
    }

    pub fn examine(&self, allocation: &'a Allocation, peers: usize) -> Vec<Symptom<'a>> {
        // A task that is running is not blamed for what it did long ago.
        let horizon = self.now.watched + self.rules.policy.healthy_deadline.duration();
        let is_recent = |time| !self.rules.is_up(allocation) || self.now.moment.since(time) <= horizon;
        let mut found: Vec<Symptom> = allocation
            .tasks()
            .filter_map(|(task, state)| tasks::symptom(self, allocation, task, state, is_recent))
            .collect();
        if found.iter().any(|symptom| symptom.task.is_some_and(|task| has_failed(allocation, task))) {
            found.retain(|symptom| symptom.task.is_some_and(|task| has_failed(allocation, task)));
        }
        if found.iter().all(|symptom| symptom.code == Code::TaskRestarted) {
            found.extend(checks::failing(self, allocation));
        }
        found.extend(lost(&self.name, allocation, false));
        if found.is_empty() {
            found.extend(self.other_cause(allocation));
        }
        found.into_iter().map(|symptom| Symptom { allocation: Some(allocation), peers, ..symptom }).collect()
    }

    /// For an allocation that went wrong with no task or check to blame.
    fn other_cause(&self, allocation: &'a Allocation) -> Option<Symptom<'a>> {
        let name = &self.name;
        let symptom = if allocation.has_failed() {
            Symptom::new(Code::SetupFailed, name, format!("{name} failed: {}", allocation.client_description))
        } else if allocation.desired_status == DesiredStatus::Evict {
            Symptom::new(
                Code::TaskKilled,
                name,
                format!("{name} was preempted: {}", allocation.desired_description),
            )
        } else if self.rules.deployment_health(allocation) == Some(false)
            && !allocation.is_wanted()
            && !was_timed_out(allocation)
        {
            Symptom::new(Code::TaskKilled, name, format!("{name} was stopped before it had become healthy"))
        } else if self.rules.deployment_health(allocation) == Some(false) {
            return Some(self.missed_deadline(allocation));
        } else if let Some(slow) = self.slow_download(allocation) {
            return Some(slow);
        } else if self.job.kind().is_batch() {
            cut_short(name, self.group, allocation)?
        } else {
            return None;
        };
        Some(Symptom { place: Some(Place::Group(self.group.name.clone())), ..symptom })
    }

    pub fn missed_deadline(&self, allocation: &'a Allocation) -> Symptom<'a> {
        let name = &self.name;
        if let Some(holdup) = Holdup::of(self.group, allocation) {
            let message = format!("{name}/{} was {} at its healthy_deadline", holdup.task, holdup.doing());
            return self.held_up(Code::DeadlineMissed, message, holdup);
        }
        let look =
            || format!("look in Consul at {}", words::some_of(checks::consul_check_names(self.group), 5));
        let hint = match self.rules.consul_checks(allocation) {
            Reading::Passing => "if it is only slow to start, raise healthy_deadline".to_owned(),
            Reading::Unreadable(read_error) => {
                format!("{}, which this run could not read: {}", look(), read_error.why)
            }
            Reading::Pending | Reading::Failing => look(),
        };
        Symptom {
            hint: Some(hint),
            place: Some(Place::Group(self.group.name.clone())),
            ..Symptom::new(
                Code::DeadlineMissed,
                name,
                format!("{name} was not healthy by its healthy_deadline"),
            )
        }
    }

    fn slow_download(&self, allocation: &'a Allocation) -> Option<Symptom<'a>> {
        let holdup = Holdup::of(self.group, allocation)?;
        let usual = USUAL_DOWNLOAD.min(self.rules.policy.healthy_deadline.duration() / 2);
        if !allocation.is_live() || self.now.moment.since(holdup.downloading_since()?) < usual {
            return None;
        }
        let message = format!("{}/{} is {}", self.name, holdup.task, holdup.doing());
        let symptom = self.held_up(Code::StillDownloading, message, holdup);
        Some(Symptom { aside: format!(" on {}", allocation.node_name), ..symptom })
    }

    fn held_up(&self, code: Code, message: String, holdup: Holdup<'a>) -> Symptom<'a> {
        Symptom {
            task: Some(holdup.task),
            place: Some(holdup.place(self.group)),
            hint: Some(holdup.hint().into()),
            ..Symptom::new(code, &self.name, message)
        }
    }
}

fn was_timed_out(allocation: &Allocation) -> bool {
    allocation.tasks().flat_map(|(_, state)| &state.events).any(TaskEvent::is_missed_deadline)
}

fn has_failed(allocation: &Allocation, task: &str) -> bool {
    allocation.tasks().any(|(name, state)| name == task && state.failed)
}

/// Nomad marks a node down a moment before it marks the node's allocations lost.
pub fn lost<'a>(name: &str, allocation: &Allocation, is_node_down: bool) -> Option<Symptom<'a>> {
    let fate = match allocation.client_status {
        ClientStatus::Lost => "was lost with its node",
        ClientStatus::Unknown => "is out of touch with its node",
        _ if is_node_down && !allocation.has_ended() => "was lost with its node",
        _ => return None,
    };
    let symptom = Symptom::new(Code::NodeLost, name, format!("{name} {fate} {}", allocation.node_name));
    Some(Symptom {
        hint: Some("the node stopped sending heartbeats: see its Nomad agent's log".into()),
        ..symptom
    })
}

pub fn cut_short<'a>(name: &str, group: &Group, allocation: &Allocation) -> Option<Symptom<'a>> {
    let is_cut_short =
        allocation.client_status == ClientStatus::Complete && !batch::completed_by_itself(group, allocation);
    let by = if allocation.exceeded_max_run_duration() {
        "its max_run_duration"
    } else if allocation.desired_transition.migrate {
        "a node drain"
    } else {
        "a stop"
    };
    is_cut_short.then(|| {
        Symptom::new(Code::TaskKilled, name, format!("{name} was killed by {by} before it had finished"))
    })
}
