//! Where a jobspec calls a filesystem function, and which calls cannot be turned into lookups.

use hcl::edit::expr::{Expression, FuncCall};

use super::function::Function;
use crate::jobspec::problem::Problem;
use crate::jobspec::source::Source;
use crate::jobspec::syntax::{Expr, File, Span, Surroundings, visit_file};

const UNREAD_CALL_HINT: &str = "nomad-gate must be able to read a value that calls a filesystem function; \
    if this one is valid, move the call to `locals`";

/// A call, by the spans of its parts in the source.
pub struct Site {
    pub function: Function,
    pub name: Span,
    pub open: Span,
    /// Each with the comma after it.
    pub arguments: Vec<(Span, Option<Span>)>,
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

/// The filesystem calls of a file, in order.
pub fn find_sites(source: &Source, file: &File) -> Result<Vec<Site>, Problem> {
    let mut sites = Vec::new();
    let mut refusal = None;
    let mut whole_var = None;
    visit_file(file, &mut |expr, around| match (expr.unread(), expr.node()) {
        // On the server, such a call would fail where `try` or a condition can hide it.
        (Some(unread), _) if unread.may_call(|name| Function::named(name).is_some()) => {
            refusal.get_or_insert_with(|| source.syntax_problem(&unread.error).hint(UNREAD_CALL_HINT));
        }
        (Some(unread), _) if unread.may_use_whole("var") => whole_var = Some(expr.span().start),
        (_, Expression::Variable(name))
            if name.as_str() == "var" && !around.is_accessed && !around.binds("var") =>
        {
            whole_var = Some(expr.span().start);
        }
        (_, Expression::FuncCall(call)) => {
            let Some(function) = Function::named(expr.function_name(call)) else { return };
            let site = Site::new(expr, call, function, around);
            let reason =
                if site.is_some() { obstacle(expr, call, function, around) } else { Some("cannot be read") };
            if let (None, Some(reason)) = (&refusal, reason) {
                let at = expr.part(expr.node()).span().start;
                refusal = Some(source.problem(at, format!("{}() {reason}", function.name())));
            }
            sites.extend(site);
        }
        _ => {}
    });
    if !sites.is_empty()
        && let Some(at) = whole_var
    {
        let message = "`var` cannot be used as a whole in a jobspec that calls a filesystem function";
        return Err(source.problem(at, message).hint("name each variable: `var.NAME`"));
    }
    sites.sort_by_key(|site| site.name.start);
    refusal.map_or(Ok(sites), Err)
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
