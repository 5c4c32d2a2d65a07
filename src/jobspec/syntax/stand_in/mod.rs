//! The text that hcl-edit is given: the user's, with what it trips on overwritten byte for byte, so
//! that every span holds for the original.
//!
//! | In the original | Here | Or else hcl-edit |
//! | --- | --- | --- |
//! | Comments, and line breaks in brackets | Spaces | Refuses some multi-line `for` and `%{ if }` |
//! | `{ a = 1 }` | `[ a , 1 ]` | Refuses a repeated key, and takes quadratic time to find one |
//! | A heredoc line that starts with the marker | Starts with `.` | Ends the heredoc there |
//! | An empty heredoc | `("")` | Reads on to the end of the next one |
//!
//! Only brackets, quotes and comments are followed. What is refused here, Nomad refuses too, or is
//! past a limit.

mod nesting;
mod text;

pub use nesting::Limits;
use nesting::{Item, Nesting};

use super::error::{MAX_TOKENS, Parsed, Span, SyntaxError, TEXT_AFTER_VALUE};
use super::words::{TYPOGRAPHIC_QUOTES, continues_identifier, is_invisible, leading_identifier};

/// Nomad evaluates a chain by recursion, on the user's server.
const MAX_CHAIN: usize = 10_000;
const LONG_SIGNS: [&str; 9] = ["...", "::", "=>", "==", "!=", "<=", ">=", "&&", "||"];

pub struct StandIn {
    pub text: String,
    /// Those of a file's arguments, in order, or else the whole text.
    pub values: Vec<Value>,
}

pub struct Value {
    pub span: Span,
    /// It must not be given to hcl-edit.
    pub is_too_intricate: bool,
}

impl StandIn {
    pub fn of_body(text: &str, limits: Limits) -> Parsed<Self> {
        Scanner { limits, ..Scanner::new(text) }.run("this closes nothing", |scanner| scanner.body(0))
    }

    pub fn of_expression(text: &str) -> Parsed<Self> {
        Scanner::new(text).run(TEXT_AFTER_VALUE, |scanner| {
            scanner.skip_blanks(true)?;
            scanner.value(|scanner| scanner.code(Within::Brackets, Nesting::default()))
        })
    }
}

/// Where the `${ }` and `%{ }` are in a template that has no quotes around it.
pub fn sequences(template: &str) -> Parsed<Vec<Span>> {
    let mut scanner = Scanner::new(template);
    let mut spans = Vec::new();
    let mut open_directives = 0;
    while scanner.reaches_sequence(&[]) {
        let start = scanner.at;
        scanner.sequence(Nesting::default(), &mut open_directives)?;
        spans.push(start..scanner.at);
    }
    Ok(spans)
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Argument,
    Brackets,
    Object,
    /// `${ }` or `%{ }`.
    Sequence,
}

struct Scanner<'a> {
    original: &'a str,
    at: usize,
    bytes: Vec<u8>,
    values: Vec<Value>,
    limits: Limits,
    is_too_intricate: bool,
    tokens: usize,
}

impl<'a> Scanner<'a> {
    fn new(original: &'a str) -> Self {
        Self {
            original,
            at: 0,
            bytes: original.into(),
            values: Vec::new(),
            limits: Limits::NATIVE,
            is_too_intricate: false,
            tokens: 0,
        }
    }

