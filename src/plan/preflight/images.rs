//! Whether a job's images exist, and have a build for the nodes that may get them.

use std::collections::BTreeSet;

use super::survey::Survey;
use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::nomad::images::{self, TaskImage};
use crate::nomad::model::Node;
use crate::nomad::{Nomad, Query};
use crate::plan::images::{hint_for_unknown, login, look_up, missing};
use crate::plan::submission::Registration;
use crate::plan::submission::typed;
use crate::registry::Absence;
use crate::result::{Code, Finding};
use crate::verdict::constraints;
use crate::{diagnose, parallel, words};

/// Only a full read of a node gives its attributes.
const MAX_NODES_READ: usize = 20;

pub fn survey(registration: &Registration, cluster: &Cluster, deadline: Deadline) -> Survey {
    let images = images::of(&registration.job);
    if images.is_empty() {
        return Survey::default();
    }
    let nomad = cluster.nomad.for_evidence().retrying_until(deadline);
    let (can_read_nodes, digests) = parallel::both(
        || nomad.read(&Query::any("nodes")).is_ok(),
        || parallel::map_all(&images, |image| look_up(image, cluster, deadline)),
    );
    let findings = parallel::map_all(images.iter().zip(&digests), |(image, digest)| {
        let finding = match digest {
            Ok(_) if can_read_nodes => wrong_architecture(image, registration, cluster, &nomad, deadline)?,
            Ok(_) => return None,
            Err(Absence::Missing(why)) => return Some(missing(image, why, &registration.jobspec)),
            Err(Absence::Unknown(why)) => {
                let message =
                    format!("could not tell whether {} of {} exists: {why}", image.image, image.owner());
                let hint = (!image.is_archive).then(|| hint_for_unknown(image).into());
                Finding { hint, ..Finding::warning(Code::CouldNotTell, message) }
            }
        };
        Some(diagnose::about_image(image, &registration.jobspec, finding))
    });
    Survey { found: digests.iter().flatten().count(), findings: findings.into_iter().flatten().collect() }
}

fn wrong_architecture(
    image: &TaskImage,
    registration: &Registration,
    cluster: &Cluster,
    nomad: &Nomad,
    deadline: Deadline,
) -> Option<Finding> {
    let untold = |why: String| {
        let message = format!("could not tell whether {} is built for the nodes: {why}", image.image);
        Some(Finding::warning(Code::CouldNotTell, message))
    };
    let built = match cluster.registries.architectures(image.name(), login(image), deadline) {
        Ok(built) if built.is_empty() => return None,
        Ok(built) => built,
        Err(Absence::Missing(why) | Absence::Unknown(why)) => return untold(why),
    };
    let mut others = match nomad.nodes_of_other_architectures(&built, &image.driver) {
        Ok(others) => others,
        Err(error) => return untold(error.to_string()),
    };
    let job = typed(&registration.job);
    others.retain(|node| constraints::takes_work_of(node, &job));
    others.truncate(MAX_NODES_READ);
    let mut nodes: Vec<Node> = parallel::map_all(&others, |node| nomad.node(&node.id).ok().flatten())
        .into_iter()
        .flatten()
        .collect();
    nodes.retain(|node| constraints::admit_task(node, &registration.job, &image.group, &image.task));
    nodes.sort_by(|one, other| one.name.cmp(&other.name));
    let lacking: BTreeSet<&String> =
        nodes.iter().filter_map(|node| node.attributes.get("cpu.arch")).collect();
    if lacking.is_empty() {
        return None;
    }
    let message = format!(
        "{} of {} is built for {}, and may be placed on {} ({})",
        image.image,
        image.owner(),
        words::some_of(built, 5),
        words::some_of(lacking, 5),
        words::some_of(nodes.iter().map(|node| &node.name), 3)
    );
    let hint = "build it for that architecture too, or add a constraint on ${attr.cpu.arch}";
    Some(Finding::warning(Code::WrongArchitecture, message).hint(hint))
}

/// Warns of each image that the version to go back to has lost, or may have.
pub fn of_way_back(
    registration: &Registration,
    number: u64,
    cluster: &Cluster,
    deadline: Deadline,
) -> Vec<Finding> {
    let versions =
        cluster.nomad.versions(registration.job["ID"].as_str().unwrap_or_default()).unwrap_or_default();
    let Some(version) = versions.iter().find(|version| version.job.version == number) else {
        return Vec::new();
    };
    let mut images = images::of(&version.whole);
    images.retain(|image| !image.is_archive && !image.is_named_by_client());
    let findings = parallel::map_all(&images, |image| {
        let what =
            format!("a rollback would go back to v{number}, whose {} names {}", image.owner(), image.image);
        Some(match look_up(image, cluster, deadline).err()? {
            Absence::Missing(why) => {
                Finding::warning(Code::RollbackImageMissing, format!("{what}, and {why}"))
                    .hint("only a node that still has the image could run it: push it again")
            }
            Absence::Unknown(why) => Finding::warning(
                Code::CouldNotTell,
                format!("{what}; could not tell whether that exists: {why}"),
            ),
        })
    });
    findings.into_iter().flatten().collect()
}
