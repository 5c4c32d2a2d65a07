//! The stand-in for what is outside quotes and heredocs.

use super::{Nesting, Scanner};
use crate::jobspec::syntax::words::{
    TYPOGRAPHIC_QUOTES, continues_identifier, is_invisible, leading_identifier,
};
use crate::jobspec::syntax::{Parsed, SyntaxError};

/// Nomad evaluates a chain by recursion, on the user's server.
const MAX_CHAIN: usize = 10_000;
const LONG_SIGNS: [&str; 9] = ["...", "::", "=>", "==", "!=", "<=", ">=", "&&", "||"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Within {
    Argument,
    Brackets,
    Object,
    /// `${ }` or `%{ }`.
    Sequence,
}

/// What has been seen since the last separator.
#[derive(Default)]
struct Item {
    has_begun: bool,
    operators: usize,
    steps: usize,
    prefixes: usize,
    conditions: usize,
    colons_due: usize,
}

impl Item {
    fn count(&mut self, token: &str) {
        self.has_begun = true;
        self.prefixes = if matches!(token, "-" | "!") { self.prefixes + 1 } else { 0 };
        match token {
            "." | "[" => self.steps += 1,
            "?" => (self.conditions, self.colons_due) = (self.conditions + 1, self.colons_due + 1),
            ":" => self.colons_due = self.colons_due.saturating_sub(1),
            _ if token.starts_with(['+', '-', '*', '/', '%', '<', '>', '=', '!', '&', '|']) => {
                self.operators += 1;
            }
            _ => {}
        }
    }

    fn inside(&self, outer: Nesting) -> Nesting {
        let doublings = outer.doublings + usize::from(self.operators > 1);
        Nesting { doublings, ..outer.deeper(1 + self.conditions + self.prefixes) }
    }
}

impl<'a> Scanner<'a> {
    /// Stops before a closing bracket or the end of an argument, and returns where the last token ended.
    pub(super) fn code(&mut self, within: Within, outer: Nesting) -> Parsed<usize> {
        let (mut item, mut end) = (Item::default(), self.at);
        loop {
            self.skip_blanks(matches!(within, Within::Brackets | Within::Sequence))?;
            self.check(outer.deeper(item.conditions + item.prefixes))?;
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
            if item.operators.max(item.steps) > MAX_CHAIN {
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

    pub(super) fn word_or_sign(&mut self) -> Parsed<&'a str> {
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
