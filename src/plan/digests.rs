//! `--pin-images`: each tag becomes the digest that it names now. Also the look-up that `--preflight` shares.

use std::time::Duration;

use super::submission::Registration;
use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::diagnose;
use crate::jobspec::Jobspec;
use crate::nomad::images::{self, TaskImage};
use crate::parallel;
use crate::registry::{Absence, Login};
use crate::result::Failure;
use crate::result::{Code, Finding, PinnedImage};

/// For all the look-ups that are made together. It leaves time to say so within 10 s.
pub const LOOKUP_TIMEOUT: Duration = Duration::from_secs(9);

pub fn look_up(image: &TaskImage, cluster: &Cluster, deadline: Deadline) -> Result<String, Absence> {
    if image.is_named_by_client() {
        return Err(Absence::Unknown("only the node can fill in its ${...}".into()));
    }
    if image.is_archive {
        return Err(Absence::Unknown("the task loads it from a file".into()));
    }
    match cluster.registries.digest(image.name(), login(image), deadline) {
        Err(Absence::Missing(_)) if image.is_podman_short_name() => Err(Absence::Unknown(
            "Docker Hub does not have it, and Podman may search other registries".into(),
        )),
        found => found,
    }
}

pub fn login(image: &TaskImage) -> Option<Login> {
    Some(Login {
        username: image.auth("username")?.to_owned(),
        password: image.auth("password")?.to_owned(),
        server_address: image.auth("server_address").map(String::from),
    })
}

pub fn missing(image: &TaskImage, why: &str, jobspec: &Jobspec) -> Finding {
    let message = format!("{} names the image {}, and {why}", image.owner(), image.image);
    let finding = Finding::error(Code::ImageMissing, message)
        .hint("check the image's name and tag, and that it was pushed before the deploy");
    diagnose::about_image(image, jobspec, finding)
}

pub fn hint_for_unknown(image: &TaskImage) -> &'static str {
    if image.is_named_by_client() {
        "give the name through a jobspec variable, which is filled in before the deploy"
    } else {
        "check the name, and that this runner can reach the registry and has a login for it"
    }
}

/// What became of one job's images.
#[derive(Default)]
pub struct Pinning {
    pub pinned: Vec<PinnedImage>,
    pub warnings: Vec<Finding>,
    pub errors: Vec<Finding>,
}

pub fn pin(registration: &mut Registration, cluster: &Cluster, deadline: Deadline) -> Pinning {
    let Registration { job, jobspec, options, .. } = registration;
    let images = images::of(job);
    let resolve = |image: &TaskImage| match image.digest().filter(|digest| !digest.contains("${")) {
        None => look_up(image, cluster, deadline),
        // A run that ends here has no preflight, and still has to list every miss.
        Some(digest) => match options.preflight.then(|| look_up(image, cluster, deadline)) {
            Some(Err(missing @ Absence::Missing(_))) => Err(missing),
            _ => Ok(digest.to_owned()),
        },
    };
    let has_docker_tag = images.iter().any(|image| image.driver == "docker" && image.digest().is_none());
    let (drops_tags, digests) = parallel::both(
        || if has_docker_tag { cluster.nomad.may_pull_tag_for_digest() } else { Ok(true) },
        || parallel::map_all(&images, resolve),
    );
    let mut pinning = Pinning::default();
    let keeps_tags = drops_tags.as_ref().is_ok_and(|drops| !drops);
    if let Err(error) = drops_tags {
        pinning.errors.extend(Failure::from(error).findings);
    }
    for (image, digest) in images.iter().zip(digests) {
        match digest {
            Ok(digest) => {
                if image.digest().is_none() {
                    image.pin(job, &digest, keeps_tags);
                }
                pinning.pinned.push(PinnedImage {
                    group: (&image.group).into(),
                    task: (&image.task).into(),
                    image: (&image.image).into(),
                    digest,
                });
            }
            Err(Absence::Missing(why)) => pinning.errors.push(missing(image, &why, jobspec)),
            Err(Absence::Unknown(why)) => {
                let message = format!("cannot pin {} of {}: {why}", image.image, image.owner());
                // An archive has no tag in any registry, so there is nothing to resolve.
                if image.is_archive {
                    let warning = Finding::warning(Code::CouldNotTell, message);
                    pinning.warnings.push(diagnose::about_image(image, jobspec, warning));
                } else {
                    let error = Finding::error(Code::CouldNotTell, message).hint(hint_for_unknown(image));
                    pinning.errors.push(diagnose::about_image(image, jobspec, error));
                }
            }
        }
    }
    pinning
}
