//! `render`: print the job that `deploy` would send.

use std::mem::take;

use serde_json::Value;

use super::images::Pinning;
use super::load::LoadedJob;
use super::request::{Action, Request, Switch};
use super::subjects;
use crate::cluster::Cluster;
use crate::nomad::images;
use crate::result::{Ending, Event, Events, Fact, Failure, Outcome};
use crate::{jobspec, parallel, secrets};

pub fn run(request: &Request, cluster: &Cluster, events: &Events) -> Result<(), Failure> {
    let Action::Deploy(deploy) = &request.action else { return Ok(()) };
    let mut jobs =
        subjects::load(deploy, request.project.as_ref(), false, cluster, events)?.unwrap_or_default().jobs;
    let pinned = parallel::map_all(&mut jobs, |job| {
        let pinned = pin(job, &cluster.for_job(&job.key));
        pinned.map_err(|failure| job.recorder.run(|| Err(failure))).is_ok()
    });
    for job in jobs.iter_mut().filter(|_| !pinned.contains(&false)) {
        if mask(&mut job.registration.job) {
            events.warn("secrets are masked in this job, so it is not fit to be deployed");
        }
        events.send(Event::Document(jobspec::render(&job.registration.job)));
        job.recorder.end(Ok(Ending::new(Outcome::Passed, "rendered")));
    }
    Ok(())
}

/// Only when asked to, since what is printed is often kept and compared.
fn pin(LoadedJob { registration, recorder, .. }: &mut LoadedJob, cluster: &Cluster) -> Result<(), Failure> {
    if registration.options.pin_images == Switch::On {
        let pinning = Pinning::resolve(images::of(&registration.job), &[], registration, cluster)?;
        pinning.apply(&mut registration.job, &[], &cluster.nomad)?;
        pinning.facts().for_each(|image| recorder.tell(Fact::ImagePinned(image)));
        pinning.warnings.into_iter().for_each(|warning| recorder.found(warning));
    }
    Ok(())
}

/// Masking the printed text could break its syntax, so values are masked first. Returns whether any was.
fn mask(value: &mut Value) -> bool {
    let any = |found: bool, inner: &mut Value| mask(inner) | found;
    match value {
        Value::String(text) if secrets::is_in(text) => *text = secrets::mask(take(text)),
        Value::Number(number) if secrets::mask(number.to_string()) == secrets::MASK => {
            *value = secrets::MASK.into();
        }
        Value::Object(fields) => {
            let has_secret_key = fields.keys().any(|key| secrets::is_in(key));
            if has_secret_key {
                *fields = take(fields).into_iter().map(|(key, inner)| (secrets::mask(key), inner)).collect();
            }
            return fields.values_mut().fold(has_secret_key, any);
        }
        Value::Array(items) => return items.iter_mut().fold(false, any),
        _ => return false,
    }
    true
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn masks_every_key_text_and_number_and_says_whether_it_did() {
        secrets::register("render-key");
        secrets::register("80417733");
        for (mut job, masked) in [
            (
                json!({"a": ["x render-key", 80417733], "b": "render-key"}),
                json!({"a": ["x ***", "***"], "b": "***"}),
            ),
            (json!({"render-key": {"a": "render-key"}}), json!({"***": {"a": "***"}})),
            (json!({"a": ["render-key", "plain"], "b": 1}), json!({"a": ["***", "plain"], "b": 1})),
        ] {
            assert!(mask(&mut job));
            assert_eq!(job, masked);
            assert!(!mask(&mut job));
        }
    }
}