    fn run(mut self, if_more: &str, scan: impl FnOnce(&mut Self) -> Parsed<()>) -> Parsed<StandIn> {
        scan(&mut self)?;
        if !self.rest().is_empty() {
            return Err(SyntaxError::new(self.at, if_more));
        }
        let text = String::from_utf8(self.bytes)
            .map_err(|error| SyntaxError::new(error.utf8_error().valid_up_to(), "this cannot be read"))?;
        Ok(StandIn { text, values: self.values })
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
            let start = self.at;
            let rest = self.rest();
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
            self.overwrite(start..self.at, b' ');
        }
    }

    fn check(&mut self, nesting: Nesting) -> Parsed<()> {
        self.tokens += 1;
        if self.tokens > MAX_TOKENS {
            return Err(SyntaxError::too_long(self.at));
        }
        self.is_too_intricate |= !nesting.is_readable(self.limits);
        if nesting.depth() < self.limits.depth { Ok(()) } else { Err(SyntaxError::too_deep(self.at)) }
    }

    /// `scan` returns where the value ends.
    fn value(&mut self, scan: impl FnOnce(&mut Self) -> Parsed<usize>) -> Parsed<()> {
        self.is_too_intricate = false;
        let span = self.at..scan(self)?;
        self.values.push(Value { span, is_too_intricate: self.is_too_intricate });
        Ok(())
    }

    fn body(&mut self, blocks: usize) -> Parsed<()> {
        let nesting = Nesting::in_blocks(blocks);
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

    /// Stops before a closing bracket or the end of an argument, and returns where the last token ended.
    fn code(&mut self, within: Within, outer: Nesting) -> Parsed<usize> {
        let mut item = Item::default();
        let mut end = self.at;
        loop {
            self.skip_blanks(matches!(within, Within::Brackets | Within::Sequence))?;
            self.check(item.around(outer))?;
            let start = self.at;
            let token = match self.rest().as_bytes() {
                [] | [b')' | b']' | b'}', ..] | [b'~', b'}', ..] => return Ok(end),
                [b'\n', ..] | [b'\r', b'\n', ..] if within == Within::Argument => return Ok(end),
                [b'\n', ..] | [b'\r', b'\n', ..] => {
                    self.put(start, if std::mem::take(&mut item).has_begun { b',' } else { b' ' });
                    self.at += 1;
                    continue;
                }
                [b'"', ..] => self.quoted(item.inside(outer)).map(|()| "\"")?,
                [b'<', b'<', ..] => self.heredoc(item.inside(outer)).map(|()| "\"")?,
                [b'(', ..] => self.brackets("(", ")", item.inside(outer))?,
                [b'[', ..] => self.brackets("[", "]", item.inside(outer))?,
                [b'{', ..] => self.brackets("{", "}", item.inside(outer))?,
                _ => self.word_or_sign()?,
            };
            // A heredoc takes the rest of its last line.
            end = self.original.get(..self.at).unwrap_or_default().trim_end().len();
            let is_separator = matches!(token, "," | "=") || token == ":" && item.colons_due == 0;
            match (is_separator, within) {
                (false, _) => item.count(token),
                (true, Within::Argument) if token == "," => {
                    return Err(SyntaxError::new(
                        start,
                        "arguments are separated by new lines, not by commas",
                    ));
                }
                (true, Within::Sequence) if token == ":" => {
                    return Err(SyntaxError::new(start, "expected `}`"));
                }
                (true, Within::Object) => {
                    self.put(start, b',');
                    item = Item::default();
                }
                (true, _) => item = Item::default(),
            }
            if item.chain() > MAX_CHAIN {
                let message = format!("this expression chains more than {MAX_CHAIN} operations");
                return Err(SyntaxError::new(start, message));
            }
        }
    }

    fn brackets(&mut self, opener: &'a str, closer: &str, nesting: Nesting) -> Parsed<&'a str> {
        let start = self.at;
        self.at += 1;
        self.skip_blanks(true)?;
        let is_object = opener == "{" && leading_identifier(self.rest()) != "for";
        self.code(if is_object { Within::Object } else { Within::Brackets }, nesting)?;
        if !self.eat(closer) {
            return Err(SyntaxError::new(start, format!("this `{opener}` is never closed with `{closer}`")));
        }
        if is_object {
            self.put(start, b'[');
            self.put(self.at - 1, b']');
        }
        Ok(opener)
    }

    fn word_or_sign(&mut self) -> Parsed<&'a str> {
        let rest = self.rest();
        let first = rest.chars().next().unwrap_or_default();
        let length = match first {
            '0'..='9' => rest.bytes().take_while(u8::is_ascii_alphanumeric).count(),
            _ if first != '-' && continues_identifier(first) => {
                rest.find(|next| !continues_identifier(next)).unwrap_or(rest.len())
            }
            _ if "+-*/%<>=!&|?:.,()[]".contains(first) => {
                LONG_SIGNS.into_iter().find(|sign| rest.starts_with(sign)).map_or(1, str::len)
            }
            _ => return Err(SyntaxError::new(self.at, stray(first))),
        };
        self.at += length;
        Ok(rest.get(..length).unwrap_or_default())
    }
}

fn stray(character: char) -> &'static str {
    match character {
        '\'' => "strings take double quotes",
        '\r' => "found a carriage return without a line feed",
        _ if TYPOGRAPHIC_QUOTES.contains(&character) => "found a typographic quote",
        _ if is_invisible(character) => "found an invisible character, such as a no-break space",
        _ => "found a character that HCL allows only in strings",
    }
}
