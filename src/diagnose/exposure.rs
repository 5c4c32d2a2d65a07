//! The ways in which replacing a group's allocations loses requests, as far as its jobs show them.

use std::collections::{BTreeMap, BTreeSet};

use crate::jobspec::Place;
use crate::nomad::model::{Group, Service, Span, Task};
use crate::result::{Code, Finding};

/// One group whose allocations the run replaces.
pub struct Changeover<'a> {
    /// As messages call it.
    pub name: &'a str,
    pub new: &'a Group,
    pub running: &'a Group,
    /// Whether one allocation is all that serves, and goes before its replacement comes.
    pub is_alone: bool,
    pub has_canaries: bool,
    pub is_probed: bool,
}

/// A service, and the task that it is on.
type Placed<'a> = (&'a Service, Option<&'a Task>);

impl Changeover<'_> {
    /// A warning on every job would be ignored, so these are for services that a router reads or a probe visits.
    pub fn warnings(&self) -> Vec<(Finding, Place)> {
        let mut warnings: Vec<(Finding, Place)> = Vec::new();
        for placed @ (service, _) in
            services(self.new).filter(|(service, _)| self.is_probed || is_routed(&service.tags))
        {
            let old = services(self.running)
                .find(|(old, _)| old.name == service.name)
                .or(services(self.running).next());
            let Some(old) = old else { continue };
            for (why, hint) in
                [self.stop(placed, old), self.gap(), self.early_start(placed), self.canary(service, old.0)]
                    .into_iter()
                    .flatten()
            {
                let finding = Finding::warning(
                    Code::MayLoseRequests,
                    format!("{} may lose requests: {why}", self.name),
                )
                .hint(hint);
                if warnings.iter().all(|(known, _)| *known != finding) {
                    warnings.push((
                        finding,
                        Place::Service { group: self.new.name.clone(), name: service.name.clone() },
                    ));
                }
            }
        }
        warnings
    }

    fn stop(&self, new: Placed, old: Placed) -> Option<(String, &'static str)> {
        let (why, hint) = match (is_delayed(self.running, old.1), is_delayed(self.new, new.1)) {
            (true, _) => return None,
            (false, true) => (
                "the running version has no shutdown_delay, and its own is the one that counts",
                "this happens once; ship it when traffic is low",
            ),
            (false, false) if is_set(self.new.shutdown_delay) => (
                "its shutdown_delay is on the group, which does not hold for a task's service",
                "move shutdown_delay to the task",
            ),
            (false, false) => (
                "with no shutdown_delay, it stops before a proxy has noticed",
                "add shutdown_delay = \"20s\" beside the service, or more than your proxy takes to notice",
            ),
        };
        Some((why.into(), hint))
    }

    fn gap(&self) -> Option<(String, &'static str)> {
        self.is_alone.then(|| {
            (
                "its only allocation leaves the service before the next one is in it".into(),
                "set count = 2, or for a deploy, canary = 1",
            )
        })
    }

    /// Consul keeps an instance out until its checks pass. Traefik does not read Nomad's own checks.
    fn early_start(&self, (service, task): Placed) -> Option<(String, &'static str)> {
        let is_guarded = task.is_some() || (!service.is_native() && !service.checks.is_empty());
        let first = self
            .new
            .tasks
            .iter()
            .find(|task| !is_guarded && self.new.runs_once_at("prestart", &task.name))?;
        Some((
            format!("its service is registered while the prestart task {} still runs", first.name),
            "move the service from the group to the task that serves",
        ))
    }

    fn canary(&self, new: &Service, old: &Service) -> Option<(String, &'static str)> {
        let tags = if new.canary_tags.is_empty() { &new.tags } else { &new.canary_tags };
        let (ours, theirs) = (definitions(tags), definitions(&old.tags));
        match ours.iter().find(|(name, tags)| theirs.get(*name).is_some_and(|other| other != *tags)) {
            _ if !self.has_canaries => None,
            Some((name, _)) if is_routed(tags) => Some((
                format!(
                    "its canary defines {name} otherwise than the old version, and Traefik drops both until the promotion"
                ),
                "give the changed one a new name, or set canary_tags = [\"traefik.enable=false\"]",
            )),
            _ if new.canary_tags.is_empty() => Some((
                "with no canary_tags, a canary gets its share of them before anything has judged it".into(),
                "set canary_tags that the router does not read, unless a probe or a metric is to judge that share",
            )),
            _ => None,
        }
    }
}

