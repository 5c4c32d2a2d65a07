//! Reading HCL with `hcl-rs`.
//!
//! A file's blocks are parsed first, and then each value on its own. So a value that `hcl-rs` refuses
//! costs only the knowledge of that value.

use hcl::edit::parser::{self, Error};
use hcl::edit::structure::{self, Structure};
use hcl::edit::{Span as _, template::Template};

use super::expression::Converter;
use super::stand_in::{StandIn, Value};
use super::template::Fence;
use super::{Attribute, Block, Body, Expr, Kind, Parsed, Span, SyntaxError, TEXT_AFTER_VALUE, Unread};

const TOO_INTRICATE: &str = "this value has too many levels of brackets or operators for nomad-gate to read";

/// A whole file, and where its comments are.
pub fn parse_body(text: &str) -> Parsed<(Body, Vec<Span>)> {
    let stand_in = StandIn::of_body(text)?;
    let outline = without_values(&stand_in);
    let parsed = parser::parse_body(&outline).map_err(|error| structure_error(&outline, &error))?;
    let body = Reader { text, stand_in: &stand_in, origins: None }.body(parsed)?;
    Ok((body, stand_in.comments))
}

/// Exactly one expression, with nothing after it.
pub fn parse_expression(text: &str) -> Parsed<Expr> {
    let stand_in = StandIn::of_expression(text)?;
    let reader = Reader { text, stand_in: &stand_in, origins: None };
    match reader.value(reader.first_value()?, expression) {
        Expr { kind: Kind::Unread(unread), .. } => Err(unread.error),
        expr => Ok(expr),
    }
}

/// A string of HCL's JSON syntax. `origins` has the offset in the file of each byte, and of the end.
pub fn parse_template(text: &str, origins: &[usize]) -> Parsed<Kind> {
    let in_file =
        |error: SyntaxError| SyntaxError { at: origins.get(error.at).copied().unwrap_or(0), ..error };
    let stand_in = StandIn::of_template(text).map_err(in_file)?;
    let reader = Reader { text, stand_in: &stand_in, origins: Some(origins) };
    Ok(reader.value(reader.first_value()?, template).kind)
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

fn expression(converter: &Converter) -> Parsed<Kind> {
    let parsed = parser::parse_expr(converter.stand_in).map_err(|error| {
        let before = converter.stand_in.get(..error.location().offset()).unwrap_or_default();
        let is_complete =
            error.message() == "unexpected token" && parser::parse_expr(before.trim_end()).is_ok();
        converter
            .error(error.location().offset(), if is_complete { TEXT_AFTER_VALUE } else { reworded(&error) })
    })?;
    Ok(converter.expr(&parsed)?.kind)
}

fn template(converter: &Converter) -> Parsed<Kind> {
    let parsed: Template = parser::parse_template(converter.stand_in)
        .map_err(|error| converter.error(error.location().offset(), reworded(&error)))?;
    converter.template(parsed.iter().collect(), Fence::None)
}

fn reworded(error: &Error) -> &str {
    match error.message() {
        message if message.contains("expected at most") => TOO_INTRICATE,
        message if message.starts_with("invalid expression") => "expected a value",
        // To `hcl-rs`, an object is a list too.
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

struct Reader<'a> {
    text: &'a str,
    stand_in: &'a StandIn,
    origins: Option<&'a [usize]>,
}

impl Reader<'_> {
    fn first_value(&self) -> Parsed<&Value> {
        self.value_from(0)
    }

    fn value_from(&self, at: usize) -> Parsed<&Value> {
        let values = &self.stand_in.values;
        let next = values.get(values.partition_point(|value| value.span.start < at));
        next.ok_or_else(|| SyntaxError::new(at, "expected a value"))
    }

    fn value(&self, value: &Value, read: fn(&Converter) -> Parsed<Kind>) -> Expr {
        let converter = Converter {
            original: self.text.get(value.span.clone()).unwrap_or_default(),
            stand_in: self.stand_in.text.get(value.span.clone()).unwrap_or_default(),
            start: value.span.start,
            origins: self.origins,
        };
        let kind =
            if value.is_too_intricate { Err(converter.error(0, TOO_INTRICATE)) } else { read(&converter) };
        let kind = kind.unwrap_or_else(|error| {
            let is_past_limit = error.message == TOO_INTRICATE;
            Kind::Unread(Box::new(Unread::new(error, is_past_limit, converter.stand_in)))
        });
        Expr { span: converter.in_file(0..value.span.len()), kind }
    }

    fn body(&self, parsed: structure::Body) -> Parsed<Body> {
        let mut body = Body::default();
        for structure in parsed {
            match structure {
                Structure::Attribute(attribute) => {
                    let at = attribute.key.span().ok_or_else(|| SyntaxError::misplaced(0))?.start;
                    let value = self.value(self.value_from(at)?, expression);
                    body.attributes.push(Attribute { name: attribute.key.as_str().to_owned(), at, value });
                }
                Structure::Block(block) => body.blocks.push(Block {
                    kind: block.ident.as_str().to_owned(),
                    labels: block.labels.iter().map(|label| label.as_str().to_owned()).collect(),
                    span: block.span().ok_or_else(|| SyntaxError::misplaced(0))?,
                    body: self.body(block.body)?,
                }),
            }
        }
        body.attributes.shrink_to_fit();
        body.blocks.shrink_to_fit();
        Ok(body)
    }
}
