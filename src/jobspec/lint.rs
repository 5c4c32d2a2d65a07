//! Warnings about what Nomad accepts but the author is unlikely to have meant.

use std::collections::HashSet;

use super::causes::{LEVANT_HINT, has_levant_action};
use super::problem::{MAX_PROBLEMS, Problem};
use super::source::Source;
use super::syntax::{Body, Expr, Kind, Step, visit_body};
use super::variables::Declaration;

pub fn warnings(source: &Source, file: &Body, declared: &[Declaration]) -> Vec<Problem> {
    let variables: HashSet<_> = declared.iter().map(|declaration| declaration.name).collect();
    let locals = file.blocks_of("locals").flat_map(|block| &block.body.attributes);
    let locals: HashSet<_> = locals.map(|local| local.name.as_str()).collect();
    let mut may_be_levant = !source.text.contains("left_delimiter");
    let mut found = Vec::new();
    visit_body(file, &mut |expr, around| {
        let is_free = |name: &str| !around.bound.contains(&name);
        let meant = match &expr.kind {
            _ if found.len() >= MAX_PROBLEMS => None,
            Kind::Access(root, steps) => misspelt_root(root, steps).filter(|(root, _)| is_free(root)),
            // A name in capitals is likely to be the task's own environment variable as well.
            Kind::Name(name) if !around.is_accessed && is_free(name) && name.contains(char::is_lowercase) => {
                let root = [("var", &variables), ("local", &locals)]
                    .into_iter()
                    .find(|(_, of)| of.contains(&**name));
                root.map(|(root, _)| (name.as_str(), format!("{root}.{name}")))
            }
            Kind::Text(text) if may_be_levant && has_levant_action(text) => {
                may_be_levant = false;
                let at = expr.span.start + source.slice(expr.span.clone()).find("[[").unwrap_or(0);
                let message =
                    "this looks like an unrendered Levant or Nomad Pack template: `[[ ]]` stays as text";
                found.push(source.problem(at, message).hint(LEVANT_HINT));
                None
            }
            _ => None,
        };
        if let Some((written, meant)) = meant {
            let message = format!("`{written}` is not defined, so Nomad keeps this `${{…}}` as text");
            found.push(source.problem(expr.span.start, message).suggest(&meant));
        }
    });
    found
}

fn misspelt_root<'a>(root: &'a Expr, steps: &[Step]) -> Option<(&'a str, String)> {
    let (Kind::Name(written), Some(Step::Key(Expr { kind: Kind::Text(name), .. }))) =
        (&root.kind, steps.first())
    else {
        return None;
    };
    let meant = match written.to_lowercase().as_str() {
        "var" | "vars" | "variable" | "variables" | "vra" | "val" => "var",
        "local" | "locals" | "loacl" | "locale" => "local",
        _ => return None,
    };
    (written != meant).then(|| (written.as_str(), format!("{meant}.{name}")))
}
