//! What is wrong in a snapshot, one entry for each allocation that shows it. Pure.

use std::time::Duration;

use super::{Code, placement, tasks};
use crate::jobspec::Place;
use crate::nomad::model::{Allocation, ClientStatus, DesiredStatus, Group, Job, Kind};
use crate::verdict::drain::{self, Manifest, NodeSnapshot};
use crate::verdict::{Now, Scene, Snapshot, Vitals, batch, scheduling};
use crate::words;

/// A check that fails for a moment while its task starts is not news.
const STARTUP_GRACE: Duration = Duration::from_secs(3);

pub struct Symptom<'a> {
    pub code: Code,
    /// The group as people should read it; a drain adds the job's name.
    pub group: String,
    pub task: Option<&'a str>,
    /// Tells symptoms apart that share a code, group and task.
    pub variant: String,
    pub message: String,
    pub aside: String,
    pub allocation: Option<&'a Allocation>,
    /// How many allocations the group has had.
    pub peers: usize,
    pub exit_code: Option<i64>,
    pub place: Option<Place>,
    pub check_output: Option<String>,
    pub hint: Option<String>,
    /// It has not been put right since.
    pub is_current: bool,
}

impl Symptom<'_> {
    pub fn new(code: Code, group: &str, message: String) -> Self {
        Self {
            code,
            group: group.to_owned(),
            task: None,
            variant: String::new(),
            message,
            aside: String::new(),
            allocation: None,
            peers: 0,
            exit_code: None,
            place: None,
            check_output: None,
            hint: None,
            is_current: true,
        }
    }
}

/// One group, and what is needed to examine its allocations.
pub(super) struct Patient<'a> {
    pub job: &'a Job,
    pub group: &'a Group,
    pub name: String,
    vitals: Vitals<'a>,
    snapshot: &'a Snapshot,
    now: Now,
}

pub fn job_symptoms<'a>(scene: &Scene<'a>) -> Vec<Symptom<'a>> {
    let mut symptoms = Vec::new();
    for group in &scene.job.groups {
        let (job, snapshot, now) = (scene.job, scene.snapshot, scene.now);
        let patient =
            Patient { job, group, name: group.name.clone(), vitals: scene.vitals(group), snapshot, now };
        for slot in scene.slots(group) {
            let is_well = slot.last().is_some_and(|last| patient.is_well(last));
            for (position, &allocation) in slot.iter().enumerate() {
                let is_last = position + 1 == slot.len();
                let is_ailing = is_last && !is_well && (allocation.is_wanted() || job.kind().is_batch());
                let has_restarted = is_last && allocation.is_live() && allocation.restarts() > 0;
                if is_ailing || has_restarted || scene.changed_on_our_watch(allocation) {
                    let found = patient.examine(allocation, scene.ours(group).len());
                    symptoms
                        .extend(found.into_iter().map(|symptom| Symptom { is_current: !is_well, ..symptom }));
                }
            }
        }
    }
    if !scheduling::evaluation(scene).is_pending() {
        for lack in scheduling::lacks(scene) {
            symptoms.extend(placement::shortage_symptoms(lack.group, lack.shortage, scene.job));
        }
    }
    symptoms
}

pub fn node_symptoms<'a>(manifest: &Manifest, seen: &'a NodeSnapshot, now: Now) -> Vec<Symptom<'a>> {
    let mut symptoms = Vec::new();
    for owed in &manifest.services {
        let Some((snapshot, job, group)) = seen.group(&owed.job, &owed.group) else { continue };
        let vitals = drain::vitals(job, group, snapshot, now);
        let patient = Patient { job, group, name: owed.name(), vitals, snapshot, now };
        let is_replacement = |a: &&Allocation| a.group == owed.group && a.create_index > owed.index;
        let replacements: Vec<&Allocation> = snapshot.allocations.iter().filter(is_replacement).collect();
        symptoms.extend(
            replacements.iter().flat_map(|allocation| patient.examine(allocation, replacements.len())),
        );
        if let Some(lack) = drain::lack(snapshot, group) {
            symptoms.extend(placement::shortage_symptoms(&patient.name, lack.shortage, job));
        }
    }
    for resident in seen.residents.iter().filter(|resident| manifest.leaving.contains(&resident.id)) {
        let name = drain::group_name(&drain::key(resident), &resident.group);
        let batch_group =
            seen.group(&drain::key(resident), &resident.group).filter(|(_, job, _)| job.kind().is_batch());
        let is_node_down = seen.node.as_ref().is_some_and(|node| node.is_down());
        let found =
            lost(&name, resident, is_node_down).or_else(|| cut_short(&name, batch_group?.2, resident));
        symptoms.extend(found.map(|symptom| Symptom {
            allocation: Some(resident),
            peers: manifest.leaving.len(),
            ..symptom
        }));
    }
    symptoms
}

impl<'a> Patient<'a> {
    fn is_well(&self, allocation: &Allocation) -> bool {
        match self.job.kind() {
            Kind::Batch | Kind::Sysbatch => batch::completed_by_itself(self.group, allocation),
            _ => self.vitals.is_healthy(allocation),
        }
    }

