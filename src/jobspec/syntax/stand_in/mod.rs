//! The text that `hcl-rs` is given: the user's, with what it trips on overwritten byte for byte, so
//! that every span holds for the original.
//!
//! | In the original | Here | Or else `hcl-rs` |
//! | --- | --- | --- |
//! | Comments, and line breaks in brackets | Spaces | Refuses some multi-line `for` and `%{ if }` |
//! | `{ a = 1 }` | `[ a , 1 ]` | Refuses a repeated key, and takes quadratic time to find one |
//! | A heredoc line that starts with the marker | Starts with `.` | Ends the heredoc there |
//! | An empty heredoc | `("")` | Reads on to the end of the next one |
//!
//! Only brackets, quotes and comments are followed. What is refused here, Nomad refuses too, or is
//! past a limit.

mod code;
mod text;

use super::{MAX_DEPTH, Parsed, Span, SyntaxError};
use code::Within;

/// A little under the limit of `hcl-rs`, which counts differently.
const READABLE_DEPTH: usize = 60;
/// On an error in the third or a later operand of a chain, `hcl-rs` parses that operand twice. Nested,
/// this takes exponential time.
const READABLE_DOUBLINGS: usize = 4;

pub struct StandIn {
    pub text: String,
    pub comments: Vec<Span>,
    /// Those of a file's arguments, in order, or else the whole text.
    pub values: Vec<Value>,
}

pub struct Value {
    pub span: Span,
    /// It must not be given to `hcl-rs`.
    pub is_too_intricate: bool,
}

impl StandIn {
    pub fn of_body(text: &str) -> Parsed<Self> {
        Scanner::run(text, "this closes nothing", |scanner| scanner.body(0))
    }

    pub fn of_expression(text: &str) -> Parsed<Self> {
        Scanner::run(text, super::TEXT_AFTER_VALUE, |scanner| {
            scanner.skip_blanks(true)?;
            scanner.value(|scanner| scanner.code(Within::Brackets, Nesting::default()))
        })
    }

    pub fn of_template(text: &str) -> Parsed<Self> {
        Scanner::run(text, super::TEXT_AFTER_VALUE, |scanner| scanner.value(Scanner::bare_template))
    }
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    blocks: usize,
    /// Within the value.
    levels: usize,
    doublings: usize,
}

impl Nesting {
    fn deeper(self, levels: usize) -> Self {
        Self { levels: self.levels + levels, ..self }
    }
}

struct Scanner<'a> {
    original: &'a str,
    at: usize,
    bytes: Vec<u8>,
    comments: Vec<Span>,
    values: Vec<Value>,
    is_too_intricate: bool,
}

impl<'a> Scanner<'a> {
    fn run(original: &'a str, if_more: &str, scan: impl FnOnce(&mut Self) -> Parsed<()>) -> Parsed<StandIn> {
        let (bytes, comments, values) = (original.into(), Vec::new(), Vec::new());
        let mut scanner = Self { original, at: 0, bytes, comments, values, is_too_intricate: false };
        scan(&mut scanner)?;
        if !scanner.rest().is_empty() {
            return Err(SyntaxError::new(scanner.at, if_more));
        }
        let text = String::from_utf8(scanner.bytes)
            .map_err(|error| SyntaxError::new(error.utf8_error().valid_up_to(), "this cannot be read"))?;
        Ok(StandIn { text, comments: scanner.comments, values: scanner.values })
    }

    fn rest(&self) -> &'a str {
        self.original.get(self.at..).unwrap_or_default()
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn eat_newline(&mut self) -> bool {
        self.eat("\n") || self.eat("\r\n")
    }

    fn overwrite(&mut self, span: Span, byte: u8) {
        self.bytes.get_mut(span).unwrap_or_default().fill(byte);
    }

    fn put(&mut self, at: usize, byte: u8) {
        self.overwrite(at..at + 1, byte);
    }

    fn skip_blanks(&mut self, newlines_too: bool) -> Parsed<()> {
        loop {
            let (start, rest) = (self.at, self.rest());
            self.at += match rest.as_bytes() {
                [b' ' | b'\t', ..] => 1,
                [b'\n', ..] | [b'\r', b'\n', ..] if newlines_too => 1,
                [b'#', ..] | [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
                [b'/', b'*', ..] => match rest.get(2..).and_then(|inside| inside.find("*/")) {
                    Some(length) => length + 4,
                    None => return Err(SyntaxError::new(start, "this comment is never closed")),
                },
                _ => return Ok(()),
            };
            if rest.starts_with(['#', '/']) {
                self.comments.push(start..self.at);
            }
            self.overwrite(start..self.at, b' ');
        }
    }

    fn check(&mut self, nesting: Nesting) -> Parsed<()> {
        self.is_too_intricate |= nesting.levels > READABLE_DEPTH || nesting.doublings > READABLE_DOUBLINGS;
        if nesting.blocks + nesting.levels < MAX_DEPTH { Ok(()) } else { Err(SyntaxError::too_deep(self.at)) }
    }

    /// `scan` returns where the value ends.
    fn value(&mut self, scan: impl FnOnce(&mut Self) -> Parsed<usize>) -> Parsed<()> {
        self.is_too_intricate = false;
        let span = self.at..scan(self)?;
        self.values.push(Value { span, is_too_intricate: self.is_too_intricate });
        Ok(())
    }

    fn body(&mut self, blocks: usize) -> Parsed<()> {
        let nesting = Nesting { blocks, ..Nesting::default() };
        self.check(nesting)?;
        loop {
            self.skip_blanks(false)?;
            let start = self.at;
            if self.rest().is_empty() || self.rest().starts_with('}') {
                return Ok(());
            } else if self.eat("=") {
                self.skip_blanks(false)?;
                self.value(|scanner| scanner.code(Within::Argument, nesting))?;
            } else if self.eat("{") {
                self.body(blocks + 1)?;
                if !self.eat("}") {
                    return Err(SyntaxError::new(start, "this block is never closed with `}`"));
                }
            } else if self.rest().starts_with('"') {
                self.quoted(nesting)?;
            } else if !self.eat_newline() {
                self.word_or_sign()?;
            }
        }
    }
}
