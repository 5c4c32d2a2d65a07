//! A forecast of what Nomad will make of an expression.
//!
//! It picks the files to send, the namespace to ask in and the lines to point at. No value computed
//! here becomes part of the job, so a wrong forecast is an error and never a different job.
//!
//! `hcl::eval` cannot make the forecast, and has no hook by which to correct it:
//!
//! | Needed | `hcl::eval` |
//! | --- | --- |
//! | `"2" + 1`, `"true" ? a : b`, `ports[80]` | Converts nothing, so it fails |
//! | `[for key, _ in { b = 1, a = 2 } : key][0]` | Gives `b`, where Nomad sorts and gives `a` |
//! | `try`, sets, a value that only Nomad knows | Has none of them |
//! | The table of files, by call | Its functions have no state, and its tree has no spans |
//! | `1 / 0` and `1 % 0` | Panics |
//! | A bound on the work | Has none, and copies all of `var` at each mention of it |

mod functions;
mod loops;
mod operators;
mod traversal;

use std::collections::HashMap;

use hcl::InternalString;
use hcl::edit::expr::{BinaryOp, BinaryOperator, Expression, FuncCall, UnaryOperator};
use hcl::edit::template::{Directive, Element, Template};

use super::files::Files;
use super::syntax::{Expr, File, MAX_DEPTH};
use super::value::Value;

/// The work allowed, in expressions evaluated and items copied, before every answer is `Unknown`.
const BUDGET: usize = 4_000_000;
const BUDGET_PER_SOURCE_BYTE: usize = 4;
const CONSTANT_BUDGET_PER_BYTE: usize = 16;
const TEXT_BYTES_PER_STEP: usize = 64;
const MAX_RECURSION: usize = MAX_DEPTH + 32;

#[derive(Default)]
pub struct Evaluator<'a> {
    /// `None` for a constant.
    variables: Option<Value>,
    definitions: HashMap<&'a str, Expr<'a>>,
    locals: HashMap<&'a str, Value>,
    scope: Scope,
    depth: usize,
    budget: usize,
    /// The last function whose result could not be forecast.
    obstacle: Option<InternalString>,
    pub files: Files,
}

#[derive(Default)]
struct Scope {
    bound: Vec<(InternalString, Value)>,
    /// Nomad may skip the current expression, or ignore its errors.
    is_uncertain: bool,
    is_in_try: bool,
}

/// The value of an expression that may use no variable or file, such as a default.
pub fn constant(expr: Expr) -> Value {
    let budget = (expr.written().len() + 1) * CONSTANT_BUDGET_PER_BYTE;
    let mut evaluator = Evaluator { budget, ..Evaluator::default() };
    let value = evaluator.evaluate(expr);
    evaluator.affordable(value)
}

impl<'a> Evaluator<'a> {
    pub fn new(file: &'a File, source_bytes: usize, variables: Value) -> Self {
        Self {
            variables: Some(variables),
            definitions: file.locals().collect(),
            budget: BUDGET + BUDGET_PER_SOURCE_BYTE * source_bytes,
            files: Files::on_disk(),
            ..Self::default()
        }
    }

    pub fn spend(&mut self, steps: usize) -> bool {
        self.budget = self.budget.saturating_sub(steps);
        self.budget > 0
    }

    /// Pays for going through a value, which may share its parts and so be far larger than its source.
    fn afford(&mut self, value: &Value, depth: usize) -> bool {
        let size = if let Value::Text(text) = value { text.len() / TEXT_BYTES_PER_STEP } else { 0 };
        depth < MAX_DEPTH
            && self.spend(1 + size)
            && value.children().all(|child| self.afford(child, depth + 1))
    }

    fn affordable(&mut self, value: Value) -> Value {
        if self.afford(&value, 0) { value } else { Value::Unknown }
    }

