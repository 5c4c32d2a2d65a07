//! Following quoted strings and heredocs, and the `${ }` and `%{ }` in them.

use super::nesting::Nesting;
use super::{Scanner, Within};
use crate::jobspec::syntax::error::{Parsed, SyntaxError};
use crate::jobspec::syntax::words::leading_identifier;

impl Scanner<'_> {
    pub(super) fn quoted(&mut self, nesting: Nesting) -> Parsed<()> {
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

    pub(super) fn heredoc(&mut self, nesting: Nesting) -> Parsed<()> {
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
    pub(super) fn reaches_sequence(&mut self, stops: &[char]) -> bool {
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

    pub(super) fn sequence(&mut self, nesting: Nesting, open_directives: &mut usize) -> Parsed<()> {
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
}
