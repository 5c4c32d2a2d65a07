//! When each allocation started and stopped, on the probes' own clock.

use std::collections::{BTreeMap, HashSet};

use crate::diagnose::losses::Life;
use crate::nomad::model::{Allocation, Moment};

/// How long a client may take to tell the servers of an event.
const REPORTING_DELAY: f32 = 2.0;

#[derive(Default)]
pub struct Lives {
    /// By allocation ID.
    all: BTreeMap<String, Life>,
    /// When the last whole look at the jobs began.
    pub seen_at: Option<f32>,
}

impl Lives {
    pub fn all(&self) -> impl Iterator<Item = &Life> + Clone {
        self.all.values()
    }

    /// `epoch` is the runner's time at 0. A node's clock can be wrong, so its stamp only places an event between two looks.
    pub fn observe(&mut self, job: usize, allocations: &[Allocation], epoch: Moment, now: f32) {
        let seen_at = self.seen_at;
        let place = |moment: Moment| match seen_at {
            Some(before) => {
                ((moment.0.saturating_sub(epoch.0) as f64 / 1e9) as f32).clamp(before - REPORTING_DELAY, now)
            }
            None => f32::NEG_INFINITY,
        };
        let listed: HashSet<&str> = allocations.iter().map(|one| one.id.as_str()).collect();
        for (_, life) in
            self.all.iter_mut().filter(|(id, life)| life.job == job && !listed.contains(id.as_str()))
        {
            life.ended.get_or_insert(now);
        }
        for allocation in allocations {
            let life = self.all.entry(allocation.id.clone()).or_insert_with(|| Life {
                job,
                job_id: allocation.job_id.clone(),
                name: format!(
                    "{}{}",
                    allocation.group,
                    allocation.name.rfind('[').map_or("", |at| &allocation.name[at..])
                ),
                node: allocation.node_name.clone(),
                version: allocation.job_version,
                placed: place(allocation.create_time),
                ..Life::default()
            });
            let last = |kind: &str| {
                let events = allocation.tasks().flat_map(|(_, state)| &state.events);
                events.filter(|event| event.kind == kind).map(|event| event.time).max()
            };
            let runs = allocation.tasks().any(|(_, state)| state.is_running());
            let health = &allocation.deployment_status;
            // A prestart task starts too, so the last start counts, until the allocation is healthy or is stopped.
            if runs && life.healthy.or(life.told).is_none() && life.last_start != last("Started") {
                (life.started, life.last_start) = (last("Started").map(place), last("Started"));
            }
            if health.healthy == Some(true) {
                life.healthy
                    .get_or_insert_with(|| place(health.timestamp.0.unwrap_or(allocation.modify_time)));
            }
            if !allocation.is_wanted() && life.ended.is_none() {
                life.told
                    .get_or_insert_with(|| place(allocation.stopped_at().unwrap_or(allocation.modify_time)));
            }
            if !allocation.still_runs() {
                life.ended.get_or_insert_with(|| place(last("Terminated").unwrap_or(allocation.modify_time)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_stop_dates_from_its_first_order() {
        let at = |kind: &str, seconds| json!({"Type": kind, "Time": Moment::from_seconds(seconds).0});
        let events = [at("Started", 1), at("Killing", 3), at("Terminated", 4), at("Killing", 7)];
        let stopped = json!({"ID": "a", "DesiredStatus": "stop", "ClientStatus": "complete", "TaskStates": {"app": {"Events": events}}});
        let mut lives = Lives { seen_at: Some(2.0), ..Lives::default() };
        lives.observe(0, &[serde_json::from_value(stopped).unwrap()], Moment(0), 9.0);
        assert_eq!(Vec::from_iter(lives.all().map(|life| (life.told, life.ended))), [(Some(3.0), Some(4.0))]);
    }
}