    fn perhaps<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope.is_uncertain, true);
        let result = run(self);
        self.scope.is_uncertain = outer;
        result
    }

    fn descend(&mut self, run: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.depth >= MAX_RECURSION || !self.spend(1) {
            return Value::Unknown;
        }
        self.depth += 1;
        let value = run(self);
        self.depth -= 1;
        value
    }

    pub fn evaluate(&mut self, expr: Expr) -> Value {
        self.descend(|this| match expr.node() {
            _ if expr.unread().is_some() => Value::Unknown,
            Expression::Null(_) => Value::Null,
            Expression::Bool(value) => Value::Bool(*value.value()),
            Expression::Number(number) => number.as_f64().map_or(Value::Unknown, Value::Number),
            Expression::String(text) => this.affordable(text.as_str().into()),
            Expression::Variable(name) => this.name(name).unwrap_or_else(|| this.left_for_runtime(expr)),
            Expression::StringTemplate(template) => this.template(expr, template),
            Expression::HeredocTemplate(heredoc) => this.template(expr, &heredoc.template),
            Expression::Array(_) | Expression::Object(_) => this.collection(expr),
            Expression::Parenthesis(parenthesis) => this.evaluate(expr.part(parenthesis.inner())),
            Expression::FuncCall(call) => this.call(expr, call),
            Expression::Traversal(traversal) => this.traversal(expr, traversal),
            Expression::ForExpr(each) => this.comprehension(expr, each),
            Expression::Conditional(choice) => this.choose(expr.part(&choice.cond_expr), |this, holds| {
                this.evaluate(expr.part(if holds { &choice.true_expr } else { &choice.false_expr }))
            }),
            Expression::UnaryOp(operation) => {
                let operand = this.evaluate(expr.part(&operation.expr));
                let result = match operation.operator.value() {
                    UnaryOperator::Not => operand.bool().map(|value| Value::Bool(!value)),
                    UnaryOperator::Neg => operand.number().map(|number| Value::Number(0.0 - number)),
                };
                result.unwrap_or_else(|| Value::undecided([&operand]))
            }
            Expression::BinaryOp(operation) => match operation.operator.value() {
                // Some versions of Nomad ignore an error in one side of these.
                BinaryOperator::And | BinaryOperator::Or => this.perhaps(|this| this.chain(expr, operation)),
                _ => this.chain(expr, operation),
            },
        })
    }

    fn binding(&self, name: &str) -> Option<&Value> {
        self.scope.bound.iter().rfind(|(bound, _)| bound.as_str() == name).map(|(_, value)| value)
    }

    fn name(&self, name: &str) -> Option<Value> {
        self.binding(name).cloned().or_else(|| match name {
            "var" => self.variables.clone(),
            "local" => Some(Value::Unknown),
            _ => None,
        })
    }

    /// Nomad keeps `${attr.kernel.name}`, and any other name it does not know, as text.
    fn left_for_runtime(&self, expr: Expr) -> Value {
        if self.variables.is_none() {
            return Value::Failed;
        }
        let written = expr.written();
        let inside = written.strip_prefix("\"${").and_then(|rest| rest.strip_suffix("}\""));
        format!("${{{}}}", inside.unwrap_or(written)).into()
    }

    pub fn local(&mut self, name: &str) -> Value {
        let Some((&name, &definition)) = self.definitions.get_key_value(name) else { return Value::Failed };
        if let Some(known) = self.locals.get(name) {
            return known.clone();
        }
        // What a local that depends on itself sees.
        self.locals.insert(name, Value::Failed);
        let outer = std::mem::take(&mut self.scope);
        let value = self.evaluate(definition);
        let value = self.affordable(value);
        self.scope = outer;
        self.locals.insert(name, value.clone());
        value
    }

    fn collection(&mut self, expr: Expr) -> Value {
        let Some(entries) = expr.entries() else {
            return Value::list(expr.items().into_iter().flatten().map(|item| self.evaluate(item)));
        };
        let entries: Vec<_> =
            entries.map(|(key, value)| (self.evaluate(key), self.evaluate(value))).collect();
        let named = entries.into_iter().map(|(key, value)| Some((key.text()?, value)));
        named.collect::<Option<Vec<_>>>().map_or(Value::Unknown, Value::map)
    }

    /// A loop, because `a + b + c + …` is a tree as deep as the chain is long.
    fn chain(&mut self, expr: Expr, last: &BinaryOp) -> Value {
        let operations: Vec<_> =
            std::iter::successors(Some(last), |one| one.lhs_expr.as_binary_op()).collect();
        let mut operand = |node: &Expression| match node {
            Expression::BinaryOp(tighter) => self.chain(expr, tighter),
            _ => {
                let value = self.evaluate(expr.part(node));
                self.affordable(value)
            }
        };
        let mut value = operand(&operations.last().unwrap_or(&last).lhs_expr);
        for operation in operations.iter().rev() {
            value = operators::apply(&value, *operation.operator.value(), &operand(&operation.rhs_expr));
        }
        value
    }

    fn template(&mut self, expr: Expr, template: &Template) -> Value {
        if let Some(Element::Literal(text)) = template.as_single_element() {
            return self.affordable(text.as_str().into());
        }
        let parts = Value::list(template.iter().map(|element| match element {
            Element::Literal(text) => self.affordable(text.as_str().into()),
            Element::Interpolation(interpolation) => self.evaluate(expr.part(&interpolation.expr)),
            Element::Directive(directive) => self.descend(|this| this.directive(expr, directive)),
        }));
        self.join(parts)
    }

    fn directive(&mut self, expr: Expr, directive: &Directive) -> Value {
        match directive {
            Directive::If(choice) => {
                self.choose(expr.part(&choice.if_expr.cond_expr), |this, holds| match &choice.else_expr {
                    _ if holds => this.template(expr, &choice.if_expr.template),
                    Some(other) => this.template(expr, &other.template),
                    None => "".into(),
                })
            }
            Directive::For(each) => self.repeat(expr, &each.for_expr),
        }
    }

    fn join(&mut self, parts: Value) -> Value {
        let parts = self.affordable(parts);
        let texts = parts.items().and_then(|parts| parts.iter().map(Value::text).collect::<Option<Vec<_>>>());
        texts.map_or_else(|| Value::undecided([&parts]), |texts| texts.concat().into())
    }

    fn choose(&mut self, condition: Expr, branch: impl Fn(&mut Self, bool) -> Value) -> Value {
        let condition = self.evaluate(condition);
        let Some(holds) = condition.bool() else {
            self.perhaps(|this| (branch(this, true), branch(this, false)));
            return Value::undecided([&condition]);
        };
        let value = branch(self, holds);
        // The other branch counts only for its type, which cannot change a string. Skipping it keeps
        // its files, such as another environment's key, from being sent.
        if matches!(value, Value::Text(_)) && !self.scope.is_in_try {
            return value;
        }
        match (self.perhaps(|this| branch(this, !holds)), value.text()) {
            (Value::Text(_), Some(text)) => Value::Text(text),
            _ => value,
        }
    }

    fn call(&mut self, expr: Expr, call: &FuncCall) -> Value {
        let name = expr.function_name(call);
        let arguments: Vec<_> = call.args.iter().map(|argument| expr.part(argument)).collect();
        match (name, arguments.as_slice()) {
            ("try" | "can", _) => return self.catch(name, &arguments),
            ("convert", &[value, to]) => {
                let value = self.evaluate(value);
                return self.affordable(value).convert(to);
            }
            _ => {}
        }
        let mut arguments: Vec<_> = arguments.into_iter().map(|argument| self.evaluate(argument)).collect();
        if let Ok(function) = name.parse() {
            let at = expr.part(expr.node()).span().start;
            return self.files.answer(
                at,
                function,
                &arguments,
                !self.scope.is_uncertain,
                self.obstacle.as_deref(),
            );
        }
        if let Some(last) = arguments.pop_if(|last| call.args.expand_final() && last.items().is_some()) {
            arguments.extend(last.children().cloned());
        }
        // These look at one item, and are often used in a loop over all of them.
        let is_cheap = matches!(name, "lookup" | "element" | "index" | "length");
        if arguments.contains(&Value::Failed)
            || !(is_cheap || arguments.iter().all(|value| self.afford(value, 0)))
        {
            return Value::undecided(&arguments);
        }
        if let Some(value) = functions::call(name, &arguments) {
            return self.affordable(value);
        }
        if !arguments.contains(&Value::Unknown) {
            self.obstacle = Some(name.into());
        }
        Value::Unknown
    }

    fn catch(&mut self, name: &str, arguments: &[Expr]) -> Value {
        let outer = std::mem::replace(&mut self.scope.is_in_try, true);
        let attempts: Vec<_> = self.perhaps(|this| arguments.iter().map(|one| this.evaluate(*one)).collect());
        self.scope.is_in_try = outer;
        match (name, attempts.into_iter().find(|attempt| *attempt != Value::Failed)) {
            (_, Some(Value::Unknown)) => Value::Unknown,
            ("can", success) => Value::Bool(success.is_some()),
            (_, success) => success.unwrap_or(Value::Failed),
        }
    }
}
