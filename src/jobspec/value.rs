//! Values, and HCL's conversions between them.

use std::collections::BTreeMap;
use std::rc::Rc;

use hcl::edit::expr::Expression;

use super::syntax::Expr;
use super::syntax::json::{self, Json};

pub type Entries = BTreeMap<Rc<str>, Value>;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Only Nomad can tell.
    Unknown,
    /// Nomad would report an error.
    Failed,
    Null,
    Bool(bool),
    Number(f64),
    Text(Rc<str>),
    List(Rc<[Value]>),
    Set(Rc<[Value]>),
    Map(Rc<Entries>),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::Number(number as f64)
    }
}

impl From<&Json<'_>> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::NullKeyword(_) => Self::Null,
            Json::BooleanLit(bool) => Self::Bool(bool.value),
            Json::NumberLit(_) => {
                json::number(json).and_then(|number| number.as_f64()).map_or(Self::Unknown, Self::Number)
            }
            Json::StringLit(text) => Self::from(&*text.value),
            Json::Array(array) => Self::list(array.elements.iter().map(Self::from)),
            Json::Object(object) => Self::map(
                object
                    .properties
                    .iter()
                    .map(|member| (member.name.as_str().into(), Self::from(&member.value))),
            ),
        }
    }
}

impl Value {
    pub fn list(items: impl IntoIterator<Item = Value>) -> Self {
        let items: Rc<[Value]> = items.into_iter().collect();
        if items.contains(&Self::Failed) { Self::Failed } else { Self::List(items) }
    }

    pub fn map(entries: impl IntoIterator<Item = (Rc<str>, Value)>) -> Self {
        let entries: Entries = entries.into_iter().collect();
        if entries.values().any(|value| *value == Self::Failed) {
            Self::Failed
        } else {
            Self::Map(entries.into())
        }
    }

    pub fn set(mut items: Vec<Value>) -> Self {
        if items.iter().all(|item| matches!(item, Self::Number(_))) {
            items.sort_by(|a, b| a.number().unwrap_or_default().total_cmp(&b.number().unwrap_or_default()));
        } else {
            items.sort_by_cached_key(Self::text);
        }
        items.dedup();
        Self::Set(items.into())
    }

    pub fn text(&self) -> Option<Rc<str>> {
        match self {
            Self::Text(text) => Some(text.clone()),
            Self::Number(number) => Some(number.to_string().into()),
            Self::Bool(value) => Some(value.to_string().into()),
            _ => None,
        }
    }

    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) => text.parse().ok(),
            _ => None,
        }
    }

    pub fn index(&self) -> Option<usize> {
        self.number().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as usize)
    }

    pub fn bool(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            Self::Text(text) if matches!(&**text, "true" | "1") => Some(true),
            Self::Text(text) if matches!(&**text, "false" | "0") => Some(false),
            _ => None,
        }
    }

    pub fn items(&self) -> Option<&[Value]> {
        match self {
            Self::List(items) | Self::Set(items) => Some(items),
            _ => None,
        }
    }

    pub fn entries(&self) -> Option<&Entries> {
        match self {
            Self::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// The keys and values that `for` and `dynamic` go through.
    pub fn pairs(&self) -> Option<Vec<(Value, Value)>> {
        Some(match self {
            Self::List(items) => {
                items.iter().enumerate().map(|(at, item)| (at.into(), item.clone())).collect()
            }
            Self::Set(items) => items.iter().map(|item| (item.clone(), item.clone())).collect(),
            Self::Map(entries) => {
                entries.iter().map(|(key, item)| (Self::Text(key.clone()), item.clone())).collect()
            }
            _ => return None,
        })
    }

    pub fn children(&self) -> impl Iterator<Item = &Value> {
        self.items().into_iter().flatten().chain(self.entries().into_iter().flat_map(Entries::values))
    }

    pub fn get(&self, key: &Value) -> Value {
        let found = match (self, key) {
            (Self::Failed, _) | (_, Self::Failed) => None,
            (Self::Unknown, _) | (_, Self::Unknown) => return Self::Unknown,
            (Self::List(items), _) => key.index().and_then(|at| items.get(at)),
            (Self::Map(entries), _) => key.text().and_then(|key| entries.get(&key)),
            _ => None,
        };
        found.cloned().unwrap_or(Self::Failed)
    }

    /// What is left to say when `inputs` gave no result.
    pub fn undecided<'a>(inputs: impl IntoIterator<Item = &'a Value>) -> Value {
        if inputs.into_iter().any(|input| *input == Self::Failed) { Self::Failed } else { Self::Unknown }
    }

    /// Converts to a type as written in a `variable` block or in `convert`.
    pub fn convert(&self, to: Expr) -> Value {
        if matches!(self, Self::Unknown | Self::Failed | Self::Null) {
            return self.clone();
        }
        let converted = match to.node() {
            Expression::Variable(name) if name.as_str() == "string" => self.text().map(Self::Text),
            Expression::Variable(name) if name.as_str() == "number" => self.number().map(Self::Number),
            Expression::Variable(name) if name.as_str() == "bool" => self.bool().map(Self::Bool),
            Expression::FuncCall(call) => match (call.args.get(0), call.args.len()) {
                (Some(inner), 1) => self.convert_collection(to.function_name(call), to.part(inner)),
                _ => Some(Self::Unknown),
            },
            _ => Some(self.clone()),
        };
        converted.unwrap_or(Self::Failed)
    }

    /// Converts to the type of another value, as for a variable with a default but no `type`.
    pub fn convert_like(&self, model: &Value) -> Value {
        let converted = match (self, model) {
            (Self::Unknown | Self::Null, _) => Some(self.clone()),
            (_, Self::Text(_)) => self.text().map(Self::Text),
            (_, Self::Number(_)) => self.number().map(Self::Number),
            (_, Self::Bool(_)) => self.bool().map(Self::Bool),
            (Self::List(items), Self::List(models)) => Some(Self::list(
                items.iter().zip(models.iter()).map(|(item, model)| item.convert_like(model)),
            )),
            (Self::Map(entries), Self::Map(models)) => Some(Self::map(
                models
                    .iter()
                    .filter_map(|(key, model)| Some((key.clone(), entries.get(key)?.convert_like(model)))),
            )),
            _ => Some(self.clone()),
        };
        converted.unwrap_or(Self::Failed)
    }

    fn convert_collection(&self, collection: &str, inner: Expr) -> Option<Value> {
        let each_item = || Some(Self::list(self.items()?.iter().map(|item| item.convert(inner))));
        Some(match (collection, inner.items(), inner.entries()) {
            ("list", ..) => each_item()?,
            ("set", ..) => Self::set(each_item()?.items()?.to_vec()),
            ("map", ..) => {
                Self::map(self.entries()?.iter().map(|(key, item)| (key.clone(), item.convert(inner))))
            }
            ("tuple", Some(types), _) => {
                Self::list(self.items()?.iter().zip(types).map(|(item, to)| item.convert(to)))
            }
            ("object", _, Some(fields)) => Self::map(fields.filter_map(|(name, to)| {
                let name = name.node().as_str()?;
                Some((name.into(), self.get(&name.into()).convert(to)))
            })),
            _ => Self::Unknown,
        })
    }
}
