//! The forecast of `for` expressions, `%{ for }` and `dynamic` blocks.

use std::collections::HashMap;
use std::rc::Rc;

use hcl::edit::expr::ForExpr;
use hcl::edit::structure::Block;
use hcl::edit::template::ForTemplateExpr;
use hcl::edit::{Decorated, Ident};

use super::Evaluator;
use crate::jobspec::syntax::{Expr, File};
use crate::jobspec::value::Value;

/// The head of a `for` expression or directive.
struct Loop<'a> {
    key: Option<&'a Decorated<Ident>>,
    value: &'a Decorated<Ident>,
    collection: Expr<'a>,
    condition: Option<Expr<'a>>,
}

impl Evaluator<'_> {
    /// The text of a `%{ for }`.
    pub(super) fn repeat(&mut self, expr: Expr, each: &ForTemplateExpr) -> Value {
        let collection = expr.part(&each.collection_expr);
        let head = Loop { key: each.key_var.as_ref(), value: &each.value_var, collection, condition: None };
        let rows = self.rows(&head, |this| this.template(expr, &each.template));
        rows.map_or_else(|undecided| undecided, |rows| self.join(Value::list(rows)))
    }

    /// Runs `round` for each item of a collection, or once with nothing known if there is none to go by.
    fn iterate(&mut self, collection: &Value, mut round: impl FnMut(&mut Self, Value, Value)) {
        let Some(pairs) = collection.pairs().filter(|pairs| self.spend(pairs.len())) else {
            let item = Value::undecided([collection]);
            return self.perhaps(|this| round(this, item.clone(), item));
        };
        for (key, value) in pairs {
            round(self, key, value);
        }
    }

    fn with_item(&mut self, head: &Loop, key: Value, value: Value, run: impl FnOnce(&mut Self)) {
        let outer = self.scope.bound.len();
        self.scope.bound.extend(head.key.map(|name| (name.as_str().into(), key)));
        self.scope.bound.push((head.value.as_str().into(), value));
        run(self);
        self.scope.bound.truncate(outer);
    }

    /// One row for each item that passes the condition, or else what is left to say of the loop.
    fn rows<T>(&mut self, head: &Loop, row: impl Fn(&mut Self) -> T) -> Result<Vec<T>, Value> {
        let collection = self.evaluate(head.collection);
        if let Some(condition) = head.condition {
            // Nomad tries the condition once before the loop, even over nothing.
            self.with_item(head, Value::Failed, Value::Failed, |this| {
                this.perhaps(|this| this.evaluate(condition));
            });
        }
        let mut rows = Vec::new();
        let mut is_complete = collection.items().is_some() || collection.entries().is_some();
        self.iterate(&collection, |this, key, value| {
            this.with_item(head, key, value, |this| {
                match head.condition.map_or(Some(true), |condition| this.evaluate(condition).bool()) {
                    Some(true) => rows.push(row(this)),
                    Some(false) => {}
                    None => {
                        this.perhaps(&row);
                        is_complete = false;
                    }
                }
            });
        });
        if is_complete { Ok(rows) } else { Err(Value::undecided([&collection])) }
    }

    pub(super) fn comprehension(&mut self, expr: Expr, each: &ForExpr) -> Value {
        let head = Loop {
            key: each.intro.key_var.as_ref(),
            value: &each.intro.value_var,
            collection: expr.part(&each.intro.collection_expr),
            condition: each.cond.as_ref().map(|condition| expr.part(&condition.expr)),
        };
        let value = expr.part(&each.value_expr);
        let result = match &each.key_expr {
            None => self.rows(&head, |this| this.evaluate(value)).map(Value::list),
            Some(key) => self
                .rows(&head, |this| (this.evaluate(expr.part(key)), this.evaluate(value)))
                .map(|rows| map_of(rows, each.grouping)),
        };
        result.unwrap_or_else(|undecided| undecided)
    }

    /// Calls `visit` for each block that a `dynamic` block stands for, with its iterator bound.
    pub fn expand(&mut self, file: &File, dynamic: &Block, mut visit: impl FnMut(&mut Self)) {
        let collection = file.argument(dynamic, "for_each").map_or(Value::Failed, |each| self.evaluate(each));
        let iterator = file.iterator(dynamic).unwrap_or_default();
        self.iterate(&collection, |this, key, value| {
            let item = Value::map([("key".into(), key), ("value".into(), value)]);
            this.scope.bound.push((iterator.into(), item));
            visit(this);
            this.scope.bound.pop();
        });
    }
}

/// With `is_grouped`, a key has the list of all its values. Without it, the last one.
fn map_of(rows: Vec<(Value, Value)>, is_grouped: bool) -> Value {
    let mut groups: HashMap<Rc<str>, Vec<Value>> = HashMap::new();
    for (key, value) in rows {
        let Some(key) = key.text() else { return Value::Unknown };
        groups.entry(key).or_default().push(value);
    }
    Value::map(groups.into_iter().map(|(key, mut values)| {
        (key, if is_grouped { Value::list(values) } else { values.pop().unwrap_or(Value::Failed) })
    }))
}
