//! Quoted strings, heredocs, and the `${ }` and `%{ }` inside them.

use super::cursor::{Cursor, Parsed, leading_identifier};
use super::{Expr, For, Kind};

#[derive(Clone, Copy, PartialEq)]
enum Fence<'a> {
    Quotes,
    Heredoc(&'a str),
    /// The whole text is the template, as in a string of HCL's JSON syntax.
    None,
}

enum Piece {
    /// At most one line.
    Literal(String),
    Value(Expr),
    If(Expr),
    Else,
    EndIf,
    For(Box<(Option<String>, String, Expr)>),
    EndFor,
}

struct Part {
    piece: Piece,
    at: usize,
    trims_before: bool,
    trims_after: bool,
}

type Parts = std::vec::IntoIter<Part>;

impl Cursor<'_> {
    pub fn quoted(&mut self) -> Parsed<Kind> {
        let start = self.position;
        self.position += 1;
        let parts = self.parts(start, Fence::Quotes)?;
        self.assemble(parts)
    }

    pub fn bare_template(&mut self) -> Parsed<Kind> {
        let parts = self.parts(0, Fence::None)?;
        self.assemble(parts)
    }

    pub fn heredoc(&mut self) -> Parsed<Kind> {
        let start = self.position;
        self.position += 2;
        let indented = self.eat_exactly("-");
        let marker = leading_identifier(self.rest());
        self.position += marker.len();
        if marker.is_empty() || !(self.eat_exactly("\n") || self.eat_exactly("\r\n")) {
            return self
                .error_at(start, "a heredoc starts with `<<NAME`, with nothing after it, not even a space");
        }
        let mut parts = self.parts(start, Fence::Heredoc(marker))?;
        if indented {
            remove_indent(&mut parts);
        }
        self.assemble(parts)
    }

    fn parts(&mut self, start: usize, fence: Fence) -> Parsed<Vec<Part>> {
        let mut parts = Vec::new();
        let mut starts_line = true;
        let mut open_directives = 0;
        while !self.eat_fence(start, fence, starts_line)? {
            let at = self.position;
            let part = if self.eat_exactly("${") {
                self.sequence(at, open_directives, |cursor| cursor.expression().map(Piece::Value))?
            } else if self.eat_exactly("%{") {
                self.sequence(at, open_directives, Self::directive)?
            } else {
                Part {
                    piece: Piece::Literal(self.literal(fence)?),
                    at,
                    trims_before: false,
                    trims_after: false,
                }
            };
            starts_line = matches!(&part.piece, Piece::Literal(text) if text.ends_with('\n'));
            match part.piece {
                Piece::If(_) | Piece::For(_) => open_directives += 1,
                Piece::EndIf | Piece::EndFor => open_directives = open_directives.saturating_sub(1),
                _ => {}
            }
            parts.push(part);
        }
        Ok(parts)
    }

    fn eat_fence(&mut self, start: usize, fence: Fence, starts_line: bool) -> Parsed<bool> {
        let rest = self.rest();
        match fence {
            Fence::None => Ok(rest.is_empty()),
            Fence::Quotes if rest.is_empty() || rest.starts_with(['\n', '\r']) => self
                .error_at(start, "this string is not closed on its line; for several lines, use a heredoc"),
            Fence::Quotes => Ok(self.eat_exactly("\"")),
            Fence::Heredoc(_) if rest.is_empty() => {
                self.error_at(start, "this heredoc is never closed: its marker must stand alone on a line")
            }
            Fence::Heredoc(_) if !starts_line => Ok(false),
            Fence::Heredoc(marker) => {
                let line = rest.split('\n').next().unwrap_or_default();
                let closes = line.trim() == marker;
                if closes {
                    self.position += line.len();
                }
                Ok(closes)
            }
        }
    }

    fn literal(&mut self, fence: Fence) -> Parsed<String> {
        let mut text = String::new();
        loop {
            let rest = self.rest();
            let plain = rest.split(['$', '%', '\\', '"', '\n', '\r']).next().unwrap_or_default();
            text.push_str(plain);
            self.position += plain.len();
            match self.rest().as_bytes() {
                [] | [b'$' | b'%', b'{', ..] => return Ok(text),
                [b'"' | b'\n' | b'\r', ..] if fence == Fence::Quotes => return Ok(text),
                [b'\\', ..] if fence == Fence::Quotes => text.push(self.escape()?),
                [sign @ (b'$' | b'%'), again, b'{', ..] if sign == again => {
                    text.extend([char::from(*sign), '{']);
                    self.position += 3;
                }
                [byte, ..] => {
                    text.push(char::from(*byte));
                    self.position += 1;
                    if *byte == b'\n' {
                        return Ok(text);
                    }
                }
            }
        }
    }

    fn escape(&mut self) -> Parsed<char> {
        let rest = self.rest();
        let code_point = |end: usize| {
            let digits =
                rest.get(2..end).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
            Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, end))
        };
        let escaped = match rest.as_bytes().get(1) {
            Some(b'n') => Some(('\n', 2)),
            Some(b'r') => Some(('\r', 2)),
            Some(b't') => Some(('\t', 2)),
            Some(b'"') => Some(('"', 2)),
            Some(b'\\') => Some(('\\', 2)),
            Some(b'u') => code_point(6),
            Some(b'U') => code_point(10),
            _ => None,
        };
        let Some((character, length)) = escaped else {
            return self.error_at(self.position, "invalid escape in a string; write a backslash as `\\\\`");
        };
        self.position += length;
        Ok(character)
    }

    fn sequence(
        &mut self,
        at: usize,
        depth: usize,
        inside: impl FnOnce(&mut Self) -> Parsed<Piece>,
    ) -> Parsed<Part> {
        let trims_before = self.eat_exactly("~");
        let parsed = self.with_newlines(false, |cursor| {
            let piece = cursor.nested_by(depth, inside)?;
            let trims_after = cursor.eat("~}");
            if !trims_after && !cursor.eat("}") {
                return cursor.expected("`}`");
            }
            Ok(Part { piece, at, trims_before, trims_after })
        });
        parsed.map_err(|mut error| {
            if error.message.starts_with("expected") && !error.message.ends_with(LITERAL_ADVICE) {
                error.message.push_str(LITERAL_ADVICE);
            }
            error
        })
    }

    fn directive(&mut self) -> Parsed<Piece> {
        if self.eat_keyword("if") {
            self.expression().map(Piece::If)
        } else if self.eat_keyword("for") {
            self.loop_header().map(|header| Piece::For(Box::new(header)))
        } else if self.eat_keyword("else") {
            Ok(Piece::Else)
        } else if self.eat_keyword("endif") {
            Ok(Piece::EndIf)
        } else if self.eat_keyword("endfor") {
            Ok(Piece::EndFor)
        } else {
            self.expected("`if`, `else`, `endif`, `for` or `endfor`")
        }
    }

    fn assemble(&mut self, mut parts: Vec<Part>) -> Parsed<Kind> {
        apply_trim_marks(&mut parts);
        // A lone `${ }` keeps its value's type.
        if let [Part { piece: Piece::Value(only), .. }] = parts.as_mut_slice() {
            return Ok(std::mem::replace(&mut only.kind, Kind::Null));
        }
        match self.run(&mut parts.into_iter())? {
            (whole, None) => Ok(whole.kind),
            (_, Some(stray)) => self.error_at(stray.at, "this directive closes no `%{ if }` or `%{ for }`"),
        }
    }

    /// Parts up to the next `else`, `endif` or `endfor` of this level, which is returned with them.
    fn run(&mut self, parts: &mut Parts) -> Parsed<(Expr, Option<Part>)> {
        let start = parts.as_slice().first().map_or(self.position, |part| part.at);
        let mut items: Vec<Expr> = Vec::new();
        let mut is_literal = true;
        let closer = loop {
            let Some(part) = parts.next() else { break None };
            let kind = match part.piece {
                Piece::Else | Piece::EndIf | Piece::EndFor => break Some(part),
                Piece::Literal(text) => {
                    match items.last_mut() {
                        Some(Expr { kind: Kind::Text(before), .. }) => before.push_str(&text),
                        _ => items.push(self.expr_from(part.at, Kind::Text(text))),
                    }
                    continue;
                }
                Piece::Value(value) => {
                    is_literal = false;
                    items.push(value);
                    continue;
                }
                Piece::If(condition) => self.nested(|cursor| cursor.if_run(part.at, condition, parts))?,
                Piece::For(header) => self.nested(|cursor| cursor.for_run(part.at, *header, parts))?,
            };
            is_literal = false;
            items.push(self.expr_from(part.at, kind));
        };
        let kind = match is_literal {
            true => items.pop().map_or(Kind::Text(String::new()), |only| only.kind),
            false => Kind::Template(items),
        };
        Ok((self.expr_from(start, kind), closer))
    }

    fn if_run(&mut self, at: usize, condition: Expr, parts: &mut Parts) -> Parsed<Kind> {
        let (then, closer) = self.run(parts)?;
        let (otherwise, closer) = match closer {
            Some(Part { piece: Piece::Else, .. }) => self.run(parts)?,
            closer => (self.expr_from(at, Kind::Text(String::new())), closer),
        };
        if !matches!(closer, Some(Part { piece: Piece::EndIf, .. })) {
            return self.error_at(at, "this `%{ if }` has no `%{ endif }`");
        }
        Ok(Kind::Conditional(Box::new([condition, then, otherwise])))
    }

    fn for_run(
        &mut self,
        at: usize,
        header: (Option<String>, String, Expr),
        parts: &mut Parts,
    ) -> Parsed<Kind> {
        let (value, Some(Part { piece: Piece::EndFor, .. })) = self.run(parts)? else {
            return self.error_at(at, "this `%{ for }` has no `%{ endfor }`");
        };
        let (key_name, value_name, collection) = header;
        let each = For { key_name, value_name, collection, key: None, value, groups: false, condition: None };
        Ok(Kind::Repeat(Box::new(self.expr_from(at, Kind::For(Box::new(each))))))
    }
}

