//! Every expression of a file, with what surrounds it.

use hcl::edit::expr::{Expression, ForExpr, TraversalOperator};
use hcl::edit::structure::{Block, Structure};
use hcl::edit::template::ForTemplateExpr;
use hcl::edit::visit::{self, Visit};
use hcl::edit::{Decorated, Ident};

use super::error::Span;
use super::tree::{Expr, File};

#[derive(Default)]
pub struct Surroundings {
    /// The names that enclosing `for` expressions and `dynamic` blocks bind.
    pub bound: Vec<String>,
    /// The outermost `try` or `can`, and how many of the names were bound outside it.
    pub catcher: Option<(Span, usize)>,
    /// This expression is the `a` of `a.b` or `a[b]`.
    pub is_accessed: bool,
}

impl Surroundings {
    pub fn binds(&self, name: &str) -> bool {
        self.bound.iter().any(|bound| bound == name)
    }
}

type Callback<'a> = dyn FnMut(Expr, &Surroundings) + 'a;

/// Leaves out plain heredocs, and variable declarations, where Nomad allows neither other variables nor
/// the filesystem.
pub fn visit_file(file: &File, callback: &mut Callback) {
    for block in file.body.blocks().filter(|block| !matches!(block.ident.as_str(), "variable" | "variables"))
    {
        visit_block(file, block, &mut Surroundings::default(), callback);
    }
}

fn visit_block(file: &File, block: &Block, around: &mut Surroundings, callback: &mut Callback) {
    for structure in file.contents(block) {
        match structure {
            Structure::Attribute(attribute) => {
                file.value(attribute)
                    .read_unless_plain(|value| Visitor { value, around, callback }.visit(value));
            }
            Structure::Block(inner) => {
                let outer = around.bound.len();
                around.bound.extend(file.iterator(inner).map(str::to_owned));
                visit_block(file, inner, around, callback);
                around.bound.truncate(outer);
            }
        }
    }
}

struct Visitor<'a, 'c> {
    value: Expr<'a>,
    around: &'a mut Surroundings,
    callback: &'a mut Callback<'c>,
}

impl Visitor<'_, '_> {
    fn visit(&mut self, expr: Expr) {
        (self.callback)(expr, self.around);
        let node = expr.node();
        let first_step = node.as_traversal().and_then(|traversal| traversal.operators.first());
        self.around.is_accessed = first_step.is_some_and(|step| {
            !matches!(step.value(), TraversalOperator::AttrSplat(_) | TraversalOperator::FullSplat(_))
        });
        let catches =
            node.as_func_call().is_some_and(|call| matches!(expr.function_name(call), "try" | "can"));
        let is_outermost = catches && self.around.catcher.is_none();
        if is_outermost {
            self.around.catcher = Some((expr.part(node).span(), self.around.bound.len()));
        }
        visit::visit_expr(self, node);
        if is_outermost {
            self.around.catcher = None;
        }
    }

    fn in_loop(
        &mut self,
        key: Option<&Decorated<Ident>>,
        value: &Decorated<Ident>,
        visit: impl FnOnce(&mut Self),
    ) {
        let outer = self.around.bound.len();
        self.around.bound.extend(key.into_iter().chain([value]).map(|name| name.as_str().to_owned()));
        visit(self);
        self.around.bound.truncate(outer);
    }
}

impl Visit for Visitor<'_, '_> {
    fn visit_expr(&mut self, node: &Expression) {
        self.visit(self.value.part(node));
    }

    fn visit_for_expr(&mut self, each: &ForExpr) {
        self.visit_expr(&each.intro.collection_expr);
        self.in_loop(each.intro.key_var.as_ref(), &each.intro.value_var, |this| {
            let condition = each.cond.as_ref().map(|condition| &condition.expr);
            for node in each.key_expr.iter().chain([&each.value_expr]).chain(condition) {
                this.visit_expr(node);
            }
        });
    }

    // hcl-edit's own walk leaves out the collection.
    fn visit_for_template_expr(&mut self, each: &ForTemplateExpr) {
        self.visit_expr(&each.collection_expr);
        self.in_loop(each.key_var.as_ref(), &each.value_var, |this| this.visit_template(&each.template));
    }
}
