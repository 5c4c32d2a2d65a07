//! Where a jobspec calls a filesystem function, and which calls cannot be turned into lookups.

use hcl::edit::expr::FuncCall;

use super::function::Function;
use crate::jobspec::problem::Problem;
use crate::jobspec::source::Source;
use crate::jobspec::syntax::{Expr, Span, Surroundings};

const UNREAD_CALL_HINT: &str = "nomad-gate must be able to read a value that calls a filesystem function; \
    if this one is valid, move the call to `locals`";

/// A call, by the spans of its parts in the source.
pub struct Site {
    pub function: Function,
    pub name: Span,
    pub open: Span,
    /// Each with the comma after it.
    pub arguments: Box<[(Span, Option<Span>)]>,
    pub close: Span,
    /// The outermost `try` or `can` around it.
    pub catcher: Option<Span>,
}

impl Site {
    fn new(expr: Expr, call: &FuncCall, function: Function, around: &Surroundings) -> Option<Self> {
        let whole = expr.part(expr.node());
        let argument = |node| (expr.part(node).span(), expr.sign_after(node, ','));
        Some(Self {
            function,
            name: whole.span().start..whole.offset(call.name.name.len()),
            open: expr.sign_after(&call.name.name, '(')?,
            arguments: call.args.iter().map(argument).collect(),
            close: whole.offset(whole.written().strip_suffix(')')?.len())..whole.span().end,
            catcher: around.catcher.clone().map(|(span, _)| span),
        })
    }

    /// Where the server reports that this call has no answer.
    pub fn reach(&self) -> Span {
        self.catcher.clone().unwrap_or(self.name.start..self.close.end)
    }
}

/// Collects the filesystem calls among the expressions that it is shown.
#[derive(Default)]
pub struct SiteFinder {
    sites: Vec<Site>,
    refusal: Option<(usize, Problem)>,
    whole_var: Option<usize>,
}

impl SiteFinder {
    pub fn look_at(&mut self, expr: Expr, around: &Surroundings) {
        let node = expr.node();
        if let Some(unread) = expr.unread() {
            // On the server, such a call would fail where `try` or a condition can hide it.
            if unread.may_call(|name| name.parse::<Function>().is_ok()) {
                let problem = Problem::new(&unread.error.message).hint(UNREAD_CALL_HINT);
                self.refusal.get_or_insert((unread.error.at, problem));
            } else if unread.may_use_whole("var") {
                self.whole_var = Some(expr.span().start);
            }
        }
        let is_var = node.as_variable().is_some_and(|name| name.as_str() == "var");
        if is_var && !around.is_accessed && !around.binds("var") {
            self.whole_var = Some(expr.span().start);
        }
        let Some(call) = node.as_func_call() else { return };
        let Ok(function) = expr.function_name(call).parse() else { return };
        let site = Site::new(expr, call, function, around);
        let reason =
            if site.is_some() { obstacle(expr, call, function, around) } else { Some("cannot be read") };
        if let Some(reason) = reason {
            let problem = Problem::new(format!("{function}() {reason}"));
            self.refusal.get_or_insert((expr.part(node).span().start, problem));
        }
        self.sites.extend(site);
    }

    /// The calls, in the order of the text.
    pub fn finish(mut self, source: &Source) -> Result<Vec<Site>, Problem> {
        if !self.sites.is_empty()
            && let Some(at) = self.whole_var
        {
            let message = "`var` cannot be used as a whole in a jobspec that calls a filesystem function";
            return Err(source.problem(at, message).hint("name each variable: `var.NAME`"));
        }
        self.sites.sort_by_key(|site| site.name.start);
        self.refusal.map_or(Ok(self.sites), |(at, problem)| Err(source.place(at, problem)))
    }
}

fn obstacle(expr: Expr, call: &FuncCall, function: Function, around: &Surroundings) -> Option<&'static str> {
    let is_literal = call.args.iter().all(|argument| expr.part(argument).node().is_str());
    if call.args.expand_final() {
        Some("cannot be given its arguments with `...`; write them out")
    } else if function == Function::FileSet && call.args.len() != 2 {
        Some("takes two arguments, a directory and a pattern")
    } else if function != Function::FileSet && call.args.len() != 1 {
        Some("takes one argument, a path")
    } else if around.binds("var") {
        Some("cannot be called where a loop is named `var`; rename the loop")
    } else if !is_literal && around.catcher.as_ref().is_some_and(|(_, bound)| *bound < around.bound.len()) {
        Some("cannot have a computed path in a `for` inside try() or can(); move the try() into the loop")
    } else {
        None
    }
}
