//! The trouble that a plan can see coming, though the job is valid and may fit.

use serde_json::Value;

use super::exposure::Changeover;
use crate::jobspec::{Jobspec, Place};
use crate::nomad::model::{Group, Job, Kind, Plan, Updates};
use crate::nomad::{Version, version};
use crate::result::{Code, Finding};
use crate::verdict::Snapshot;
use crate::words;

const SINGLE_WRITER: [&str; 3] =
    ["single-node-writer", "single-node-single-writer", "multi-node-single-writer"];

/// A job that a deploy would change.
pub struct PlanWarnings<'a> {
    /// As it would be sent, without the server's defaults.
    pub whole: &'a Value,
    pub job: &'a Job,
    pub plan: &'a Plan,
    pub jobspec: Option<&'a Jobspec>,
}

/// Asks for no plan, since a dry run's token may only read.
pub fn warnings_of_restart(current: &Version, snapshot: &Snapshot, is_probed: bool) -> Vec<Finding> {
    let mut plan = Plan::default();
    for group in &current.job.groups {
        let live = snapshot.allocations.iter().filter(|one| one.group == group.name && one.is_live()).count();
        let (most, canary) =
            group.update.as_ref().map_or((0, 0), |update| (update.max_parallel, update.canary));
        let stopped = if most == 0 || current.job.kind() == Kind::System { live } else { live.min(most) };
        let updates =
            Updates { destructive_update: stopped, ignore: live - stopped, canary, ..Updates::default() };
        plan.annotations.updates.insert(group.name.clone(), updates);
    }
    let warnings = PlanWarnings { whole: &current.whole, job: &current.job, plan: &plan, jobspec: None };
    let mut outages = warnings.outages();
    if outages.is_empty() && current.job.kind() == Kind::System {
        let message = "a bad secret can take every node down: Nomad goes on replacing a system job's allocations after one has failed";
        outages.push(
            Finding::warning(Code::WillBeDown, message)
                .hint("try the secret on one node first, with `nomad alloc restart`"),
        );
    }
    [outages, warnings.lost_requests(&current.job, is_probed)].concat()
}

