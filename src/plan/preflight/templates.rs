//! Whether the Nomad variables and Consul keys that a job's templates wait for exist.

use std::collections::BTreeSet;

use serde_json::Value;

use super::survey::Survey;
use crate::cluster::Cluster;
use crate::consul::{Consul, Scope};
use crate::deadline::Deadline;
use crate::http::{self, ErrorKind, SHARED_CONNECTIONS};
use crate::jobspec::Place;
use crate::nomad::Nomad;
use crate::nomad::model::Job;
use crate::parallel;
use crate::plan::submission::Registration;
use crate::plan::submission::{keeps_count, typed};
use crate::result::{Code, Finding};
use crate::verdict::constraints;
use crate::verdict::template::{self, Read, Store};

/// A read, and the first template of a task that makes it.
struct Need<'a> {
    group: &'a str,
    task: &'a str,
    position: usize,
    read: Read,
}

pub fn survey(registration: &Registration, cluster: &Cluster, deadline: Deadline) -> Survey {
    let needs = needs(registration);
    let job = typed(&registration.job);
    let findings = parallel::map(&needs, SHARED_CONNECTIONS, |need| {
        let scope = job.group(need.group).map(|group| Scope::of(&job, group, group.task(need.task)));
        let (group, task) = (need.group.to_owned(), need.task.to_owned());
        let finding = examine(need, &job, &scope.unwrap_or_default(), cluster, deadline)?;
        let finding = Finding { group: Some((&group).into()), task: Some((&task).into()), ..finding };
        Some(finding.at(registration.jobspec.locate(&Place::NthTemplate {
            group,
            task,
            position: need.position,
        })))
    });
    let findings: Vec<Finding> = findings.into_iter().flatten().collect();
    Survey { found: needs.len() - findings.len(), findings }
}

fn needs(registration: &Registration) -> Vec<Need<'_>> {
    let mut needs: Vec<Need> = Vec::new();
    for group in items(&registration.job["TaskGroups"]) {
        if group["Count"] == 0 && !keeps_count(group, registration.options.preserve_counts) {
            continue;
        }
        for task in items(&group["Tasks"]) {
            let first_of_task = needs.len();
            for (position, block) in items(&task["Templates"]).enumerate() {
                let (left, right) = (text(block, "LeftDelim", "{{"), text(block, "RightDelim", "}}"));
                for read in template::blocking_reads(text(block, "EmbeddedTmpl", ""), left, right) {
                    if !needs[first_of_task..].iter().any(|known| known.read == read) {
                        needs.push(Need {
                            group: text(group, "Name", ""),
                            task: text(task, "Name", ""),
                            position,
                            read,
                        });
                    }
                }
            }
        }
    }
    needs
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text<'a>(block: &'a Value, field: &str, default: &'a str) -> &'a str {
    block[field].as_str().filter(|text| !text.is_empty()).unwrap_or(default)
}

/// `None` if it exists.
fn examine(need: &Need, job: &Job, scope: &Scope, cluster: &Cluster, deadline: Deadline) -> Option<Finding> {
    let owner = format!("{}/{}", need.group, need.task);
    let (noun, code, create, right) = match need.read.store {
        Store::NomadVariables => (
            "Nomad variable",
            Code::VariableMissing,
            "create it with `nomad var put`, or read it behind nomadVarExists",
            "give the token the variables capability \"read\" on that path",
        ),
        Store::ConsulKeys => (
            "Consul key",
            Code::KeyMissing,
            "create it with `consul kv put`, or read it with keyOrDefault",
            "set CONSUL_HTTP_TOKEN to a token that may read that key",
        ),
    };
    let Some(path) = &need.read.path else {
        let message =
            format!("could not tell whether a {noun} of {owner} exists: the template works out its path");
        return Some(Finding::warning(Code::CouldNotTell, message));
    };
    let exists = match need.read.store {
        _ if deadline.has_passed() => Err(http::Error::new(ErrorKind::Outage, "no answer in time")),
        Store::NomadVariables => has_variable(path, cluster, deadline),
        Store::ConsulKeys => has_key(path, job, scope, cluster, deadline),
    };
    match exists {
        Ok(true) => None,
        Ok(false) => {
            let message = format!("{owner} would wait for the {noun} {path}, which does not exist");
            Some(Finding::error(code, message).hint(create))
        }
        Err(error) => {
            let message = format!("could not tell whether the {noun} {path} of {owner} exists: {error}");
            let hint = if error.kind == ErrorKind::Denied { Some(right) } else { error.hint.as_deref() };
            Some(Finding { hint: hint.map(Into::into), ..Finding::warning(Code::CouldNotTell, message) })
        }
    }
}

/// `path@namespace.region`.
fn has_variable(text: &str, cluster: &Cluster, deadline: Deadline) -> http::Result<bool> {
    let mut nomad = cluster.nomad.for_evidence().retrying_until(deadline);
    let (path, place) = text.trim().split_once('@').unwrap_or((text.trim(), ""));
    let (namespace, region) = place.split_once('.').unwrap_or((place, ""));
    if !namespace.is_empty() {
        nomad = nomad.in_namespace(namespace);
    }
    if !region.is_empty() {
        nomad = nomad.in_region(region);
    }
    nomad.has_variable(path.trim_matches('/'))
}

/// `path@datacenter`.
fn has_key(
    text: &str,
    job: &Job,
    scope: &Scope,
    cluster: &Cluster,
    deadline: Deadline,
) -> http::Result<bool> {
    if text.contains('?') {
        return Err(http::Error::new(ErrorKind::Unusable, "it names a namespace or a partition of its own"));
    }
    let (path, datacenter) = text.split_once('@').unwrap_or((text, ""));
    let consul = cluster.consul.consul()?;
    let datacenters = match datacenter {
        "" => datacenters_of(
            job,
            consul.unless_down()?,
            &cluster.nomad.for_evidence().retrying_until(deadline),
        )?,
        named => vec![named.to_owned()],
    };
    // Nomad's community edition ignores the jobspec's namespace.
    let namespaces = BTreeSet::from([scope.namespace.clone(), String::new()]);
    for datacenter in datacenters {
        for namespace in &namespaces {
            let scope =
                Scope { namespace: namespace.clone(), datacenter: datacenter.clone(), ..scope.clone() };
            if consul.unless_down()?.has_key(path.trim_start_matches('/'), &scope, deadline)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// A template reads keys in its node's datacenter. If the nodes cannot tell, it may be any that Consul knows.
fn datacenters_of(job: &Job, consul: &Consul, nomad: &Nomad) -> http::Result<Vec<String>> {
    let mut known = Vec::new();
    while let Ok(nodes) = nomad.nodes_of_other_consul_datacenters(&known)
        && let Some(listed) = nodes.iter().find(|node| constraints::takes_work_of(node, job))
        && let Some(name) =
            nomad.node(&listed.id)?.and_then(|mut node| node.attributes.remove("consul.datacenter"))
        && !known.contains(&name)
    {
        known.push(name);
    }
    if known.is_empty() { consul.datacenters() } else { Ok(known) }
}
