//! Why the scheduler has no room for a group.

use super::{Code, Symptom};
use crate::jobspec::Place;
use crate::nomad::model::{Job, Kind, Shortage};
use crate::words;

/// Nomad remembers that a class of nodes failed a constraint, and gives this for the rest of the class.
const SAME_CLASS: &str = "computed class ineligible";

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
            let (why, place) = (
                format!("{dimension} exhausted on {}", on(nodes)),
                Place::Resources { group: name(), task: None },
            );
            let hint = match job.kind() {
Kind::Batch => "ask for less or add capacity; for a job that runs in waves, set --placement-timeout above one wave",
_ => "ask for less, or add capacity",
};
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
    let same_class = shortage.constraint_filtered.get(SAME_CLASS).copied().unwrap_or(0);
    let constraints: Vec<_> =
        shortage.constraint_filtered.iter().filter(|(text, _)| *text != SAME_CLASS).collect();
    for &(text, &nodes) in &constraints {
        let nodes = if constraints.len() == 1 { nodes.saturating_add(same_class) } else { nodes };
        symptoms.push(if text == "missing drivers" {
            let why = format!("a task's driver is missing on {}", on(nodes));
            symptom(
                Code::DriverMissing,
                "",
                why,
                Place::Group(name()),
                "check `driver`, and `nomad node status -verbose`",
            )
        } else {
            let place = Place::Constraint { group: name(), text: text.clone() };
            let why = format!("constraint {text} rules out {}", on(nodes));
            symptom(
                Code::ConstraintUnmet,
                text,
                why,
                place,
                "change the constraint, or add a node that meets it",
            )
        });
    }
    if symptoms.is_empty() { no_nodes() } else { symptoms }
}
