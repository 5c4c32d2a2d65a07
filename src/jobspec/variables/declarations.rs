//! The `variable` and `variables` blocks of a jobspec.

use hcl::edit::expr::Expression;

use crate::jobspec::eval::constant;
use crate::jobspec::syntax::{Expr, File, label};
use crate::jobspec::value::Value;

pub struct Declaration<'a> {
    pub name: &'a str,
    pub at: usize,
    pub default: Option<Expr<'a>>,
    declared_type: Option<Expr<'a>>,
}

pub fn declarations(file: &File) -> Vec<Declaration<'_>> {
    let mut found = Vec::new();
    for block in file.body.blocks() {
        match (block.ident.as_str(), label(block)) {
            ("variable", Some(name)) => found.push(Declaration {
                name,
                at: file.span(block).start,
                default: file.argument(block, "default"),
                declared_type: file.argument(block, "type"),
            }),
            ("variables", _) => found.extend(block.body.attributes().map(|short| Declaration {
                name: file.name(short),
                at: file.span(short).start,
                default: Some(file.value(short)),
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
        if let Some(declared) = self.declared_type {
            return match declared.node() {
                _ if declared.unread().is_some() => None,
                Expression::Variable(name) => Some(name.as_str() != "bool"),
                node => Some(!node.is_func_call()),
            };
        }
        let Some(default) = self.default else { return Some(true) };
        match (default.node(), constant(default)) {
            (Expression::Null(_) | Expression::Array(_) | Expression::ForExpr(_), _) => Some(false),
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
