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

use super::error::{MAX_DEPTH, Parsed, Span, SyntaxError, TEXT_AFTER_VALUE};
use super::words::{TYPOGRAPHIC_QUOTES, continues_identifier, is_invisible, leading_identifier};

/// A little under the limit of hcl-edit, which counts differently.
const READABLE_DEPTH: usize = 60;
/// On an error in the third or a later operand of a chain, hcl-edit parses that operand twice. Nested,
/// this takes exponential time.
const READABLE_DOUBLINGS: usize = 4;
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
    pub fn of_body(text: &str) -> Parsed<Self> {
        Scanner::run(text, "this closes nothing", |scanner| scanner.body(0))
    }

    pub fn of_expression(text: &str) -> Parsed<Self> {
        Scanner::run(text, TEXT_AFTER_VALUE, |scanner| {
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

#[derive(Clone, Copy, PartialEq)]
enum Within {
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
            "?" => {
                self.conditions += 1;
                self.colons_due += 1;
            }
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

struct Scanner<'a> {
    original: &'a str,
    at: usize,
    bytes: Vec<u8>,
    values: Vec<Value>,
    is_too_intricate: bool,
}

impl<'a> Scanner<'a> {
    fn new(original: &'a str) -> Self {
        Self { original, at: 0, bytes: original.into(), values: Vec::new(), is_too_intricate: false }
    }

    fn run(original: &'a str, if_more: &str, scan: impl FnOnce(&mut Self) -> Parsed<()>) -> Parsed<StandIn> {
        let mut scanner = Self::new(original);
        scan(&mut scanner)?;
        if !scanner.rest().is_empty() {
            return Err(SyntaxError::new(scanner.at, if_more));
        }
        let text = String::from_utf8(scanner.bytes)
            .map_err(|error| SyntaxError::new(error.utf8_error().valid_up_to(), "this cannot be read"))?;
        Ok(StandIn { text, values: scanner.values })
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

    fn quoted(&mut self, nesting: Nesting) -> Parsed<()> {
        let start = self.at;
        let mut open_directives = 0;
        self.at += 1;
        loop {
            self.text_until(&['"', '\\', '\n', '\r'], nesting, &mut open_directives)?;
            match self.rest().as_bytes() {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(());
                }
                [b'\\', b'n' | b'r' | b't' | b'"' | b'\\', ..] => self.at += 2,
                [b'\\', b'u' | b'U', digit, ..] if digit.is_ascii_hexdigit() => self.at += 2,
                [b'\\', ..] => {
                    let message = "invalid escape in a string; write a backslash as `\\\\`";
                    return Err(SyntaxError::new(self.at, message));
                }
                _ => {
                    let message = "this string is not closed on its line; for several lines, use a heredoc";
                    return Err(SyntaxError::new(start, message));
                }
            }
        }
    }

    fn heredoc(&mut self, nesting: Nesting) -> Parsed<()> {
        let start = self.at;
        let mut open_directives = 0;
        self.at += 2;
        self.eat("-");
        let marker = leading_identifier(self.rest());
        self.at += marker.len();
        if marker.is_empty() || !self.eat_newline() {
            let message = "a heredoc starts with `<<NAME`, with nothing after it, not even a space";
            return Err(SyntaxError::new(start, message));
        }
        let first_line = self.at;
        while !self.rest().is_empty() {
            let line = self.rest().split('\n').next().unwrap_or_default();
            let indented = self.at + line.len() - line.trim_start().len();
            if line.trim() == marker {
                let marker_end = indented + marker.len();
                let line_end = self.at + line.len();
                self.overwrite(self.at..indented, b' ');
                self.overwrite(marker_end..line_end, b' ');
                if self.at == first_line {
                    self.empty_string(start, marker_end);
                }
                self.at = line_end;
                return Ok(());
            }
            if line.trim_start().starts_with(marker) {
                self.overwrite(indented..indented + marker.len(), b'.');
            }
            self.text_until(&['\n'], nesting, &mut open_directives)?;
            self.eat("\n");
        }
        Err(SyntaxError::new(start, "this heredoc is never closed: its marker must stand alone on a line"))
    }

    fn empty_string(&mut self, start: usize, end: usize) {
        self.overwrite(start..end, b' ');
        self.put(start, b'(');
        self.overwrite(start + 1..start + 3, b'"');
        self.put(end - 1, b')');
    }

    fn text_until(&mut self, stops: &[char], nesting: Nesting, open_directives: &mut usize) -> Parsed<()> {
        while self.reaches_sequence(stops) {
            self.sequence(nesting, open_directives)?;
        }
        Ok(())
    }

    /// Skips literal text, up to a sequence or else to one of `stops`.
    fn reaches_sequence(&mut self, stops: &[char]) -> bool {
        loop {
            let rest = self.rest();
            self.at += rest.find(|c| c == '$' || c == '%' || stops.contains(&c)).unwrap_or(rest.len());
            match self.rest().as_bytes() {
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => self.at += 3,
                [b'$' | b'%', b'{', ..] => return true,
                [b'$' | b'%', ..] => self.at += 1,
                _ => return false,
            }
        }
    }

    fn sequence(&mut self, nesting: Nesting, open_directives: &mut usize) -> Parsed<()> {
        let start = self.at;
        let is_directive = self.rest().starts_with('%');
        self.at += 2;
        self.eat("~");
        self.skip_blanks(true).map_err(SyntaxError::advising_escape)?;
        let keyword = if is_directive { leading_identifier(self.rest()) } else { "" };
        self.code(Within::Sequence, nesting.deeper(*open_directives))
            .map_err(SyntaxError::advising_escape)?;
        match keyword {
            "if" | "for" => *open_directives += 1,
            "endif" | "endfor" => *open_directives = open_directives.saturating_sub(1),
            _ => {}
        }
        if self.eat("~}") || self.eat("}") {
            return Ok(());
        }
        Err(SyntaxError::new(start, "this `{` is never closed with `}`").advising_escape())
    }

    /// Stops before a closing bracket or the end of an argument, and returns where the last token ended.
    fn code(&mut self, within: Within, outer: Nesting) -> Parsed<usize> {
        let mut item = Item::default();
        let mut end = self.at;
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
