//! What Nomad accepts but the author is unlikely to have meant.

use std::collections::HashSet;

use hcl::edit::expr::{Expression, Traversal, TraversalOperator};

use super::causes::{LEVANT_HINT, find_levant_action};
use super::problem::{MAX_PROBLEMS, Problem};
use super::source::Source;
use super::syntax::{Expr, File, Surroundings};
use super::variables::declarations;

pub struct Linter<'a> {
    variables: HashSet<&'a str>,
    locals: HashSet<&'a str>,
    may_be_levant: bool,
    /// Each with its offset in the source.
    pub warnings: Vec<(usize, Problem)>,
    /// Those that can only be mistakes: `${vars.x}`, where `x` is declared.
    pub slips: Vec<(usize, Problem)>,
}

impl<'a> Linter<'a> {
    pub fn new(source: &Source, file: &'a File) -> Self {
        Self {
            variables: declarations(file).iter().map(|declaration| declaration.name).collect(),
            locals: file.locals().map(|(name, _)| name).collect(),
            may_be_levant: !source.text.contains("left_delimiter"),
            warnings: Vec::new(),
            slips: Vec::new(),
        }
    }

    pub fn look_at(&mut self, expr: Expr, around: &Surroundings) {
        let slip = match expr.node() {
            _ if self.warnings.len() + self.slips.len() >= MAX_PROBLEMS => None,
            Expression::Traversal(traversal) => misspelt_root(expr, traversal),
            // A name in capitals is likely to be the task's own environment variable as well.
            Expression::Variable(name) if !around.is_accessed && name.contains(char::is_lowercase) => {
                let mut roots = [("var", &self.variables), ("local", &self.locals)].into_iter();
                let root = roots.find(|(_, names)| names.contains(name.as_str()));
                root.map(|(root, _)| (name.as_str(), format!("{root}.{}", name.as_str())))
            }
            Expression::String(_) | Expression::StringTemplate(_) | Expression::HeredocTemplate(_) => {
                return self.look_for_levant(expr);
            }
            _ => None,
        };
        if let Some((written, meant)) = slip.filter(|(written, _)| !around.binds(written)) {
            let message = format!("`{written}` is not defined, so Nomad keeps this `${{…}}` as text");
            let is_declared = match meant.split_once('.') {
                Some(("var", name)) => self.variables.contains(name),
                Some((_, name)) => self.locals.contains(name),
                None => false,
            };
            if is_declared && matches!(expr.node(), Expression::Traversal(_)) {
                let hint = format!("did you mean `{meant}`? If it is meant as text, write `$${{…}}`");
                self.slips.push((expr.span().start, Problem::new(message).hint(hint)));
            } else {
                self.warnings.push((expr.span().start, Problem::new(message).suggest(&meant)));
            }
        }
    }

    fn look_for_levant(&mut self, text: Expr) {
        if self.may_be_levant
            && let Some(at) = find_levant_action(text.written())
        {
            self.may_be_levant = false;
            let message =
                "this looks like an unrendered Levant or Nomad Pack template: `[[ ]]` stays as text";
            self.warnings.push((text.offset(at), Problem::new(message).hint(LEVANT_HINT)));
        }
    }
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
