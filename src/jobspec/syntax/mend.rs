//! Corrections to a value that hcl-edit has parsed, so that its tree means what Nomad's does.
//!
//! The text of templates is taken again from the original: hcl-edit removes the indent of `<<-`
//! wrongly, ignores `~`, and leaves the escapes of a quoted string undecoded inside a directive.

use hcl::edit::Span as _;
use hcl::edit::expr::{Array, Expression};
use hcl::edit::parser::parse_expr;
use hcl::edit::template::{Directive, Element, ForTemplateExpr, Strip, Template};
use hcl::edit::visit_mut::{self, VisitMut};

use super::error::{Parsed, Span, SyntaxError};

/// `written` is the original of the stand-in that `value` was parsed from.
pub fn mend(value: &mut Expression, written: &str) -> Parsed<()> {
    let mut mender = Mender { written, error: None };
    mender.visit_expr_mut(value);
    mender.error.map_or(Ok(()), Err)
}

struct Mender<'a> {
    written: &'a str,
    error: Option<SyntaxError>,
}

/// A template from left to right, without its nesting.
enum Piece<'t> {
    /// A literal, and the lines to put in it. A quoted string is one line, whatever it escapes.
    Text(&'t mut String, Vec<String>),
    /// `${ }` or `%{ }`.
    Sequence(Strip),
}

impl VisitMut for Mender<'_> {
    fn visit_expr_mut(&mut self, node: &mut Expression) {
        let span = node.span().unwrap_or_default();
        let written = self.slice(span.clone());
        let mended = match node {
            Expression::Array(items) if written.starts_with('{') => self.object(items),
            // The stand-in leaves braces only where `for` follows.
            Expression::Object(_) => Err(SyntaxError::new(span.start, "expected a name after `for`")),
            Expression::StringTemplate(template) => self.template(template, written),
            Expression::HeredocTemplate(heredoc) => self.template(&mut heredoc.template, written),
            _ => Ok(()),
        };
        self.error = self.error.take().or(mended.err());
        visit_mut::visit_expr_mut(self, node);
    }

    // hcl-edit's own walk leaves out the collection.
    fn visit_for_template_expr_mut(&mut self, each: &mut ForTemplateExpr) {
        self.visit_expr_mut(&mut each.collection_expr);
        self.visit_template_mut(&mut each.template);
    }
}

impl<'a> Mender<'a> {
    fn slice(&self, span: Span) -> &'a str {
        self.written.get(span).unwrap_or_default()
    }

    /// The stand-in has made the object a list, in which a bare key would pass for a variable.
    fn object(&self, items: &mut Array) -> Parsed<()> {
        if items.len() % 2 == 1
            && let Some(last) = items.iter().last()
        {
            return Err(SyntaxError::new(
                last.span().unwrap_or_default().start,
                "expected `=` after the key",
            ));
        }
        for key in items.iter_mut().step_by(2) {
            if matches!(key, Expression::Variable(_) | Expression::Null(_) | Expression::Bool(_)) {
                *key = self.slice(key.span().unwrap_or_default()).into();
            }
        }
        Ok(())
    }

    fn template(&self, template: &mut Template, written: &str) -> Parsed<()> {
        let mut pieces = Vec::new();
        self.flatten(template, written.starts_with('"'), &mut pieces)?;
        apply_trim_marks(&mut pieces);
        if written.starts_with("<<-") {
            remove_indent(&mut pieces);
        }
        for piece in pieces {
            if let Piece::Text(literal, lines) = piece {
                *literal = lines.concat();
            }
        }
        Ok(())
    }

    fn flatten<'t>(
        &self,
        template: &'t mut Template,
        is_quoted: bool,
        pieces: &mut Vec<Piece<'t>>,
    ) -> Parsed<()> {
        for element in template {
            match element {
                Element::Literal(literal) => {
                    let lines = self.decoded(literal.span().unwrap_or_default(), is_quoted)?;
                    pieces.push(Piece::Text(literal, lines));
                }
                Element::Interpolation(interpolation) => pieces.push(Piece::Sequence(interpolation.strip)),
                Element::Directive(directive) => match &mut **directive {
                    Directive::If(choice) => {
                        pieces.push(Piece::Sequence(choice.if_expr.strip));
                        self.flatten(&mut choice.if_expr.template, is_quoted, pieces)?;
                        if let Some(other) = &mut choice.else_expr {
                            pieces.push(Piece::Sequence(other.strip));
                            self.flatten(&mut other.template, is_quoted, pieces)?;
                        }
                        pieces.push(Piece::Sequence(choice.endif_expr.strip));
                    }
                    Directive::For(each) => {
                        pieces.push(Piece::Sequence(each.for_expr.strip));
                        self.flatten(&mut each.for_expr.template, is_quoted, pieces)?;
                        pieces.push(Piece::Sequence(each.endfor_expr.strip));
                    }
                },
            }
        }
        Ok(())
    }

    fn decoded(&self, span: Span, is_quoted: bool) -> Parsed<Vec<String>> {
        let written = self.slice(span.clone());
        if !is_quoted || !written.contains('\\') {
            let unescaped = |line: &str| line.replace("$${", "${").replace("%%{", "%{");
            return Ok(written.split_inclusive('\n').map(unescaped).collect());
        }
        match parse_expr(&format!("\"{written}\"")) {
            Ok(Expression::String(text)) => Ok(vec![text.into_value()]),
            _ => Err(SyntaxError::new(span.start, "invalid escape in a string")),
        }
    }
}

fn apply_trim_marks(pieces: &mut [Piece]) {
    for index in 1..pieces.len() {
        match pieces.get_mut(index - 1..=index) {
            Some([Piece::Text(_, lines), Piece::Sequence(strip)]) if strip.strip_start() => {
                if let Some(line) = lines.last_mut() {
                    line.truncate(line.trim_end().len());
                }
            }
            Some([Piece::Sequence(strip), Piece::Text(_, lines)]) if strip.strip_end() => {
                if let Some(line) = lines.first_mut() {
                    *line = line.trim_start().to_owned();
                }
            }
            _ => {}
        }
    }
}

/// As in Nomad, this comes after `~`, so a line whose break was trimmed away keeps its indent.
fn remove_indent(pieces: &mut [Piece]) {
    let mut indent = usize::MAX;
    let mut starts_line = true;
    let mut indented = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Sequence(_) if starts_line => return,
            Piece::Sequence(_) => {}
            Piece::Text(_, lines) => {
                for line in lines {
                    let ends_line = line.ends_with('\n');
                    if starts_line && !(ends_line && line.trim().is_empty()) {
                        indent = indent.min(line.chars().take_while(|c| c.is_whitespace()).count());
                        indented.push(line);
                    }
                    starts_line = ends_line;
                }
            }
        }
    }
    for line in indented {
        *line = line.chars().skip(indent).collect();
    }
}
