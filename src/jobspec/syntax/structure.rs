//! Attributes and blocks.

use super::cursor::{Cursor, Parsed};
use super::{Attribute, Block, Body, Expr, Kind, Span};

/// A whole file, and where its comments are.
pub fn parse_body(text: &str) -> Parsed<(Body, Vec<Span>)> {
    let mut cursor = Cursor::new(text, None);
    let body = cursor.body()?;
    if !cursor.skip().is_empty() {
        return cursor.error_at(cursor.position, "this `}` closes nothing");
    }
    Ok((body, cursor.comments))
}

/// Exactly one expression, with nothing after it.
pub fn parse_expression(text: &str) -> Parsed<Expr> {
    Cursor::new(text, None).with_newlines(false, |cursor| {
        let expr = cursor.expression()?;
        if cursor.skip().is_empty() { Ok(expr) } else { cursor.expected("nothing after the value") }
    })
}

impl Cursor<'_> {
    fn body(&mut self) -> Parsed<Body> {
        let mut body = Body::default();
        loop {
            while self.eat_newline() {}
            let rest = self.skip();
            if rest.is_empty() || rest.starts_with('}') {
                body.attributes.shrink_to_fit();
                body.blocks.shrink_to_fit();
                return Ok(body);
            }
            let at = self.position;
            if rest.starts_with('"') {
                return self.error_at(
                    at,
                    "the name of an argument or block cannot be quoted; for such keys, write a map: \
                     `meta = { \"a.b\" = \"c\" }`",
                );
            }
            let name = self.identifier("an argument or a block")?.to_owned();
            if self.eat("=") {
                body.attributes.push(Attribute { name, at, value: self.expression()? });
            } else {
                body.blocks.push(self.block(name, at)?);
            }
            self.end_of_item()?;
        }
    }

    fn end_of_item(&mut self) -> Parsed<()> {
        let rest = self.skip();
        if rest.starts_with(',') {
            self.error_at(self.position, "arguments are separated by new lines, not by commas")
        } else if rest.is_empty() || rest.starts_with('}') || self.eat_newline() {
            Ok(())
        } else {
            self.expected("the end of the line")
        }
    }

    fn block(&mut self, kind: String, at: usize) -> Parsed<Block> {
        let mut labels = Vec::new();
        while !self.eat("{") {
            labels.push(self.label()?);
        }
        let body = self.nested(Self::body)?;
        if !self.eat("}") {
            return self.error_at(at, "this block is never closed with `}`");
        }
        Ok(Block { kind, labels, span: self.span_from(at), body })
    }

    fn label(&mut self) -> Parsed<String> {
        if !self.skip().starts_with('"') {
            return Ok(self.identifier("`=`, a label or `{`")?.to_owned());
        }
        let start = self.position;
        match self.quoted()? {
            Kind::Text(label) => Ok(label),
            _ => self.error_at(start, "a block's label cannot hold `${ }` or `%{ }`"),
        }
    }
}
