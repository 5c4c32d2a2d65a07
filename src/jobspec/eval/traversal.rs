//! The forecast of `a.b`, `a[b]` and splats.

use hcl::edit::Decorated;
use hcl::edit::expr::{Expression, Traversal, TraversalOperator};

use super::Evaluator;
use crate::jobspec::syntax::Expr;
use crate::jobspec::value::Value;

const MAX_SPLATS: usize = 4;

impl Evaluator<'_> {
    pub(super) fn traversal(&mut self, expr: Expr, traversal: &Traversal) -> Value {
        let root = expr.part(&traversal.expr);
        let steps = traversal.operators.as_slice();
        if let Expression::Variable(name) = root.node() {
            if self.name(name).is_none() {
                return self.left_for_runtime(expr);
            }
            if name.as_str() == "local"
                && self.binding(name).is_none()
                && let [first, rest @ ..] = steps
                && let Some(key) = self.key(expr, first)
            {
                let local = key.text().map_or(Value::Unknown, |name| self.local(&name));
                return self.follow(expr, local, rest, 0);
            }
        }
        let root = self.evaluate(root);
        self.follow(expr, root, steps, 0)
    }

    /// `None` for a splat.
    fn key(&mut self, expr: Expr, step: &TraversalOperator) -> Option<Value> {
        Some(match step {
            TraversalOperator::GetAttr(name) => self.affordable(name.as_str().into()),
            TraversalOperator::LegacyIndex(index) => self.affordable(Value::Number(*index.value() as f64)),
            TraversalOperator::Index(key) => self.evaluate(expr.part(key)),
            TraversalOperator::AttrSplat(_) | TraversalOperator::FullSplat(_) => return None,
        })
    }

    fn follow(
        &mut self,
        expr: Expr,
        mut value: Value,
        mut steps: &[Decorated<TraversalOperator>],
        splats: usize,
    ) -> Value {
        use TraversalOperator::{FullSplat, GetAttr, LegacyIndex};
        while let Some(step) = steps.split_off_first() {
            if let Some(key) = self.key(expr, step) {
                value = value.get(&key);
                continue;
            }
            let items = match &value {
                Value::Unknown | Value::Failed => return value,
                Value::Null => Vec::new(),
                other => other.items().map_or_else(|| vec![other.clone()], <[Value]>::to_vec),
            };
            if splats > MAX_SPLATS || !self.spend(items.len()) {
                return Value::Unknown;
            }
            // `[*]` applies every later step to each item, and `.*` only those that start with a dot.
            let applies = |later: &&Decorated<TraversalOperator>| {
                matches!((step.value(), later.value()), (FullSplat(_), _) | (_, GetAttr(_) | LegacyIndex(_)))
            };
            let each = steps.split_off(..steps.iter().take_while(applies).count()).unwrap_or_default();
            value = Value::list(items.into_iter().map(|item| self.follow(expr, item, each, splats + 1)));
        }
        value
    }
}
