//! Warnings about what Nomad accepts but the author is unlikely to have meant.

use std::collections::HashSet;

use hcl::edit::expr::{Expression, Traversal, TraversalOperator};

use super::causes::{LEVANT_HINT, find_levant_action};
use super::problem::{MAX_PROBLEMS, Problem};
use super::source::Source;
use super::syntax::{Expr, File, visit_file};
use super::variables::Declaration;

pub fn warnings(source: &Source, file: &File, declared: &[Declaration]) -> Vec<Problem> {
    let variables: HashSet<_> = declared.iter().map(|declaration| declaration.name).collect();
    let locals: HashSet<_> = file.locals().map(|(name, _)| name).collect();
    let mut may_be_levant = !source.text.contains("left_delimiter");
    let mut found = Vec::new();
    visit_file(file, &mut |expr, around| {
        let slip = match expr.node() {
            _ if found.len() >= MAX_PROBLEMS => None,
            Expression::Traversal(traversal) => misspelt_root(expr, traversal),
            // A name in capitals is likely to be the task's own environment variable as well.
            Expression::Variable(name) if !around.is_accessed && name.contains(char::is_lowercase) => {
                let mut roots = [("var", &variables), ("local", &locals)].into_iter();
                let root = roots.find(|(_, names)| names.contains(name.as_str()));
                root.map(|(root, _)| (name.as_str(), format!("{root}.{}", name.as_str())))
            }
            Expression::String(_) | Expression::StringTemplate(_) | Expression::HeredocTemplate(_) => {
                if may_be_levant && let Some(at) = find_levant_action(expr.written()) {
                    may_be_levant = false;
                    let message =
                        "this looks like an unrendered Levant or Nomad Pack template: `[[ ]]` stays as text";
                    found.push(source.problem(expr.offset(at), message).hint(LEVANT_HINT));
                }
                None
            }
            _ => None,
        };
        if let Some((written, meant)) = slip.filter(|(written, _)| !around.binds(written)) {
            let message = format!("`{written}` is not defined, so Nomad keeps this `${{…}}` as text");
            found.push(source.problem(expr.span().start, message).suggest(&meant));
        }
    });
    found
}

/// The root as it is written, and the reference that was meant.
fn misspelt_root<'a>(expr: Expr<'a>, traversal: &'a Traversal) -> Option<(&'a str, String)> {
    let written = expr.part(&traversal.expr).node().as_variable()?.as_str();
    let name = match traversal.operators.first()?.value() {
        TraversalOperator::GetAttr(name) => name.as_str(),
        TraversalOperator::Index(key) => expr.part(key).node().as_str()?,
        _ => return None,
    };
    let meant = match written.to_lowercase().as_str() {
        "var" | "vars" | "variable" | "variables" | "vra" | "val" => "var",
        "local" | "locals" | "loacl" | "locale" => "local",
        _ => return None,
    };
    (written != meant).then(|| (written, format!("{meant}.{name}")))
}