impl PlanWarnings<'_> {
    /// The job with as many allocations as its next update will need at once, if static ports may stand in
    /// the way of that and this plan places no canary to show it.
    pub fn with_canaries_placed(&self) -> Option<Value> {
        let mut larger = self.whole.clone();
        let mut differs = false;
        for (group, whole) in self.job.groups.iter().zip(larger["TaskGroups"].as_array_mut()?) {
            let canaries = self.canaries(group);
            if canaries > 0 && static_port(group).is_some() && self.updates(group).canary == 0 {
                let fields = whole.as_object_mut()?;
                fields.insert("Count".into(), self.count(group).saturating_add(canaries).into());
                fields.remove("Scaling");
                differs = true;
            }
        }
        differs.then_some(larger)
    }

    /// `larger` is the plan of `with_canaries_placed`.
    pub fn warnings(&self, larger: Option<&Plan>) -> Vec<Finding> {
        self.of_each_group(|group| {
            vec![
                self.outage(group),
                self.port_in_use(group, larger),
                self.volume_in_use(group),
                self.unchecked(group),
            ]
        })
    }

    pub fn outages(&self) -> Vec<Finding> {
        self.of_each_group(|group| vec![self.outage(group)])
    }

    pub fn lost_requests(&self, running: &Job, is_probed: bool) -> Vec<Finding> {
        let mut warnings = Vec::new();
        for new in
            self.job.groups.iter().filter(|group| self.count(group) > 0 && self.job.kind().is_long_lived())
        {
            let Updates { destructive_update, canary, .. } = self.updates(new);
            let Some(running) = running.group(&new.name).filter(|_| destructive_update + canary > 0) else {
                continue;
            };
            let has_canaries = self.update_setting(new, "Canary").is_some_and(|canaries| canaries > 0);
            let is_alone = self.job.kind() == Kind::Service
                && running.count.max(self.count(new) as usize) == 1
                && !has_canaries;
            for (warning, place) in
                (Changeover { name: &new.name, new, running, is_alone, has_canaries, is_probed }).warnings()
            {
                let at = self.jobspec.and_then(|jobspec| jobspec.locate(&place));
                warnings.push(Finding { group: Some((&new.name).into()), ..warning }.at(at));
            }
        }
        warnings
    }

    fn of_each_group(&self, find: impl Fn(&Group) -> Vec<Option<Finding>>) -> Vec<Finding> {
        let mut warnings = Vec::new();
        for group in self.job.groups.iter().filter(|group| self.count(group) > 0) {
            let at = self.jobspec.and_then(|jobspec| jobspec.locate(&Place::Group(group.name.clone())));
            for warning in find(group).into_iter().flatten() {
                warnings.push(Finding { group: Some((&group.name).into()), ..warning }.at(at.clone()));
            }
        }
        warnings
    }

    /// Nomad counts what a service's `max_parallel` puts off as ignored. For a system job it may not.
    fn outage(&self, group: &Group) -> Option<Finding> {
        let Updates { destructive_update: stopped, in_place_update, ignore, canary, .. } =
            self.updates(group);
        let is_all_at_once = match (self.job.kind(), self.update_setting(group, "MaxParallel")) {
            (Kind::Service, _) | (Kind::System, Some(0)) => true,
            (Kind::System, Some(most)) => stopped as u64 <= most,
            (Kind::System, None) => stopped == 1 || (group.update.is_none() && self.job.update.is_none()),
            _ => false,
        };
        if !is_all_at_once || stopped == 0 || in_place_update > 0 || ignore > 0 || canary > 0 {
            return None;
        }
        let what = if stopped == 1 {
            "its only allocation".into()
        } else {
            format!("all {stopped} allocations at once")
        };
        let hint = match (stopped, self.job.kind()) {
            (1, Kind::System) => {
                "a system job replaces its allocation in place, so only a second node avoids that"
            }
            (1, _) => "canary = 1 in its `update` block starts the new allocation first",
            _ => "in its `update` block, set max_parallel from 1 to below that number",
        };
        let message = format!("{} will be down: the update stops {what}, with no canary", group.name);
        Some(Finding::warning(Code::WillBeDown, message).hint(hint))
    }

    fn port_in_use(&self, group: &Group, larger: Option<&Plan>) -> Option<Finding> {
        if self.canaries(group) == 0 {
            return None;
        }
        let port = static_port(group)?;
        let plan = if self.updates(group).canary > 0 { self.plan } else { larger? };
        plan.shortages.get(&group.name)?.dimension_exhausted.keys().find(|what| what.contains("port"))?;
        let message = format!(
            "{} has no room for {}: each needs a node on which static port {port} is free",
            group.name,
            if self.canaries(group) == 1 { "a canary" } else { "its canaries" }
        );
        Some(
            Finding::warning(Code::NoRoomForCanary, message)
                .hint("use a dynamic port, add a node, or set canary = 0"),
        )
    }

    fn volume_in_use(&self, group: &Group) -> Option<Finding> {
        // Each node can have a host volume of that name, and lets several allocations write to it unless told not to.
        let volume = group.volumes.values().find(|volume| {
            !volume.read_only
                && SINGLE_WRITER.contains(&volume.access_mode.as_str())
                && (volume.is_csi() || volume.access_mode.ends_with("single-writer"))
        })?;
        let message = format!(
            "{} has no room for a canary beside the old allocation: volume {} is {}",
            group.name, volume.source, volume.access_mode
        );
        (self.canaries(group) > 0)
            .then(|| Finding::warning(Code::NoRoomForCanary, message).hint("set canary = 0"))
    }

    fn unchecked(&self, group: &Group) -> Option<Finding> {
        if self.job.kind() != Kind::Service || group.has_native_checks() || group.has_consul_checks() {
            return None;
        }
        let message = format!(
            "{} has no health check, so a deploy passes once its {} started",
            group.name,
            if group.tasks.len() == 1 {
                "task has".into()
            } else {
                words::count(group.tasks.len(), "task") + " have"
            }
        );
        Some(
            Finding::warning(Code::NoHealthCheck, message).hint("add a `check` block to one of its services"),
        )
    }

    fn updates(&self, group: &Group) -> Updates {
        self.plan.annotations.updates.get(&group.name).cloned().unwrap_or_default()
    }

    /// A system job's canary takes the old allocation's place, and needs no room.
    fn canaries(&self, group: &Group) -> u64 {
        if self.job.kind() == Kind::Service { self.update_setting(group, "Canary").unwrap_or(0) } else { 0 }
    }

    fn count(&self, group: &Group) -> u64 {
        let whole = self.whole_group(group);
        whole["Count"].as_u64().or(whole["Scaling"]["Min"].as_u64()).unwrap_or(1)
    }

    fn update_setting(&self, group: &Group, name: &str) -> Option<u64> {
        version::update_setting(self.whole, self.whole_group(group), name).as_u64()
    }

    fn whole_group(&self, group: &Group) -> &Value {
        let mut all = self.whole["TaskGroups"].as_array().into_iter().flatten();
        all.find(|whole| whole["Name"] == group.name.as_str()).unwrap_or(&Value::Null)
    }
}

fn static_port(group: &Group) -> Option<String> {
    group
        .networks
        .iter()
        .flat_map(|network| &network.reserved_ports)
        .map(|port| port.value.to_string())
        .next()
}
