//! The calls to hcl-edit's parser, and its errors in words that a jobspec's author can act on.

use hcl::edit::expr::Expression;
use hcl::edit::parser::{self, Error};
use hcl::edit::structure::Body;

use super::error::{Parsed, SyntaxError, TEXT_AFTER_VALUE};
use super::mend::mend;
use super::stand_in::{StandIn, Value};

pub const TOO_INTRICATE: &str =
    "this value has too many levels of brackets or operators for nomad-gate to read";

/// The blocks and attributes, with `0` for each value.
pub fn parse_outline(stand_in: &StandIn) -> Parsed<Body> {
    let mut outline = String::with_capacity(stand_in.text.len());
    for Value { span, .. } in stand_in.values.iter().filter(|value| !value.span.is_empty()) {
        outline.push_str(stand_in.text.get(outline.len()..span.start).unwrap_or_default());
        outline.push('0');
        outline.extend(std::iter::repeat_n(' ', span.len() - 1));
    }
    outline.push_str(stand_in.text.get(outline.len()..).unwrap_or_default());
    parser::parse_body(&outline).map_err(|error| structure_error(&outline, &error))
}

pub fn parse_value(written: &str, stand_in: &str, value: &Value) -> Parsed<Expression> {
    let error_at = |at: usize, message: &str| SyntaxError::new(value.span.start + at, message);
    if value.is_too_intricate {
        return Err(error_at(0, TOO_INTRICATE));
    }
    let text = stand_in.get(value.span.clone()).unwrap_or_default();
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
