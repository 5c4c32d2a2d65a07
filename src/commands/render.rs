//! `render`: print the job that `deploy` would send.

use serde_json::Value;

use super::options;
use crate::cli::JobspecArgs;
use crate::engine::{Cluster, load};
use crate::model::{Ending, Event, Events, Outcome, Record, RegisterOptions};
use crate::{jobspec, secrets};

pub fn run(
    paths: &[String],
    args: &JobspecArgs,
    pin_images: bool,
    cluster: &Cluster,
    events: &Events,
) -> Vec<Record> {
    let register = RegisterOptions { pin_images, ..RegisterOptions::default() };
    let jobs = match load::jobs(&options::sources(paths, args), register, cluster, events) {
        Ok(jobs) => jobs,
        Err(records) => return records,
    };
    for job in &jobs {
        let masked = mask(&job.registration.job);
        if masked != job.registration.job {
            events.warn("secrets are masked in this job, so it is not fit to be deployed");
        }
        events.send(Event::Document(jobspec::render(&masked)));
        job.recorder.end(Ok(Ending::new(Outcome::Passed, "rendered")));
    }
    jobs.iter().map(|job| job.recorder.record()).collect()
}

/// Masking the printed text could break its syntax, so values are masked first.
fn mask(value: &Value) -> Value {
    match value {
        Value::String(text) => secrets::mask(text.clone()).into(),
        Value::Number(number) if secrets::mask(number.to_string()) == secrets::MASK => secrets::MASK.into(),
        Value::Array(items) => items.iter().map(mask).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (secrets::mask(key.clone()), mask(value))).collect()
        }
        _ => value.clone(),
    }
}
