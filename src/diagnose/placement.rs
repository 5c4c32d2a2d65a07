//! Why the scheduler has no room for a group.

use super::Symptom;
use crate::jobspec::Place;
use crate::model::Code;
use crate::nomad::model::{Filter, Job, Kind, Shortage};
use crate::words;

const BATCH_ROOM_HINT: &str =
    "ask for less or add capacity; for a job that runs in waves, set --placement-timeout above one wave";

pub fn shortage_symptoms<'a>(group: &str, shortage: Option<&Shortage>, job: &Job) -> Vec<Symptom<'a>> {
    let symptom = |code, variant: &str, why: String, place, hint: &str| Symptom {
        variant: variant.to_owned(),
        place: Some(place),
        hint: Some(hint.to_owned()),
        ..Symptom::new(code, group, format!("{group} cannot be placed: {why}"))
    };
    let no_nodes = || {
        let pool = if job.node_pool.is_empty() { "default" } else { &job.node_pool };
        let datacenters =
            if job.datacenters.is_empty() { "*".to_owned() } else { words::some_of(&job.datacenters, 5) };
        let why = format!("no eligible node is ready in datacenter {datacenters} and node pool {pool}");
        vec![symptom(
            Code::NoNodes,
            "",
            why,
            Place::Datacenters,
            "check `datacenters`, `node_pool` and `nomad node status`",
        )]
    };
    let Some(shortage) = shortage else { return no_nodes() };
    let name = || group.to_owned();
    let on = |nodes: usize| match job.kind() {
        // These are tried a node at a time, and only one attempt is kept.
        Kind::System | Kind::Sysbatch => "a node".to_owned(),
        _ => format!("{nodes} of {}", words::count(shortage.nodes_evaluated.max(nodes), "node")),
    };

    let mut symptoms = Vec::new();
    for (dimension, &nodes) in &shortage.dimension_exhausted {
        symptoms.push(if dimension.starts_with("network") {
            let why = format!("{dimension} on {}", on(nodes));
            symptom(
                Code::PortCollision,
                dimension,
                why,
                Place::Network { group: name() },
                "free the port, or use a dynamic one",
            )
        } else {
            let why = format!("{dimension} exhausted on {}", on(nodes));
            let place = Place::Resources { group: name(), task: None };
            let hint =
                if job.kind() == Kind::Batch { BATCH_ROOM_HINT } else { "ask for less, or add capacity" };
            symptom(Code::ResourcesExhausted, dimension, why, place, hint)
        });
    }
    for quota in &shortage.quota_exhausted {
        let place = Place::Resources { group: name(), task: None };
        symptoms.push(symptom(
            Code::QuotaExhausted,
            quota,
            format!("quota: {quota}"),
            place,
            "raise the quota, or ask for less",
        ));
    }
    // A job for every node is meant to skip those that a constraint rules out.
    if job.kind().runs_on_every_node() && !symptoms.is_empty() {
        return symptoms;
    }
    for (filter, nodes) in shortage.filters() {
        symptoms.push(match filter {
            Filter::MissingDriver => {
                let why = format!("a task's driver is missing on {}", on(nodes));
                let hint = "check `driver`, and `nomad node status -verbose`";
                symptom(Code::DriverMissing, "", why, Place::Group(name()), hint)
            }
            Filter::Constraint(text) => {
                let place = Place::Constraint { group: name(), text: text.to_owned() };
                let why = format!("constraint {text} rules out {}", on(nodes));
                let hint = "change the constraint, or add a node that meets it";
                symptom(Code::ConstraintUnmet, text, why, place, hint)
            }
        });
    }
    if symptoms.is_empty() { no_nodes() } else { symptoms }
}
