//! Where in Consul a job's services and keys are.

use crate::nomad::model::{Group, Job, Service, Task};

/// An empty part is that of the settings, or else of the agent that is asked.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub namespace: String,
    pub partition: String,
    pub datacenter: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServiceName {
    pub scope: Scope,
    pub name: String,
}

impl Scope {
    /// As the jobspec has it. Only Nomad Enterprise heeds the namespace.
    pub fn of(job: &Job, group: &Group, task: Option<&Task>) -> Self {
        let blocks = || task.map(|task| &task.consul).into_iter().chain([&group.consul]);
        let namespace = blocks().map(|block| &block.namespace).find(|name| !name.is_empty());
        let partition = blocks().map(|block| &block.partition).find(|name| !name.is_empty());
        Self {
            namespace: namespace.unwrap_or(&job.consul_namespace).clone(),
            partition: partition.cloned().unwrap_or_default(),
            datacenter: String::new(),
        }
    }
}

fn services<'a>(job: &Job, group: &'a Group) -> impl Iterator<Item = (Scope, &'a Service)> {
    let of_tasks = group.tasks.iter().flat_map(|task| task.services.iter().map(move |one| (Some(task), one)));
    let all = group.services.iter().map(|service| (None, service)).chain(of_tasks);
    all.filter(|(_, service)| !service.is_native())
        .map(|(task, service)| (Scope::of(job, group, task), service))
}

/// Those of the group's services, each once.
pub fn scopes(job: &Job, group: &Group) -> Vec<Scope> {
    let mut scopes: Vec<Scope> = services(job, group).map(|(scope, _)| scope).collect();
    scopes.sort();
    scopes.dedup();
    scopes
}

/// The group's services and their sidecars, but for those whose names only the client knows.
pub fn known_names(job: &Job, group: &Group) -> Vec<ServiceName> {
    let mut names = Vec::new();
    for (scope, service) in services(job, group).filter(|(_, service)| !service.is_named_by_client()) {
        let both = [service.name.clone()].into_iter().chain(service.sidecar_name());
        names.extend(both.map(|name| ServiceName { scope: scope.clone(), name }));
    }
    names
}
