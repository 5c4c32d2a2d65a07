//! The parser's position in the text, and the tokens that every part of the grammar shares.

use super::{Expr, Kind, MAX_DEPTH, Span, SyntaxError};

pub type Parsed<T> = Result<T, SyntaxError>;

pub struct Cursor<'a> {
    text: &'a str,
    /// Where the last token ended.
    pub position: usize,
    /// For text decoded from a JSON string: the offset in the file of each byte, and of the end.
    origins: Option<&'a [usize]>,
    newlines_matter: bool,
    depth: usize,
    pub comments: Vec<Span>,
}

const TYPOGRAPHIC_QUOTES: [char; 4] = ['“', '”', '‘', '’'];

fn is_invisible(character: char) -> bool {
    character.is_whitespace() || character.is_control() || matches!(character, '\u{200b}' | '\u{feff}')
}

pub fn is_identifier(text: &str) -> bool {
    !text.is_empty() && leading_identifier(text) == text
}

pub fn leading_identifier(text: &str) -> &str {
    if !text.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        return "";
    }
    // More than Unicode's identifiers, less what `expected` has a message for.
    let is_foreign = |c: char| !c.is_ascii() && !is_invisible(c) && !TYPOGRAPHIC_QUOTES.contains(&c);
    let continues = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-') || is_foreign(c);
    text.split(|c| !continues(c)).next().unwrap_or_default()
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, origins: Option<&'a [usize]>) -> Self {
        Self { text, position: 0, origins, newlines_matter: true, depth: 0, comments: Vec::new() }
    }

    pub fn rest(&self) -> &'a str {
        self.text.get(self.position..).unwrap_or_default()
    }

    fn in_file(&self, position: usize) -> usize {
        self.origins.and_then(|origins| origins.get(position).copied()).unwrap_or(position)
    }

    pub fn span_from(&self, start: usize) -> Span {
        self.in_file(start)..self.in_file(self.position)
    }

    pub fn expr_from(&self, start: usize, kind: Kind) -> Expr {
        Expr { span: self.span_from(start), kind }
    }

    pub fn error_at<T>(&self, position: usize, message: impl Into<String>) -> Parsed<T> {
        Err(SyntaxError::new(self.in_file(position), message))
    }

    pub fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        let rest = self.skip();
        let found = match rest.chars().next() {
            None => ", but the text ends",
            Some('\'') => "; strings take double quotes",
            Some(c) if TYPOGRAPHIC_QUOTES.contains(&c) => ", but found a typographic quote",
            Some('\r') if !rest.starts_with("\r\n") => ", but found a carriage return without a line feed",
            Some('\n' | '\r') => ", but the line ends",
            Some('/') if rest.starts_with("/*") => ", but found a comment that is never closed",
            Some(c) if is_invisible(c) => ", but found an invisible character, such as a no-break space",
            Some(_) => "",
        };
        self.error_at(self.position, format!("expected {what}{found}"))
    }

    /// Moves to the next token and returns the text from there on.
    pub fn skip(&mut self) -> &'a str {
        loop {
            let rest = self.rest();
            let length = match rest.as_bytes() {
                [b' ' | b'\t', ..] => 1,
                [b'\n', ..] if !self.newlines_matter => 1,
                [b'\r', b'\n', ..] if !self.newlines_matter => 2,
                [b'#', ..] | [b'/', b'/', ..] => self.comment(rest.find('\n').unwrap_or(rest.len())),
                [b'/', b'*', ..] => match rest.get(2..).and_then(|inside| inside.find("*/")) {
                    Some(length) => self.comment(length + 4),
                    None => return rest,
                },
                _ => return rest,
            };
            self.position += length;
        }
    }

    fn comment(&mut self, length: usize) -> usize {
        if self.comments.last().is_none_or(|last| last.start < self.position) {
            self.comments.push(self.position..self.position + length);
        }
        length
    }

    /// The text from the next token on, without moving, so that spans end at their last token.
    pub fn peek(&mut self) -> &'a str {
        let position = self.position;
        let rest = self.skip();
        self.position = position;
        rest
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.eat_span(token).is_some()
    }

    pub fn eat_span(&mut self, token: &str) -> Option<Span> {
        let rest = self.peek();
        let start = self.text.len() - rest.len();
        rest.starts_with(token).then(|| {
            self.position = start + token.len();
            self.span_from(start)
        })
    }

    /// Like `eat`, inside a template, where spaces and comments are text.
    pub fn eat_exactly(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        if found {
            self.position += token.len();
        }
        found
    }

    pub fn eat_newline(&mut self) -> bool {
        self.eat("\n") || self.eat("\r\n")
    }

    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        leading_identifier(self.peek()) == keyword && self.eat(keyword)
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    pub fn identifier(&mut self, what: &str) -> Parsed<&'a str> {
        let name = leading_identifier(self.skip());
        if name.is_empty() {
            return self.expected(what);
        }
        self.position += name.len();
        Ok(name)
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.nested_by(1, parse)
    }

    pub fn nested_by<T>(&mut self, levels: usize, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth + levels > MAX_DEPTH {
            return Err(SyntaxError::too_deep(self.in_file(self.position)));
        }
        self.depth += levels;
        let parsed = parse(self);
        self.depth -= levels;
        parsed
    }

    pub fn with_newlines<T>(&mut self, matter: bool, parse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.newlines_matter, matter);
        let parsed = parse(self);
        self.newlines_matter = outer;
        parsed
    }
}
