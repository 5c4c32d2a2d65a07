//! Jobs that are already in the JSON of Nomad's API.

mod render;
mod schema;

use serde_json::{Map, Value};

pub use render::render;
use schema::{ANY, Field, Form, JOB, Type};

use super::problem::{MAX_PROBLEMS, Problem};
use super::source::Source;
use super::syntax::json::{self, Json, Member, Ranged};

/// The job in `root`, wrapped or bare, unless `root` is HCL in its JSON syntax.
pub fn find_job<'a>(root: &'a Json) -> Option<&'a Json<'a>> {
    // In HCL these would be job names, with an object as their value.
    let has = |job: &Json, names: &[&str]| {
        names.iter().any(|name| {
            json::field(job, name).is_some_and(|field| {
                json::text(&field.value).is_some() || *name == "TaskGroups" && !json::is_object(&field.value)
            })
        })
    };
    match json::field(root, "Job").filter(|wrapper| json::is_object(&wrapper.value)) {
        Some(wrapper) => (wrapper.name.as_str() != "job"
            || has(&wrapper.value, &["ID", "Name", "TaskGroups"]))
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
            .problem(json.start(), "this JSON job has no \"ID\"")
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
        let number = json::number(json);
        Ok(match (json, of.form()) {
            (Json::NullKeyword(_), _) => Value::Null,
            (Json::BooleanLit(bool), Form::Bool | Form::Any) => bool.value.into(),
            (Json::StringLit(text), Form::Text | Form::Any) => Value::from(&*text.value),
            (Json::NumberLit(_), Form::Any) => number.into(),
            (_, Form::Integer) if number.as_ref().is_some_and(|number| !number.is_f64()) => number.into(),
            (Json::Array(array), Form::List(item)) => self.list(&array.elements, item, name)?,
            (Json::Array(array), Form::Any) => self.list(&array.elements, ANY, name)?,
            (Json::Object(object), Form::Map(item)) => self.map(&object.properties, item, name)?,
            (Json::Object(object), Form::Any) => self.map(&object.properties, ANY, name)?,
            (Json::Object(object), Form::Struct(fields)) => self.fields(&object.properties, fields)?,
            (_, form) => {
                let wanted = match form {
                    Form::Text => "a string",
                    Form::Integer => "a whole number (for a duration, of nanoseconds)",
                    Form::Bool => "true or false",
                    Form::List(_) => "a list",
                    Form::Map(_) | Form::Struct(_) | Form::Any => "an object",
                };
                return Err(self.source.problem(json.start(), format!("expected {wanted} in {name}")));
            }
        })
    }

    fn list(&mut self, items: &[Json], of: Type, name: &str) -> Result<Value, Problem> {
        items.iter().map(|item| self.value(item, of, name)).collect()
    }

    fn map(&mut self, members: &[Member], of: Type, name: &str) -> Result<Value, Problem> {
        members
            .iter()
            .map(|member| Ok((member.name.as_str(), self.value(&member.value, of, name)?)))
            .collect()
    }

    fn fields(&mut self, members: &[Member], fields: &[Field]) -> Result<Value, Problem> {
        let mut object = Map::new();
        for member in members {
            let key = member.name.as_str();
            let Some(field) = fields.iter().find(|field| field.name.eq_ignore_ascii_case(key)) else {
                self.warn_of_unknown(member, fields);
                object.insert(key.to_owned(), self.value(&member.value, ANY, key)?);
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
                return Err(self.source.problem(member.start(), format!("{} is given twice", field.name)));
            }
        }
        Ok(Value::Object(object))
    }

    fn warn_of_unknown(&mut self, member: &Member, fields: &[Field]) {
        if self.warnings.len() >= MAX_PROBLEMS || matches!(member.value, Json::NullKeyword(_)) {
            return;
        }
        let key = member.name.as_str();
        let message = format!("unknown field {key:?}: Nomad ignores it, unless it is new in your version");
        let warning = self.source.problem(member.start(), message);
        self.warnings.push(warning.suggest_among(key, fields.iter().map(|field| field.name)));
    }
}
