//! A forecast of what Nomad will make of an expression.
//!
//! It picks the files to send, the namespace to ask in and the lines to point at. No value computed
//! here becomes part of the job, so a wrong forecast is an error and never a different job.

mod functions;
mod operators;
mod value;

use std::collections::HashMap;
use std::rc::Rc;

pub use value::Value;

use super::files::{Files, Function};
use super::syntax::{Block, Body, Call, Expr, For, Kind, MAX_DEPTH, Step};

/// The work allowed, in expressions evaluated and items copied, before every answer is `Unknown`.
const BUDGET: usize = 4_000_000;
const BUDGET_PER_SOURCE_BYTE: usize = 4;
const CONSTANT_BUDGET_PER_BYTE: usize = 16;
const TEXT_BYTES_PER_STEP: usize = 64;
const MAX_SPLATS: usize = 4;
const MAX_RECURSION: usize = MAX_DEPTH + 32;

pub struct Evaluator<'a> {
    text: &'a str,
    variables: Value,
    definitions: HashMap<&'a str, &'a Expr>,
    locals: HashMap<&'a str, Value>,
    bound: Vec<(&'a str, Value)>,
    /// Nomad will evaluate the current expression and report its errors.
    certain: bool,
    catching: bool,
    depth: usize,
    budget: usize,
    /// The last function whose result could not be forecast.
    obstacle: Option<&'a str>,
    pub files: Files,
}

/// The value of an expression that may use no variable or function, such as a default.
pub fn constant(expr: &Expr) -> Value {
    let nothing = Body::default();
    let mut evaluator = Evaluator::new("", &nothing, Value::Failed, Files::none());
    evaluator.budget = (expr.span.len() + 1) * CONSTANT_BUDGET_PER_BYTE;
    let value = evaluator.evaluate(expr);
    evaluator.affordable(value)
}

