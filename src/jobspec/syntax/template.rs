//! From the templates of `hcl-rs` to ours.
//!
//! Their text is taken from the original, by span: `hcl-rs` removes the indent of `<<-` wrongly,
//! ignores `~`, and leaves the escapes of a quoted string undecoded inside `%{ if }` and `%{ for }`.

use hcl::edit::expr::Expression;
use hcl::edit::parser::parse_expr;
use hcl::edit::template::{Directive, Element, Strip, Template};

use super::expression::Converter;
use super::{Expr, For, Kind, Parsed, Span};

#[derive(Clone, Copy, PartialEq)]
pub enum Fence {
    Quotes,
    Heredoc {
        is_indented: bool,
    },
    /// The whole text is the template, as in a string of HCL's JSON syntax.
    None,
}

/// A template from left to right, without its nesting.
enum Piece {
    /// A quoted string is one line, whatever it escapes.
    Lines(Vec<String>),
    /// `${ }` or `%{ }`.
    Sequence(Strip),
}

type Texts<'t> = dyn Iterator<Item = String> + 't;

impl Converter<'_> {
    pub fn template(&self, elements: Vec<&Element>, fence: Fence) -> Parsed<Kind> {
        // A lone `${ }` keeps its value's type.
        if let [Element::Interpolation(only)] = elements.as_slice() {
            return Ok(self.expr(&only.expr)?.kind);
        }
        let mut pieces = Vec::new();
        elements.iter().try_for_each(|element| self.flatten(element, fence, &mut pieces))?;
        apply_trim_marks(&mut pieces);
        if fence == (Fence::Heredoc { is_indented: true }) {
            remove_indent(&mut pieces);
        }
        let mut texts = pieces.into_iter().filter_map(|piece| match piece {
            Piece::Lines(lines) => Some(lines.concat()),
            Piece::Sequence(_) => None,
        });
        self.joined(elements.into_iter(), &mut texts)
    }

    fn flatten(&self, element: &Element, fence: Fence, pieces: &mut Vec<Piece>) -> Parsed<()> {
        let mut add = |opener: Strip, inside: Option<&Template>| {
            pieces.push(Piece::Sequence(opener));
            inside.into_iter().flatten().try_for_each(|element| self.flatten(element, fence, pieces))
        };
        match element {
            Element::Literal(_) => {
                pieces.push(Piece::Lines(self.decoded(self.span_of(element)?, fence)?));
                Ok(())
            }
            Element::Interpolation(interpolation) => add(interpolation.strip, None),
            Element::Directive(directive) => match &**directive {
                Directive::If(choice) => {
                    add(choice.if_expr.strip, Some(&choice.if_expr.template))?;
                    choice.else_expr.iter().try_for_each(|other| add(other.strip, Some(&other.template)))?;
                    add(choice.endif_expr.strip, None)
                }
                Directive::For(each) => {
                    add(each.for_expr.strip, Some(&each.for_expr.template))?;
                    add(each.endfor_expr.strip, None)
                }
            },
        }
    }

    fn decoded(&self, span: Span, fence: Fence) -> Parsed<Vec<String>> {
        let written = self.written(span.clone());
        if fence != Fence::Quotes || !written.contains('\\') {
            let unescaped = |line: &str| line.replace("$${", "${").replace("%%{", "%{");
            return Ok(written.split_inclusive('\n').map(unescaped).collect());
        }
        match parse_expr(&format!("\"{written}\"")) {
            Ok(Expression::String(text)) => Ok(vec![text.into_value()]),
            _ => Err(self.error(span.start, "invalid escape in a string")),
        }
    }

    fn joined<'e>(&self, elements: impl Iterator<Item = &'e Element>, texts: &mut Texts) -> Parsed<Kind> {
        let (mut parts, mut is_literal) = (Vec::new(), true);
        for element in elements {
            let span = self.in_file(self.span_of(element)?);
            is_literal &= element.is_literal();
            parts.push(match element {
                Element::Literal(_) => Expr { span, kind: Kind::Text(texts.next().unwrap_or_default()) },
                Element::Interpolation(interpolation) => self.expr(&interpolation.expr)?,
                Element::Directive(directive) => self.directive(directive, span, texts)?,
            });
        }
        if is_literal && parts.len() < 2 {
            return Ok(parts.pop().map_or(Kind::Text(String::new()), |only| only.kind));
        }
        parts.shrink_to_fit();
        Ok(Kind::Template(parts))
    }

    fn directive(&self, directive: &Directive, span: Span, texts: &mut Texts) -> Parsed<Expr> {
        let spanning = |kind| Expr { span: span.clone(), kind };
        let mut run =
            |inside: Option<&Template>| self.joined(inside.into_iter().flatten(), texts).map(spanning);
        Ok(spanning(match directive {
            Directive::If(choice) => Kind::Conditional(Box::new([
                self.expr(&choice.if_expr.cond_expr)?,
                run(Some(&choice.if_expr.template))?,
                run(choice.else_expr.as_ref().map(|other| &other.template))?,
            ])),
            Directive::For(each) => Kind::Repeat(Box::new(spanning(Kind::For(Box::new(For {
                key_name: each.for_expr.key_var.as_ref().map(|name| name.as_str().to_owned()),
                value_name: each.for_expr.value_var.as_str().to_owned(),
                collection: self.expr(&each.for_expr.collection_expr)?,
                key: None,
                value: run(Some(&each.for_expr.template))?,
                groups: false,
                condition: None,
            }))))),
        }))
    }
}

fn apply_trim_marks(pieces: &mut [Piece]) {
    for index in 1..pieces.len() {
        match pieces.get_mut(index - 1..=index) {
            Some([Piece::Lines(lines), Piece::Sequence(strip)]) if strip.strip_start() => {
                lines.last_mut().into_iter().for_each(|line| line.truncate(line.trim_end().len()));
            }
            Some([Piece::Sequence(strip), Piece::Lines(lines)]) if strip.strip_end() => {
                lines.first_mut().into_iter().for_each(|line| *line = line.trim_start().to_owned());
            }
            _ => {}
        }
    }
}

/// As in Nomad, this comes after `~`, so a line whose break was trimmed away keeps its indent.
fn remove_indent(pieces: &mut [Piece]) {
    let (mut indent, mut starts_line) = (usize::MAX, true);
    let mut indented = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Sequence(_) if starts_line => return,
            Piece::Sequence(_) => {}
            Piece::Lines(lines) => {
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
