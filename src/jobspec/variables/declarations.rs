//! The `variable` and `variables` blocks of a jobspec.

use crate::jobspec::eval::{Value, constant};
use crate::jobspec::syntax::{Body, Expr, Kind};

pub struct Declaration<'a> {
    pub name: &'a str,
    pub at: usize,
    pub default: Option<&'a Expr>,
    declared_type: Option<&'a Expr>,
}

pub fn declarations(file: &Body) -> Vec<Declaration<'_>> {
    let mut found = Vec::new();
    for block in &file.blocks {
        let argument = |name| block.body.attribute(name).map(|attribute| &attribute.value);
        match (block.kind.as_str(), block.label()) {
            ("variable", Some(name)) => found.push(Declaration {
                name,
                at: block.span.start,
                default: argument("default"),
                declared_type: argument("type"),
            }),
            ("variables", _) => found.extend(block.body.attributes.iter().map(|short| Declaration {
                name: &short.name,
                at: short.at,
                default: Some(&short.value),
                declared_type: None,
            })),
            _ => {}
        }
    }
    found
}

impl Declaration<'_> {
    /// Whether Nomad takes the text of `--var` as it stands, or reads it as an expression. That goes
    /// by the type, which may be the default's; `None` if it cannot be told.
    pub fn takes_plain_text(&self) -> Option<bool> {
        let default = match (self.declared_type.map(|to| &to.kind), self.default) {
            (Some(Kind::Name(name)), _) => return Some(name != "bool"),
            (Some(Kind::Call(_)), _) => return Some(false),
            (Some(Kind::Unread(_)), _) => return None,
            (Some(_), _) | (None, None) => return Some(true),
            (None, Some(default)) => default,
        };
        match (&default.kind, constant(default)) {
            (Kind::Null | Kind::List(_) | Kind::Object(_) | Kind::For(_), _) => Some(false),
            // Nomad refuses a default that fails, and says why.
            (_, Value::Text(_) | Value::Number(_) | Value::Failed) => Some(true),
            (_, Value::Null | Value::Unknown) => None,
            _ => Some(false),
        }
    }

    pub fn convert(&self, value: Value) -> Value {
        match (self.declared_type, self.default) {
            (Some(to), _) => value.convert(to),
            (None, Some(default)) => value.convert_like(&constant(default)),
            (None, None) => value,
        }
    }
}
