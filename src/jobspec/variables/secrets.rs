//! Reporting the values of `--sensitive-var` variables in each form in which they could be shown.

use unicode_normalization::UnicodeNormalization;

use crate::jobspec::Problem;
use crate::jobspec::eval::{Value, constant};
use crate::jobspec::source::Source;
use crate::jobspec::syntax::{Body, Expr, Kind, parse_expression};

pub struct Secrets<'a> {
    pub names: &'a [String],
    pub report: &'a dyn Fn(&str),
}

impl Secrets<'_> {
    pub fn covers(&self, name: &str) -> bool {
        self.names.iter().any(|sensitive| sensitive == name)
    }

    /// In a file that could not be read to its end, any line may hold a value not yet reported.
    pub fn without_excerpt(&self, problem: Problem) -> Problem {
        if self.names.is_empty() { problem } else { Problem { excerpt: Vec::new(), ..problem } }
    }

    /// After a slip such as a missing line break, a sensitive default may be a part of another value.
    pub fn check_declarations(&self, file: &Body, source: &Source) -> Result<(), Problem> {
        let mut blocks = file.blocks_of("variable").chain(file.blocks_of("variables"));
        match blocks.find_map(|block| block.body.likely_mistake()).filter(|_| !self.names.is_empty()) {
            Some(error) => Err(self.without_excerpt(source.problem(error.at, error.message.as_str()))),
            None => Ok(()),
        }
    }

    /// The text of a `--var` or an environment variable.
    pub fn argument(&self, name: &str, text: &str) {
        if !self.covers(name) {
            return;
        }
        self.text(text);
        let has_parts = |expr: &Expr| matches!(expr.kind, Kind::List(_) | Kind::Object(_) | Kind::Text(_));
        if let Some(expr) = parse_expression(text).ok().filter(has_parts) {
            self.expression(&expr, text);
        }
    }

    /// Reports a value in a file and keeps it out of excerpts, if the variable is sensitive.
    pub fn hide(&self, name: &str, expr: &Expr, source: &mut Source) -> Result<(), Problem> {
        if !self.covers(name) {
            return Ok(());
        }
        if let Kind::Unread(unread) = &expr.kind {
            let message = format!("variable {name:?} cannot be masked: {}", unread.error.message);
            return Err(self.without_excerpt(source.problem(unread.error.at, message)));
        }
        self.expression(expr, &source.text);
        source.hide(expr.span.clone());
        Ok(())
    }

    fn expression(&self, expr: &Expr, source: &str) {
        self.as_written(expr, source);
        self.as_decoded(&constant(expr));
    }

    fn as_written(&self, expr: &Expr, source: &str) {
        let written = source.get(expr.span.clone()).unwrap_or_default();
        match &expr.kind {
            Kind::Null | Kind::Bool(_) => {}
            Kind::List(items) => items.iter().for_each(|item| self.as_written(item, source)),
            Kind::Object(entries) => entries.iter().for_each(|(_, item)| self.as_written(item, source)),
            _ => self.text(without_delimiters(written)),
        }
    }

    fn as_decoded(&self, value: &Value) {
        match value.text() {
            Some(_) if matches!(value, Value::Bool(_)) => {}
            Some(text) => self.text(&text),
            None => value.children().for_each(|child| self.as_decoded(child)),
        }
    }

    fn text(&self, text: &str) {
        // Nomad composes accents, so its copy may differ from the one given.
        let composed: String = text.nfc().collect();
        let mut forms = vec![text, &composed];
        forms.dedup();
        forms.into_iter().filter(|form| !is_commonplace(form)).for_each(self.report);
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