impl<'a> Evaluator<'a> {
    pub fn new(text: &'a str, file: &'a Body, variables: Value, files: Files) -> Self {
        let locals = file.blocks_of("locals").flat_map(|block| &block.body.attributes);
        Self {
            text,
            variables,
            definitions: locals.map(|local| (local.name.as_str(), &local.value)).collect(),
            locals: HashMap::new(),
            bound: Vec::new(),
            certain: true,
            catching: false,
            depth: 0,
            budget: BUDGET + BUDGET_PER_SOURCE_BYTE * text.len(),
            obstacle: None,
            files,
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
        let outer = std::mem::replace(&mut self.certain, false);
        let result = run(self);
        self.certain = outer;
        result
    }

    pub fn evaluate(&mut self, expr: &'a Expr) -> Value {
        if self.depth >= MAX_RECURSION || !self.spend(1) {
            return Value::Unknown;
        }
        self.depth += 1;
        let value = match &expr.kind {
            Kind::Null => Value::Null,
            Kind::Bool(value) => Value::Bool(*value),
            Kind::Number(number) => Value::Number(*number),
            Kind::Text(text) => self.affordable(text.as_str().into()),
            Kind::Name(name) => self.name(name).unwrap_or_else(|| self.left_for_runtime(expr)),
            Kind::Template(parts) => self.template(parts),
            Kind::Repeat(each) => self.repeat(each),
            Kind::List(items) => Value::list(self.evaluate_all(items)),
            Kind::Object(entries) => self.object(entries),
            Kind::Call(call) => self.call(call),
            Kind::Access(root, steps) => self.access(expr, root, steps),
            Kind::Not(operand) => self.unary(operand, |value| Some(Value::Bool(!value.bool()?))),
            Kind::Negate(operand) => self.unary(operand, |value| Some(Value::Number(0.0 - value.number()?))),
            Kind::Operations(first, rest) => self.operations(first, rest),
            Kind::Conditional(parts) => self.conditional(parts),
            Kind::For(each) => self.comprehension(each),
            Kind::Unread(_) => Value::Unknown,
        };
        self.depth -= 1;
        value
    }

    fn evaluate_all(&mut self, exprs: &'a [Expr]) -> Vec<Value> {
        exprs.iter().map(|expr| self.evaluate(expr)).collect()
    }

    fn binding(&self, name: &str) -> Option<&Value> {
        self.bound.iter().rfind(|(bound, _)| *bound == name).map(|(_, value)| value)
    }

    fn name(&self, name: &str) -> Option<Value> {
        self.binding(name).cloned().or_else(|| match name {
            "var" => Some(self.variables.clone()),
            "local" => Some(Value::Unknown),
            _ => None,
        })
    }

    /// Nomad keeps `${attr.kernel.name}`, and any other name it does not know, as text.
    fn left_for_runtime(&self, expr: &Expr) -> Value {
        let Some(written) = self.text.get(expr.span.clone()) else { return Value::Failed };
        let written =
            written.strip_prefix("\"${").and_then(|rest| rest.strip_suffix("}\"")).unwrap_or(written);
        format!("${{{written}}}").into()
    }

    pub fn local(&mut self, name: &str) -> Value {
        let Some((&name, &definition)) = self.definitions.get_key_value(name) else { return Value::Failed };
        if let Some(known) = self.locals.get(name) {
            return known.clone();
        }
        // What a local that depends on itself sees.
        self.locals.insert(name, Value::Failed);
        let outer = (std::mem::take(&mut self.bound), self.certain, self.catching);
        (self.certain, self.catching) = (true, false);
        let value = self.evaluate(definition);
        let value = self.affordable(value);
        (self.bound, self.certain, self.catching) = outer;
        self.locals.insert(name, value.clone());
        value
    }

    fn access(&mut self, whole: &Expr, root: &'a Expr, steps: &'a [Step]) -> Value {
        match (&root.kind, steps) {
            (Kind::Name(name), [Step::Key(key), rest @ ..])
                if name == "local" && self.binding(name).is_none() =>
            {
                let local = self.evaluate(key).text().map_or(Value::Unknown, |name| self.local(&name));
                self.follow(local, rest, 0)
            }
            (Kind::Name(name), _) if self.name(name).is_none() => self.left_for_runtime(whole),
            _ => {
                let root = self.evaluate(root);
                self.follow(root, steps, 0)
            }
        }
    }

    fn follow(&mut self, mut value: Value, mut steps: &'a [Step], splats: usize) -> Value {
        while let Some((step, rest)) = steps.split_first() {
            let (each, after) = match step {
                Step::Key(key) => {
                    (value, steps) = (value.get(&self.evaluate(key)), rest);
                    continue;
                }
                Step::Splat => (rest, &[][..]),
                Step::AttributeSplat(count) => rest.split_at((*count).min(rest.len())),
            };
            let items = match &value {
                Value::Unknown | Value::Failed => return value,
                Value::Null => Vec::new(),
                other => other.items().map_or_else(|| vec![other.clone()], <[Value]>::to_vec),
            };
            if splats > MAX_SPLATS || !self.spend(items.len()) {
                return Value::Unknown;
            }
            (value, steps) =
                (Value::list(items.into_iter().map(|item| self.follow(item, each, splats + 1))), after);
        }
        value
    }

    fn unary(&mut self, operand: &'a Expr, apply: fn(&Value) -> Option<Value>) -> Value {
        let operand = self.evaluate(operand);
        apply(&operand).unwrap_or_else(|| Value::undecided([&operand]))
    }

    fn operations(&mut self, first: &'a Expr, rest: &'a [(&'static str, Expr)]) -> Value {
        // Some versions of Nomad ignore an error in one side of `&&` or `||`.
        let outer = self.certain;
        self.certain &= !rest.iter().any(|(operator, _)| matches!(*operator, "&&" | "||"));
        let mut operand = |expr| {
            let value = self.evaluate(expr);
            self.affordable(value)
        };
        let first = operand(first);
        let rest = rest.iter().map(|(operator, expr)| (*operator, operand(expr))).collect();
        self.certain = outer;
        operators::reduce(first, rest)
    }

    fn template(&mut self, parts: &'a [Expr]) -> Value {
        let parts = Value::list(self.evaluate_all(parts));
        self.join(parts)
    }

    fn repeat(&mut self, each: &'a Expr) -> Value {
        let parts = self.evaluate(each);
        self.join(parts)
    }

    fn join(&mut self, parts: Value) -> Value {
        let parts = self.affordable(parts);
        let texts = parts.items().and_then(|parts| parts.iter().map(Value::text).collect::<Option<Vec<_>>>());
        texts.map_or_else(|| Value::undecided([&parts]), |texts| texts.concat().into())
    }

    fn object(&mut self, entries: &'a [(Expr, Expr)]) -> Value {
        let entries: Vec<_> =
            entries.iter().map(|(key, value)| (self.evaluate(key), self.evaluate(value))).collect();
        let named = entries.into_iter().map(|(key, value)| Some((key.text()?, value)));
        named.collect::<Option<Vec<_>>>().map_or(Value::Unknown, Value::map)
    }

    fn conditional(&mut self, [condition, then, otherwise]: &'a [Expr; 3]) -> Value {
        let condition = self.evaluate(condition);
        let Some(holds) = condition.bool() else {
            self.perhaps(|this| (this.evaluate(then), this.evaluate(otherwise)));
            return Value::undecided([&condition]);
        };
        let (taken, other) = if holds { (then, otherwise) } else { (otherwise, then) };
        let value = self.evaluate(taken);
        // The other branch counts only for its type, which cannot change a string. Skipping it keeps
        // its files, such as another environment's key, from being sent.
        if matches!(value, Value::Text(_)) && !self.catching {
            return value;
        }
        match (self.perhaps(|this| this.evaluate(other)), value.text()) {
            (Value::Text(_), Some(text)) => Value::Text(text),
            _ => value,
        }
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

    fn with_item<T>(
        &mut self,
        each: &'a For,
        key: Value,
        value: Value,
        run: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.bound.len();
        self.bound.extend(each.key_name.as_deref().map(|name| (name, key)));
        self.bound.push((&each.value_name, value));
        let result = run(self);
        self.bound.truncate(outer);
        result
    }

    fn comprehension(&mut self, each: &'a For) -> Value {
        let collection = self.evaluate(&each.collection);
        if let Some(condition) = &each.condition {
            // Nomad tries the condition once before the loop, even over nothing.
            self.with_item(each, Value::Failed, Value::Failed, |this| {
                this.perhaps(|this| this.evaluate(condition))
            });
        }
        let mut rows = Vec::new();
        let mut complete = collection.items().is_some() || collection.entries().is_some();
        self.iterate(&collection, |this, key, value| {
            this.with_item(each, key, value, |this| {
                let row = |this: &mut Self| {
                    (each.key.as_ref().map(|key| this.evaluate(key)), this.evaluate(&each.value))
                };
                match each.condition.as_ref().map_or(Some(true), |condition| this.evaluate(condition).bool())
                {
                    Some(true) => rows.push(row(this)),
                    Some(false) => {}
                    None => {
                        this.perhaps(row);
                        complete = false;
                    }
                }
            });
        });
        if complete { collect(each, rows).unwrap_or(Value::Unknown) } else { Value::undecided([&collection]) }
    }

    /// Calls `visit` for each block that a `dynamic` block stands for, with its iterator bound.
    pub fn expand(&mut self, dynamic: &'a Block, mut visit: impl FnMut(&mut Self)) {
        let collection =
            dynamic.body.attribute("for_each").map_or(Value::Failed, |each| self.evaluate(&each.value));
        let iterator = dynamic.iterator().unwrap_or_default();
        self.iterate(&collection, |this, key, value| {
            let item = Value::map([("key".into(), key), ("value".into(), value)]);
            this.bound.push((iterator, item));
            visit(this);
            this.bound.pop();
        });
    }

    fn call(&mut self, call: &'a Call) -> Value {
        if call.catches_errors() {
            return self.catch(call);
        }
        if let ("convert", [value, to]) = (call.name.as_str(), call.arguments.as_slice()) {
            let value = self.evaluate(value);
            return self.affordable(value).convert(to);
        }
        let mut arguments = self.evaluate_all(&call.arguments);
        if let Some(function) = Function::named(&call.name) {
            return self.files.answer(call, function, &arguments, self.certain, self.obstacle);
        }
        if let Some(last) = arguments.pop_if(|last| call.expands_last && last.items().is_some()) {
            arguments.extend(last.children().cloned());
        }
        // These look at one item, and are often used in a loop over all of them.
        let is_cheap = matches!(call.name.as_str(), "lookup" | "element" | "index" | "length");
        if arguments.contains(&Value::Failed)
            || !(is_cheap || arguments.iter().all(|value| self.afford(value, 0)))
        {
            return Value::undecided(&arguments);
        }
        match functions::call(&call.name, &arguments) {
            Some(value) => self.affordable(value),
            None => {
                if !arguments.contains(&Value::Unknown) {
                    self.obstacle = Some(&call.name);
                }
                Value::Unknown
            }
        }
    }

    fn catch(&mut self, call: &'a Call) -> Value {
        let outer = std::mem::replace(&mut self.catching, true);
        let attempts = self.perhaps(|this| this.evaluate_all(&call.arguments));
        self.catching = outer;
        let first_success = attempts.into_iter().find(|attempt| *attempt != Value::Failed);
        match (call.name.as_str(), first_success) {
            (_, Some(Value::Unknown)) => Value::Unknown,
            ("can", success) => Value::Bool(success.is_some()),
            (_, success) => success.unwrap_or(Value::Failed),
        }
    }
}

fn collect(each: &For, rows: Vec<(Option<Value>, Value)>) -> Option<Value> {
    if each.key.is_none() {
        return Some(Value::list(rows.into_iter().map(|(_, value)| value)));
    }
    let mut groups: HashMap<Rc<str>, Vec<Value>> = HashMap::new();
    for (key, value) in rows {
        groups.entry(key?.text()?).or_default().push(value);
    }
    let merged = |mut values: Vec<Value>| match each.groups {
        true => Value::list(values),
        false => values.pop().unwrap_or(Value::Failed),
    };
    Some(Value::map(groups.into_iter().map(|(key, values)| (key, merged(values)))))
}