    fn examine(&self, allocation: &'a Allocation, peers: usize) -> Vec<Symptom<'a>> {
        // A task that is running is not blamed for what it did long ago.
        let horizon = self.now.watched + self.vitals.policy.healthy_deadline.duration();
        let is_recent = |time| !self.vitals.is_up(allocation) || self.now.moment.since(time) <= horizon;
        let mut found: Vec<Symptom> = allocation
            .tasks()
            .filter_map(|(task, state)| tasks::symptom(self, allocation, task, state, is_recent))
            .collect();
        if found.iter().any(|symptom| symptom.task.is_some_and(|task| has_failed(allocation, task))) {
            found.retain(|symptom| symptom.task.is_some_and(|task| has_failed(allocation, task)));
        }
        if found.iter().all(|symptom| symptom.code == Code::TaskRestarted) {
            found.extend(self.failing_checks(allocation));
        }
        found.extend(lost(&self.name, allocation, false));
        if found.is_empty() {
            found.extend(self.last_resort(allocation));
        }
        found.into_iter().map(|symptom| Symptom { allocation: Some(allocation), peers, ..symptom }).collect()
    }

    fn failing_checks(&self, allocation: &Allocation) -> Vec<Symptom<'a>> {
        let is_condemned = self.vitals.nomads_word(allocation) == Some(false) || allocation.restarts() > 0;
        let is_past_startup = self.now.moment.since(allocation.modify_time) >= STARTUP_GRACE
            || self.vitals.nomads_word(allocation).is_some()
            || self.now.moment.since(allocation.create_time)
                >= self.vitals.policy.healthy_deadline.duration() / 2;
        let results = match self.snapshot.checks.get(&allocation.id) {
            Some(reading) if is_condemned && !self.vitals.is_healthy(allocation) => &reading.results[..],
            _ if is_past_startup && allocation.is_live() => {
                self.snapshot.current_checks(allocation).unwrap_or_default()
            }
            _ => &[],
        };
        let symptom = |result: &crate::nomad::model::CheckResult| Symptom {
            variant: result.check.clone(),
            aside: format!(" on {}", allocation.node_name),
            place: Some(Place::Check { group: self.group.name.clone(), name: result.check.clone() }),
            check_output: Some(match result.status_code {
                0 => result.output.clone(),
                status => format!("HTTP {status}\n{}", result.output),
            }),
            hint: Some("check that the task listens on the check's port, and answers its path".into()),
            ..Symptom::new(
                Code::CheckFailing,
                &self.name,
                format!("{} fails its check {}", self.name, result.check),
            )
        };
        results.iter().filter(|result| result.is_failing()).map(symptom).collect()
    }

    /// For an allocation that went wrong with no task or check to blame.
    fn last_resort(&self, allocation: &Allocation) -> Option<Symptom<'a>> {
        let name = &self.name;
        let symptom = if allocation.has_failed() {
            Symptom::new(Code::SetupFailed, name, format!("{name} failed: {}", allocation.client_description))
        } else if allocation.desired_status == DesiredStatus::Evict {
            Symptom::new(
                Code::TaskKilled,
                name,
                format!("{name} was preempted: {}", allocation.desired_description),
            )
        } else if self.vitals.nomads_word(allocation) == Some(false)
            && !allocation.is_wanted()
            && !was_timed_out(allocation)
        {
            Symptom::new(Code::TaskKilled, name, format!("{name} was stopped before it had become healthy"))
        } else if self.vitals.nomads_word(allocation) == Some(false) {
            let message = format!("{name} was not healthy by its healthy_deadline");
            let consul: Vec<&str> = self.group.checks(false).map(|check| check.name.as_str()).collect();
            let hint = match consul.as_slice() {
                [] => "if it is only slow to start, raise healthy_deadline".to_owned(),
                _ => format!(
                    "Nomad's API does not show Consul checks: look in Consul at {}",
                    words::some_of(consul, 5)
                ),
            };
            Symptom { hint: Some(hint), ..Symptom::new(Code::DeadlineMissed, name, message) }
        } else {
            cut_short(name, self.group, allocation).filter(|_| self.job.kind().is_batch())?
        };
        Some(Symptom { place: Some(Place::Group(self.group.name.clone())), ..symptom })
    }
}

fn was_timed_out(allocation: &Allocation) -> bool {
    allocation
        .tasks()
        .flat_map(|(_, state)| &state.events)
        .any(|event| event.display_message.contains("deadline"))
}

fn has_failed(allocation: &Allocation, task: &str) -> bool {
    allocation.tasks().any(|(name, state)| name == task && state.failed)
}

/// Nomad marks a node down a moment before it marks the node's allocations lost.
fn lost<'a>(name: &str, allocation: &Allocation, is_node_down: bool) -> Option<Symptom<'a>> {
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

fn cut_short<'a>(name: &str, group: &Group, allocation: &Allocation) -> Option<Symptom<'a>> {
    let is_cut_short =
        allocation.client_status == ClientStatus::Complete && !batch::completed_by_itself(group, allocation);
    let by = if allocation.desired_transition.migrate { "a node drain" } else { "a stop" };
    is_cut_short.then(|| {
        Symptom::new(Code::TaskKilled, name, format!("{name} was killed by {by} before it had finished"))
    })
}
