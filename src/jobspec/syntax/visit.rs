//! Every expression of a file, with what surrounds it.

use super::{Body, Call, Expr, Kind, Step};

#[derive(Default)]
pub struct Surroundings<'a> {
    /// The names that enclosing `for` expressions and `dynamic` blocks bind.
    pub bound: Vec<&'a str>,
    /// The outermost `try` or `can`, and how many of the names were bound outside it.
    pub catcher: Option<(&'a Call, usize)>,
    /// This expression is the `a` of `a.b` or `a[b]`.
    pub is_accessed: bool,
}

type Visitor<'a, 'v> = dyn FnMut(&'a Expr, &Surroundings<'a>) + 'v;

/// Leaves out variable declarations, where Nomad allows neither other variables nor the filesystem.
pub fn visit_body<'a>(file: &'a Body, visitor: &mut Visitor<'a, '_>) {
    for block in file.blocks.iter().filter(|block| !matches!(block.kind.as_str(), "variable" | "variables")) {
        Surroundings::default().body(&block.body, visitor);
    }
}

impl<'a> Surroundings<'a> {
    fn body(&mut self, body: &'a Body, visitor: &mut Visitor<'a, '_>) {
        for attribute in &body.attributes {
            self.expr(&attribute.value, visitor);
        }
        for block in &body.blocks {
            let outer = self.bound.len();
            self.bound.extend(block.iterator());
            self.body(&block.body, visitor);
            self.bound.truncate(outer);
        }
    }

    fn all(&mut self, exprs: impl IntoIterator<Item = &'a Expr>, visitor: &mut Visitor<'a, '_>) {
        for expr in exprs {
            self.expr(expr, visitor);
        }
    }

    fn expr(&mut self, expr: &'a Expr, visitor: &mut Visitor<'a, '_>) {
        visitor(expr, self);
        self.is_accessed = false;
        match &expr.kind {
            Kind::Null
            | Kind::Bool(_)
            | Kind::Number(_)
            | Kind::Text(_)
            | Kind::Name(_)
            | Kind::Unread(_) => {}
            Kind::Template(items) | Kind::List(items) => self.all(items, visitor),
            Kind::Repeat(inner) | Kind::Not(inner) | Kind::Negate(inner) => self.expr(inner, visitor),
            Kind::Object(entries) => self.all(entries.iter().flat_map(|(key, value)| [key, value]), visitor),
            Kind::Conditional(parts) => self.all(parts.iter(), visitor),
            Kind::Operations(first, rest) => {
                self.expr(first, visitor);
                self.all(rest.iter().map(|(_, operand)| operand), visitor);
            }
            Kind::Access(root, steps) => {
                self.is_accessed = matches!(steps.first(), Some(Step::Key(_)));
                self.expr(root, visitor);
                for step in steps {
                    if let Step::Key(key) = step {
                        self.expr(key, visitor);
                    }
                }
            }
            Kind::Call(call) => {
                let outer = self.catcher;
                if call.catches_errors() {
                    self.catcher.get_or_insert((call, self.bound.len()));
                }
                self.all(&call.arguments, visitor);
                self.catcher = outer;
            }
            Kind::For(each) => {
                self.expr(&each.collection, visitor);
                let outer = self.bound.len();
                self.bound.extend(each.key_name.as_deref().into_iter().chain([each.value_name.as_str()]));
                self.all(each.key.iter().chain([&each.value]).chain(&each.condition), visitor);
                self.bound.truncate(outer);
            }
        }
    }
}
