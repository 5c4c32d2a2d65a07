//! The shape of a job in Nomad's API. It spells, orders and checks the fields that it knows, and
//! never removes one that it does not.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;

pub struct Field {
    pub name: &'static str,
    pub of: Type,
    pub always_printed: bool,
}

#[derive(Clone, Copy)]
pub struct Type(&'static str);

pub enum Form {
    Text,
    Integer,
    Bool,
    List(Type),
    Map(Type),
    Struct(&'static [Field]),
    Any,
}

pub const JOB: Type = Type("Job");
pub const ANY: Type = Type("any");

static STRUCTS: LazyLock<HashMap<&str, Vec<Field>>> = LazyLock::new(|| {
    let mut structs: HashMap<_, Vec<_>> = HashMap::new();
    let mut current = "";
    let lines = include_str!("fields.txt").lines().filter(|line| !line.starts_with('#'));
    for word in lines.flat_map(str::split_ascii_whitespace) {
        let Some((name, of)) = word.split_once(':') else {
            current = word;
            continue;
        };
        let optional = of.strip_suffix('?');
        let field = Field { name, of: Type(optional.unwrap_or(of)), always_printed: optional.is_none() };
        structs.entry(current).or_default().push(field);
    }
    structs
});

impl Type {
    pub fn form(self) -> Form {
        let name = self.0.strip_prefix('*').unwrap_or(self.0);
        match (name, name.split_at_checked(2)) {
            ("string", _) => Form::Text,
            ("int", _) => Form::Integer,
            ("bool", _) => Form::Bool,
            (_, Some(("[]", item))) => Form::List(Self(item)),
            (_, Some(("{}", item))) => Form::Map(Self(item)),
            _ => STRUCTS.get(name).map_or(Form::Any, |fields| Form::Struct(fields)),
        }
    }

    /// What Go holds in a field that was not given.
    pub fn zero(self) -> Value {
        if self.0.starts_with('*') {
            return Value::Null;
        }
        match self.form() {
            Form::Text => "".into(),
            Form::Integer => 0.into(),
            Form::Bool => false.into(),
            Form::Struct(_) => Value::Object(serde_json::Map::new()),
            Form::List(_) | Form::Map(_) | Form::Any => Value::Null,
        }
    }
}
