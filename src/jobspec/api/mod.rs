//! Jobs that are already in the JSON of Nomad's API.

mod render;
mod schema;

use serde_json::{Map, Value};

pub use render::render;
use schema::{ANY, Field, Form, JOB, Type};

use super::problem::{MAX_PROBLEMS, Problem};
use super::source::Source;
use super::syntax::json::{Json, Member, Shape};

/// The job in `root`, wrapped or bare, unless `root` is HCL in its JSON syntax.
pub fn find_job(root: &Json) -> Option<&Json> {
    // In HCL these would be job names, with an object as their value.
    let has = |json: &Json, names: &[&str]| {
        names.iter().filter_map(|name| json.field(name)).any(|field| {
            field.value.text().is_some()
                || field.key.eq_ignore_ascii_case("TaskGroups") && !field.value.is_object()
        })
    };
    match root.field("Job").filter(|wrapper| wrapper.value.is_object()) {
        Some(wrapper) => (wrapper.key != "job" || has(&wrapper.value, &["ID", "Name", "TaskGroups"]))
            .then_some(&wrapper.value),
        None => has(root, &["ID", "TaskGroups"]).then_some(root),
    }
}

/// The job with its field names in Nomad's own case, and warnings about unknown ones.
pub fn read_job(source: &Source, json: &Json) -> Result<(Value, Vec<Problem>), Problem> {
    let mut reader = Reader { source, warnings: Vec::new() };
    let job = reader.value(json, JOB, "the job")?;
    if job.get("ID").and_then(Value::as_str).is_none_or(str::is_empty) {
        return Err(source
            .problem(json.span.start, "this JSON job has no \"ID\"")
            .hint("Nomad cannot register it"));
    }
    Ok((job, reader.warnings))
}

struct Reader<'a> {
    source: &'a Source,
    warnings: Vec<Problem>,
}

impl Reader<'_> {
    fn value(&mut self, json: &Json, of: Type, name: &str) -> Result<Value, Problem> {
        Ok(match (&json.shape, of.form()) {
            (Shape::Null, _) => Value::Null,
            (Shape::Bool(value), Form::Bool | Form::Any) => Value::Bool(*value),
            (Shape::Text(text), Form::Text | Form::Any) => text.as_str().into(),
            (Shape::Number(number), Form::Any) => number.clone().into(),
            (Shape::Number(number), Form::Integer) if !number.is_f64() => number.clone().into(),
            (Shape::List(items), Form::List(item)) => self.list(items, item, name)?,
            (Shape::List(items), Form::Any) => self.list(items, ANY, name)?,
            (Shape::Object(members), Form::Map(item)) => self.map(members, item, name)?,
            (Shape::Object(members), Form::Any) => self.map(members, ANY, name)?,
            (Shape::Object(members), Form::Struct(fields)) => self.fields(members, fields)?,
            (_, form) => {
                let wanted = match form {
                    Form::Text => "a string",
                    Form::Integer => "a whole number (for a duration, of nanoseconds)",
                    Form::Bool => "true or false",
                    Form::List(_) => "a list",
                    Form::Map(_) | Form::Struct(_) | Form::Any => "an object",
                };
                return Err(self.source.problem(json.span.start, format!("expected {wanted} in {name}")));
            }
        })
    }

    fn list(&mut self, items: &[Json], of: Type, name: &str) -> Result<Value, Problem> {
        items.iter().map(|item| self.value(item, of, name)).collect()
    }

    fn map(&mut self, members: &[Member], of: Type, name: &str) -> Result<Value, Problem> {
        members.iter().map(|member| Ok((member.key.clone(), self.value(&member.value, of, name)?))).collect()
    }

    fn fields(&mut self, members: &[Member], fields: &[Field]) -> Result<Value, Problem> {
        let mut object = Map::new();
        for member in members {
            let Some(field) = fields.iter().find(|field| field.name.eq_ignore_ascii_case(&member.key)) else {
                self.warn_of_unknown(member, fields);
                object.insert(member.key.clone(), self.value(&member.value, ANY, &member.key)?);
                continue;
            };
            let value = self.value(&member.value, field.of, field.name)?;
            // Go lets a later string or number win, but blends two lists or objects into a third.
            let blends = matches!(value, Value::Array(_) | Value::Object(_) | Value::Null);
            let earlier = object.insert(field.name.to_owned(), value);
            if blends
                && earlier
                    .is_some_and(|earlier| !earlier.is_null() && Some(&earlier) != object.get(field.name))
            {
                return Err(self.source.problem(member.at, format!("{} is given twice", field.name)));
            }
        }
        Ok(Value::Object(object))
    }

    fn warn_of_unknown(&mut self, member: &Member, fields: &[Field]) {
        if self.warnings.len() >= MAX_PROBLEMS || matches!(member.value.shape, Shape::Null) {
            return;
        }
        let message =
            format!("unknown field {:?}: Nomad ignores it, unless it is new in your version", member.key);
        let warning = self.source.problem(member.at, message);
        self.warnings.push(warning.suggest_among(&member.key, fields.iter().map(|field| field.name)));
    }
}
