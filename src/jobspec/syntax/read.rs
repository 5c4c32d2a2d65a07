//! Reading HCL with hcl-edit.
//!
//! A file's blocks are parsed first, and then each value on its own. So a value that hcl-edit refuses
//! costs only the knowledge of that value.

use std::collections::BTreeMap;
use std::sync::Arc;

use hcl::edit::Span as _;
use hcl::edit::expr::Expression;
use hcl::edit::parser::{self, Error};
use hcl::edit::structure::AttributeMut;
use hcl::edit::visit_mut::VisitMut;

use super::error::{Parsed, SyntaxError, TEXT_AFTER_VALUE};
use super::mend::mend;
use super::stand_in::{StandIn, Value};
use super::tree::{File, Origins, Snippet};
use super::unread::Unread;

const TOO_INTRICATE: &str = "this value has too many levels of brackets or operators for nomad-gate to read";

pub fn parse_file(text: &Arc<str>) -> Parsed<File> {
    parse_translation(text.clone(), Origins::default())
}

/// Errors and spans are in terms of the source that `origins` leads back to.
pub fn parse_translation(written: Arc<str>, origins: Origins) -> Parsed<File> {
    let stand_in = StandIn::of_body(&written).map_err(|error| origins.of_error(error))?;
    let mut body = {
        let outline = without_values(&stand_in);
        parser::parse_body(&outline).map_err(|error| origins.of_error(structure_error(&outline, &error)))?
    };
    let mut reader =
        Reader { written: &written, stand_in: &stand_in, origins: &origins, unread: BTreeMap::new() };
    reader.visit_body_mut(&mut body);
    let unread = reader.unread;
    Ok(File { body, written, stand_in: stand_in.text, origins, unread, ..File::default() })
}

/// Exactly one expression, with nothing after it.
pub fn parse_expression(text: &str) -> Parsed<Snippet> {
    let stand_in = StandIn::of_expression(text)?;
    let value = stand_in.values.first().ok_or_else(|| SyntaxError::new(0, "expected a value"))?;
    let node = parse_value(text, &stand_in, value)?;
    let start = value.span.start;
    Ok(Snippet {
        file: File { written: text.into(), stand_in: stand_in.text, ..File::default() },
        start,
        node,
    })
}

fn without_values(stand_in: &StandIn) -> String {
    let mut outline = String::with_capacity(stand_in.text.len());
    for Value { span, .. } in stand_in.values.iter().filter(|value| !value.span.is_empty()) {
        outline.push_str(stand_in.text.get(outline.len()..span.start).unwrap_or_default());
        outline.push('0');
        outline.push_str(&" ".repeat(span.len() - 1));
    }
    outline.push_str(stand_in.text.get(outline.len()..).unwrap_or_default());
    outline
}

/// Puts each value in the place of the `0` that stood for it.
struct Reader<'a> {
    written: &'a str,
    stand_in: &'a StandIn,
    origins: &'a Origins,
    unread: BTreeMap<usize, Unread>,
}

impl VisitMut for Reader<'_> {
    fn visit_attr_mut(&mut self, mut attribute: AttributeMut) {
        let at = attribute.key.span().unwrap_or_default().start;
        let values = &self.stand_in.values;
        let Some(value) = values.get(values.partition_point(|value| value.span.start < at)) else { return };
        match parse_value(self.written, self.stand_in, value) {
            Ok(node) => *attribute.value_mut() = node,
            Err(error) => {
                let unread = Unread {
                    is_past_limit: error.message == TOO_INTRICATE,
                    error: self.origins.of_error(error),
                    text: self.stand_in.text.get(value.span.clone()).unwrap_or_default().to_owned(),
                };
                self.unread.insert(value.span.start, unread);
            }
        }
    }
}

fn parse_value(written: &str, stand_in: &StandIn, value: &Value) -> Parsed<Expression> {
    let error_at = |at: usize, message: &str| SyntaxError::new(value.span.start + at, message);
    if value.is_too_intricate {
        return Err(error_at(0, TOO_INTRICATE));
    }
    let text = stand_in.text.get(value.span.clone()).unwrap_or_default();
    let mut node = parser::parse_expr(text).map_err(|error| {
        let at = error.location().offset();
        let before = text.get(..at).unwrap_or_default().trim_end();
        let is_complete = error.message() == "unexpected token" && parser::parse_expr(before).is_ok();
        error_at(at, if is_complete { TEXT_AFTER_VALUE } else { reworded(&error) })
    })?;
    let written = written.get(value.span.clone()).unwrap_or_default();
    mend(&mut node, written).map_err(|error| error_at(error.at, &error.message))?;
    Ok(node)
}

fn reworded(error: &Error) -> &str {
    match error.message() {
        message if message.contains("expected at most") => TOO_INTRICATE,
        message if message.starts_with("invalid expression") => "expected a value",
        // To hcl-edit, an object is a list too.
        "expected `]`" => "expected a separator or the closing bracket",
        message => message,
    }
}

fn structure_error(outline: &str, error: &Error) -> SyntaxError {
    let at = error.location().offset();
    let (before, after) = outline.split_at_checked(at).unwrap_or_default();
    let starts_line = before.trim_end_matches(' ').ends_with('\n') || before.is_empty();
    let message = match error.message() {
        message if message.contains("expected at most") => "blocks are nested more than 64 levels deep",
        message if message.contains("redefined attribute") => "this name is set twice",
        _ if starts_line && after.starts_with('"') => {
            "the name of an argument or block cannot be quoted; for such keys, write a map: \
             `meta = { \"a.b\" = \"c\" }`"
        }
        message if message.starts_with("invalid structure") => "expected `=`, a label or `{`",
        message if message.starts_with("invalid block body") && starts_line => {
            "expected an argument, a block or `}`"
        }
        message if message.starts_with("invalid block body") || message.starts_with("invalid attribute") => {
            "a block holds one argument on one line, or else has `{` and `}` on lines apart from its content"
        }
        "expected newline or eof" => "expected the end of the line",
        _ => reworded(error),
    };
    SyntaxError::new(at, message)
}