fn services(group: &Group) -> impl Iterator<Item = Placed<'_>> {
    let of_tasks =
        group.tasks.iter().flat_map(|task| task.services.iter().map(move |service| (service, Some(task))));
    group.services.iter().map(|service| (service, None)).chain(of_tasks)
}

/// By Traefik's tags or Fabio's.
fn is_routed(tags: &[String]) -> bool {
    let has =
        |start: &str| tags.iter().any(|tag| tag.replace(' ', "").to_ascii_lowercase().starts_with(start));
    (has("traefik.") && !has("traefik.enable=false")) || has("urlprefix-")
}

fn is_set(delay: Span) -> bool {
    !delay.duration().is_zero()
}

/// A task's service is held only by that task's delay. A group's is held by the group's too.
fn is_delayed(group: &Group, task: Option<&Task>) -> bool {
    let serves = |task: &&Task| task.lifecycle.as_ref().is_none_or(|lifecycle| lifecycle.sidecar);
    match task {
        Some(task) => is_set(task.shutdown_delay),
        None => {
            is_set(group.shutdown_delay)
                || group.tasks.iter().filter(serves).any(|task| is_set(task.shutdown_delay))
        }
    }
}

/// The tags of each router, service and middleware: `traefik.http.routers.web`.
fn definitions(tags: &[String]) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut all = BTreeMap::<_, BTreeSet<_>>::new();
    for tag in tags.iter().filter(|tag| {
        ["traefik.http.", "traefik.tcp.", "traefik.udp."].iter().any(|start| tag.starts_with(start))
    }) {
        if let Some((end, _)) = tag.match_indices('.').nth(3) {
            all.entry(&tag[..end]).or_default().insert(tag.as_str());
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Each word is one thing that the group has. Its service is on the group, and Traefik reads it, unless a word says otherwise.
    fn group(words: &str) -> Group {
        let has = |word: &str| words.split(' ').any(|one| one == word);
        let delay = |word| if has(word) { json!(20_000_000_000_u64) } else { Value::Null };
        let rule =
            format!("traefik.http.routers.web.rule=Host(`{}`)", if has("other-rule") { "b" } else { "a" });
        let tags = match () {
            () if has("unrouted") => json!(["traefik.enable=false"]),
            () if has("fabio") => json!(["urlprefix-/web"]),
            () => json!(["traefik.enable=true", rule]),
        };
        let canary_tags = if has("hidden") { json!(["traefik.enable=false"]) } else { Value::Null };
        let service = json!([{"Name": "web", "Provider": "nomad", "Tags": tags, "CanaryTags": canary_tags}]);
        let on = |is_here: bool| if is_here { service.clone() } else { Value::Null };
        let mut tasks = vec![
            json!({"Name": "app", "ShutdownDelay": delay("task-delay"), "Services": on(has("on-task"))}),
        ];
        tasks.extend(has("prestart").then(|| json!({"Name": "init", "Lifecycle": {"Hook": "prestart"}})));
        let group = json!({"Name": "web", "ShutdownDelay": delay("delay"), "Services": on(!has("on-task")), "Tasks": tasks});
        serde_json::from_value(group).unwrap()
    }

    #[test]
    fn each_measured_way_to_lose_requests_is_foreseen_and_no_other() {
        for (running, new, expected) in [
            ("", "", "with no shutdown_delay"),
            ("fabio", "fabio", "with no shutdown_delay"),
            ("unrouted", "unrouted alone", ""),
            ("unrouted", "unrouted probed", "with no shutdown_delay"),
            ("delay", "delay", ""),
            ("delay", "", ""),
            ("task-delay", "task-delay", ""),
            ("on-task task-delay", "on-task task-delay prestart", ""),
            ("on-task delay", "on-task delay", "is on the group"),
            ("", "delay", "the running version has no"),
            ("delay", "delay alone", "its only allocation"),
            ("delay", "delay prestart", "the prestart task init"),
            ("delay", "delay canary", "with no canary_tags"),
            ("delay", "delay canary hidden other-rule", ""),
            ("delay", "delay canary other-rule", "defines traefik.http.routers.web otherwise"),
            ("delay", "delay other-rule", ""),
        ] {
            let changeover = Changeover {
                name: "web",
                new: &group(new),
                running: &group(running),
                is_alone: new.contains("alone"),
                has_canaries: new.contains("canary"),
                is_probed: new.contains("probed"),
            };
            let said =
                Vec::from_iter(changeover.warnings().into_iter().map(|(one, _)| one.message.to_string()));
            let is_right = said.len() == usize::from(!expected.is_empty())
                && said.iter().all(|one| one.contains(expected));
            assert!(is_right, "{running} to {new}: {said:?}");
        }
    }
}
