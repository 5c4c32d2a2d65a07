//! `render`: print the job that `deploy` would send.

use super::failure::Failure;
use super::steps::prepare;
use crate::cli::Jobspecs;
use crate::nomad::Nomad;
use crate::outcome::Outcome;
use crate::report::{Event, Events};
use crate::{jobspec, secrets};

pub fn run(paths: &[String], args: &Jobspecs, nomad: &Nomad, events: &Events) -> Result<(), Failure> {
    for (mut record, mut prepared) in prepare::all(paths, args, nomad, events).into_iter().flatten() {
        let original = prepared.job.clone();
        mask_strings(&mut prepared.job);
        if prepared.job != original {
            events.send(Event::Warning(
                "secrets are masked in this job, so it is not fit to be deployed".into(),
            ));
        }
        events.send(Event::Document(jobspec::render(&prepared.job)));
        record.conclude(Outcome::Passed, "rendered");
    }
    Ok(())
}

/// Masking the printed text could break its syntax, so values are masked first.
fn mask_strings(value: &mut serde_json::Value) {
    use serde_json::Value;
    match value {
        Value::String(text) => *text = secrets::mask(std::mem::take(text)),
        Value::Number(number) if secrets::mask(number.to_string()) == secrets::MASK => {
            *value = secrets::MASK.into()
        }
        Value::Array(items) => items.iter_mut().for_each(mask_strings),
        Value::Object(fields) => {
            *fields =
                std::mem::take(fields).into_iter().map(|(key, value)| (secrets::mask(key), value)).collect();
            fields.values_mut().for_each(mask_strings);
        }
        _ => {}
    }
}
