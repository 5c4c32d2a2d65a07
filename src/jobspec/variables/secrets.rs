//! Reporting the values of `--sensitive-var` variables in each form in which they could be shown.

use hcl::edit::expr::Expression;
use hcl::edit::template::Element;
use unicode_normalization::UnicodeNormalization;

use crate::jobspec::eval::constant;
use crate::jobspec::problem::Problem;
use crate::jobspec::source::Source;
use crate::jobspec::syntax::json::{self, Json, Ranged};
use crate::jobspec::syntax::{Expr, File, with_expression};
use crate::jobspec::value::Value;

pub struct Secrets<'a> {
    pub names: &'a [String],
    pub report: &'a dyn Fn(&str),
}

impl Secrets<'_> {
    fn covers(&self, name: &str) -> bool {
        self.names.iter().any(|sensitive| sensitive == name)
    }

    /// In a file that could not be read to its end, any line may hold a value not yet reported.
    pub fn without_excerpt(&self, problem: Problem) -> Problem {
        if self.names.is_empty() { problem } else { problem.without_excerpt() }
    }

    /// After a slip such as a missing line break, a sensitive default may be a part of another value.
    pub fn check_declarations(&self, file: &File, source: &Source) -> Result<(), Problem> {
        let mut blocks = file.body.get_blocks("variable").chain(file.body.get_blocks("variables"));
        match blocks.find_map(|block| file.likely_mistake(Some(block))) {
            Some(error) if !self.names.is_empty() => Err(source.syntax_problem(error).without_excerpt()),
            _ => Ok(()),
        }
    }

    /// The text of a `--var` or an environment variable.
    pub fn argument(&self, name: &str, text: &str) {
        if !self.covers(name) {
            return;
        }
        self.text(text);
        // Text that is no expression has no other form.
        _ = with_expression(text, |expr| {
            let has_parts = match expr.node() {
                Expression::HeredocTemplate(heredoc) => heredoc.template.iter().all(Element::is_literal),
                node => node.is_array() || node.is_str(),
            };
            if has_parts {
                self.expression(expr, text);
            }
        });
    }

    /// Reports a value in a file and keeps it out of excerpts, if the variable is sensitive.
    pub fn hide(&self, name: &str, expr: Expr, source: &mut Source) -> Result<(), Problem> {
        if !self.covers(name) {
            return Ok(());
        }
        if let Some(unread) = expr.unread() {
            let message = format!("variable {name:?} cannot be masked: {}", unread.error.message);
            return Err(source.problem(unread.error.at, message).without_excerpt());
        }
        self.expression(expr, &source.text);
        source.hide(expr.span());
        Ok(())
    }

    /// As [`Self::hide`], for a JSON var-file.
    pub fn hide_json(&self, name: &str, json: &Json, source: &mut Source) {
        if !self.covers(name) {
            return;
        }
        for (part, _) in json::descendants(json) {
            if matches!(part, Json::StringLit(_) | Json::NumberLit(_)) {
                self.text(without_delimiters(source.slice(part.start()..part.end())));
            }
        }
        self.as_decoded(&json.into());
        source.hide(json.start()..json.end());
    }

    fn expression(&self, expr: Expr, source: &str) {
        self.as_written(expr, source);
        self.as_decoded(&constant(expr));
    }

    fn as_written(&self, expr: Expr, source: &str) {
        if !matches!(expr.node(), Expression::Null(_) | Expression::Bool(_) | Expression::Array(_)) {
            self.text(without_delimiters(source.get(expr.span()).unwrap_or_default()));
        }
        let values = expr.entries().into_iter().flatten().map(|(_, value)| value);
        for part in expr.items().into_iter().flatten().chain(values) {
            self.as_written(part, source);
        }
    }

    fn as_decoded(&self, value: &Value) {
        if let Some(text) = value.text() {
            self.text(&text);
        }
        for child in value.children() {
            self.as_decoded(child);
        }
    }

    fn text(&self, text: &str) {
        if is_commonplace(text) {
            return;
        }
        (self.report)(text);
        // Nomad composes accents, so its copy may differ from the one given.
        let composed: String = text.nfc().collect();
        if composed != text {
            (self.report)(&composed);
        }
    }
}

/// Masking it would garble all output, and show by where it did so what the value is.
fn is_commonplace(text: &str) -> bool {
    let is_short_number = text.len() < 4 && text.parse().is_ok_and(f64::is_finite);
    is_short_number || matches!(text, "" | "true" | "false" | "null")
}

fn without_delimiters(written: &str) -> &str {
    let heredoc =
        || Some(written.strip_prefix("<<")?.split_once('\n')?.1.rsplit_once('\n').unwrap_or_default().0);
    heredoc().or_else(|| written.strip_prefix('"')?.strip_suffix('"')).unwrap_or(written)
}
