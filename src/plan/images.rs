//! Each tag becomes the digest that it names now, so that a version means one image for good.

use std::time::Duration;

use serde_json::Value;

use super::request::Switch;
use super::submission::Registration;
use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::jobspec::Jobspec;
use crate::nomad::Nomad;
use crate::nomad::images::{self, TaskImage};
use crate::registry::{Absence, ImageName, Login};
use crate::result::{Code, Failure, Finding, Outcome, PinnedImage};
use crate::text::Line;
use crate::{diagnose, parallel};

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

/// What has become of one job's images.
#[derive(Clone, Default)]
pub struct Pinning {
    pub pins: Vec<(TaskImage, String)>,
    /// Those that stay as they are because their registry could not tell, and why.
    pub untold: Vec<(TaskImage, String)>,
    pub warnings: Vec<Finding>,
}

/// What the same task runs now.
pub fn live_of<'a>(image: &TaskImage, live: &'a [TaskImage]) -> Option<&'a TaskImage> {
    live.iter().find(|other| other.owner() == image.owner())
}

/// Pinning such an image would restart a job that nobody has changed, and its tag is unlikely to have moved.
pub fn can_wait(image: &TaskImage, live: &[TaskImage], registration: &Registration) -> bool {
    registration.options.pin_images == Switch::Default
        && registration.saved.is_none()
        && image.digest().is_none()
        && !image.has_moving_tag()
        && live_of(image, live).is_some_and(|live| live.image == image.image)
}

impl Pinning {
    /// A saved plan's pins, whatever the registries say now.
    pub fn planned(job: &Value, planned: &[PinnedImage]) -> Self {
        let pin = |image: TaskImage| {
            let is_it = |one: &&PinnedImage| {
                [&one.group, &one.task, &one.image].map(Clone::clone)
                    == [&image.group, &image.task, &image.image].map(Line::from)
            };
            planned.iter().find(is_it).map(|one| (image.clone(), one.digest.clone()))
        };
        Self { pins: images::of(job).into_iter().filter_map(pin).collect(), ..Self::default() }
    }

    /// `live` are the images of the job as Nomad has it.
    pub fn resolve(
        wanted: Vec<TaskImage>,
        live: &[TaskImage],
        registration: &Registration,
        cluster: &Cluster,
    ) -> Result<Self, Failure> {
        let Registration { jobspec, options, .. } = registration;
        let deadline = Deadline::after(LOOKUP_TIMEOUT);
        let found = parallel::map_all(&wanted, |image| {
            let is_new =
                !live.is_empty() && live_of(image, live).is_none_or(|live| live.image != image.image);
            let needs_pin = options.pin_images != Switch::Off && image.digest().is_none();
            (needs_pin || (is_new && options.preflight == Switch::Default))
                .then(|| look_up(image, cluster, deadline))
        });
        let mut pinning = Self::default();
        let mut errors = Vec::new();
        for (image, found) in wanted.into_iter().zip(found) {
            let own = image.digest().filter(|digest| !digest.contains("${")).map(String::from);
            let pins = options.pin_images != Switch::Off;
            let (is_missing, why) = match found {
                Some(Err(Absence::Missing(why))) => (true, why),
                Some(Err(Absence::Unknown(why))) if own.is_none() => (false, why),
                found => {
                    pinning.pins.extend(
                        own.or(found.and_then(Result::ok)).filter(|_| pins).map(|digest| (image, digest)),
                    );
                    continue;
                }
            };
            let is_strict = options.pin_images == Switch::On && own.is_none();
            let live_pin = live_of(&image, live)
                .filter(|live| pins && own.is_none() && live.has_same_tag_as(&image))
                .and_then(TaskImage::digest);
            let cannot_pin = format!("cannot pin {} of {}: {why}", image.image, image.owner());
            let about = |finding| diagnose::about_image(&image, jobspec, finding);
            match live_pin {
                // An archive has no tag in any registry, so there is nothing to resolve.
                _ if image.is_archive => pinning
                    .warnings
                    .extend(is_strict.then(|| about(Finding::warning(Code::CouldNotTell, cannot_pin)))),
                _ if is_strict && is_missing => errors.push(missing(&image, &why, jobspec)),
                _ if is_strict => errors.push(about(
                    Finding::error(Code::CouldNotTell, cannot_pin).hint(hint_for_unknown(&image)),
                )),
                Some(digest) => {
                    let message = format!("{cannot_pin}; it keeps the digest that runs now");
                    pinning.warnings.push(about(
                        Finding::warning(Code::CouldNotTell, message).hint(hint_for_unknown(&image)),
                    ));
                    pinning.pins.push((image, digest.to_owned()));
                }
                None if is_missing
                    && options.preflight != Switch::Off
                    && is_doomed(&image, live, cluster) =>
                {
                    errors.push(missing(&image, &why, jobspec));
                }
                None => pinning.untold.extend(pins.then_some((image, why))),
            }
        }
        errors.sort_by_key(|finding| finding.code);
        match errors.first().map(|first| first.code) {
            None => Ok(pinning),
            Some(Code::ImageMissing) => Err(Failure { outcome: Outcome::Invalid, findings: errors }),
            Some(_) => Err(Failure { outcome: Outcome::Unknown, findings: errors }),
        }
    }

    /// One digest is one image, so where that is live already it keeps the name that it has.
    pub fn apply(&self, job: &mut Value, live: &[TaskImage], nomad: &Nomad) -> Result<(), Failure> {
        let mut keeps_tags = None;
        for image in images::of(job) {
            let pin = self
                .pins
                .iter()
                .find(|(pinned, _)| pinned.owner() == image.owner())
                .map(|(_, digest)| digest.as_str());
            let Some(digest) = image.digest().or(pin) else { continue };
            match live_of(&image, live)
                .filter(|live| live.digest() == Some(digest) && live.has_same_repository_as(&image))
            {
                Some(live) => image.name_as(live, job),
                None if image.digest().is_some() => {}
                None => {
                    if keeps_tags.is_none() && image.driver == "docker" {
                        keeps_tags = Some(!nomad.may_pull_tag_for_digest()?);
                    }
                    image.pin(job, digest, keeps_tags == Some(true));
                    image.keep_tag(job, keeps_tags == Some(true));
                }
            }
        }
        Ok(())
    }

    pub fn facts(&self) -> impl Iterator<Item = PinnedImage> {
        self.pins.iter().map(|(image, digest)| PinnedImage {
            group: (&image.group).into(),
            task: (&image.task).into(),
            image: (&image.image).into(),
            digest: digest.clone(),
        })
    }
}

/// Nodes can have an image that its registry lacks, such as one that was loaded by hand. That is not how
/// they came by the one that runs now, if the same registry has it.
fn is_doomed(missing: &TaskImage, live: &[TaskImage], cluster: &Cluster) -> bool {
    let registry =
        |image: &TaskImage| ImageName::parse(image.name()).ok().map(|name| name.registry().to_owned());
    let running =
        live_of(missing, live).or_else(|| live.iter().find(|other| other.has_same_repository_as(missing)));
    running.is_some_and(|running| {
        registry(missing).is_none_or(|own| registry(running) == Some(own))
            && look_up(running, cluster, Deadline::after(LOOKUP_TIMEOUT)).is_ok()
    })
}