const LITERAL_ADVICE: &str = " (to keep `${` or `%{` as text, write `$${` or `%%{`)";

fn apply_trim_marks(parts: &mut [Part]) {
    for index in 1..parts.len() {
        let Some([left, right]) = parts.get_mut(index - 1..=index) else { continue };
        match (&mut left.piece, &mut right.piece) {
            (Piece::Literal(text), _) if right.trims_before => text.truncate(text.trim_end().len()),
            (_, Piece::Literal(text)) if left.trims_after => *text = text.trim_start().to_owned(),
            _ => {}
        }
    }
}

fn remove_indent(parts: &mut [Part]) {
    let mut indent = usize::MAX;
    let mut line_starts = Vec::new();
    let mut starts_line = true;
    for part in parts {
        let Piece::Literal(text) = &mut part.piece else {
            if std::mem::take(&mut starts_line) {
                indent = 0;
            }
            continue;
        };
        let ends_line = text.ends_with('\n');
        if starts_line && !(ends_line && text.trim().is_empty()) {
            indent = indent.min(text.chars().take_while(|c| c.is_whitespace()).count());
            line_starts.push(text);
        }
        starts_line = ends_line;
    }
    for text in line_starts {
        *text = text.chars().skip(indent).collect();
    }
}

/// An HCL string, on one line, that stands for exactly `text`.
pub fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '$' | '%' | ..' ' | '\u{7f}' => quoted.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}
