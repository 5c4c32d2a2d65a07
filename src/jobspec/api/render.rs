//! A job as Go's JSON encoder prints it: fields in their declared order, map keys sorted.

use serde::ser::{Error, Serialize, Serializer};
use serde_json::ser::PrettyFormatter;
use serde_json::value::RawValue;
use serde_json::{Number, Value};

use super::schema::{ANY, Form, JOB, Type};

/// Every version of Nomad writes these, and people do not.
const MARKS_OF_A_COMPLETE_JOB: [&str; 3] = ["Dispatched", "DispatchIdempotencyToken", "NomadTokenID"];
/// serde_json leaves these as they are. In JSON they can only be in a string.
const ESCAPED_BY_GO: [char; 5] = ['<', '>', '&', '\u{2028}', '\u{2029}'];

/// What `nomad job run -output` prints for a bare job.
pub fn render(job: &Value) -> String {
    let fills = !MARKS_OF_A_COMPLETE_JOB.iter().all(|field| job.get(field).is_some());
    let mut printer =
        serde_json::Serializer::with_formatter(Vec::new(), PrettyFormatter::with_indent(b"    "));
    // Writing to memory cannot fail.
    _ = printer.collect_map([("Job", Typed { value: job, of: JOB, fills })]);
    let mut text = String::from_utf8(printer.into_inner()).unwrap_or_default() + "\n";
    for character in ESCAPED_BY_GO {
        if text.contains(character) {
            text = text.replace(character, &format!("\\u{:04x}", u32::from(character)));
        }
    }
    text
}

struct Typed<'a> {
    value: &'a Value,
    of: Type,
    /// Adds the fields that a handwritten JSON job leaves out.
    fills: bool,
}

impl Serialize for Typed<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let typed = |value, of| Typed { value, of, fills: self.fills };
        match (self.value, self.of.form()) {
            (Value::Object(members), Form::Struct(fields)) => {
                // Most fields are absent, and a short search finds that out sooner than a hash does.
                let known = fields.iter().filter_map(|field| {
                    let given = members.iter().find(|(key, _)| *key == field.name).map(|(_, value)| value);
                    let value = given.or((self.fills && field.always_printed).then_some(&Value::Null))?;
                    Some((field.name, typed(value, field.of)))
                });
                let unknown = members
                    .iter()
                    .filter(|(key, _)| fields.iter().all(|field| field.name != *key))
                    .map(|(key, value)| (key.as_str(), typed(value, ANY)));
                out.collect_map(known.chain(unknown))
            }
            (Value::Object(members), form) => {
                let of = if let Form::Map(item) = form { item } else { ANY };
                let mut entries: Vec<_> = members.iter().map(|(key, item)| (key, typed(item, of))).collect();
                entries.sort_by_key(|(key, _)| *key);
                out.collect_map(entries)
            }
            (Value::Array(items), form) => {
                let of = if let Form::List(item) = form { item } else { ANY };
                out.collect_seq(items.iter().map(|item| typed(item, of)))
            }
            (Value::Number(number), _) if number.is_f64() => {
                RawValue::from_string(go_float(number)).map_err(S::Error::custom)?.serialize(out)
            }
            (Value::Null, _) => match self.of.zero() {
                Value::Null => out.serialize_unit(),
                zero => Typed { value: &zero, ..*self }.serialize(out),
            },
            (value, _) => value.serialize(out),
        }
    }
}

fn go_float(number: &Number) -> String {
    match number.as_f64().unwrap_or_default() {
        float if float.abs() >= 1e21 => format!("{float:e}").replace('e', "e+"),
        float if float != 0.0 && float.abs() < 1e-6 => format!("{float:e}"),
        float => float.to_string(),
    }
}
