//! What `latest` keeps a deploy or a rollback from doing.

use serde_json::Value;

use crate::jobspec::{Jobspec, Place};
use crate::nomad::Version;
use crate::nomad::images::{self, TaskImage};
use crate::nomad::model::Job;
use crate::result::{Code, Finding};
use crate::words;

const MAX_NAMED: usize = 3;

pub fn about_image(image: &TaskImage, jobspec: &Jobspec, finding: Finding) -> Finding {
    let place = Place::Image { group: image.group.clone(), task: image.task.clone() };
    Finding { group: Some((&image.group).into()), task: Some((&image.task).into()), ..finding }
        .at(jobspec.locate(&place))
}

/// For a job that Nomad has already. Each launch of a periodic or parameterized one pulls anew.
pub fn nothing_pulled(job: &Value, typed: &Job, jobspec: &Jobspec) -> Option<Finding> {
    if typed.kind().has_children() {
        return None;
    }
    let mutable: Vec<TaskImage> = images::of(job).into_iter().filter(TaskImage::is_mutable).collect();
    let message =
        format!("the job is unchanged, so nothing is pulled: a new push to {} does not run", names(&mutable));
    let warning = Finding::warning(Code::MutableImage, message)
        .hint("without --pin-images=false, each new push is a new version");
    Some(about_image(mutable.first()?, jobspec, warning))
}

/// For a rollback from `current` to `source`.
pub fn image_not_restored(source: &Version, current: &Version) -> Option<Finding> {
    let now = images::of(&current.whole);
    let is_shared = |old: &TaskImage| old.is_mutable() && now.iter().any(|new| new.has_same_tag_as(old));
    let shared: Vec<TaskImage> = images::of(&source.whole).into_iter().filter(is_shared).collect();
    let message = format!(
        "the rollback cannot bring the old image back: v{} names {} too, and gets whatever was pushed last",
        source.job.version,
        names(&shared)
    );
    let hint = "push the old image to that tag again; a deploy that can read the registry pins it";
    (!shared.is_empty()).then(|| Finding::warning(Code::MutableImage, message).hint(hint))
}

fn names(images: &[TaskImage]) -> String {
    let mut names: Vec<&str> = images.iter().map(|one| one.image.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    words::some_of(names, MAX_NAMED)
}
