//! The one sanitiser. Logs, events, names and error bodies are untrusted, and CI runners obey
//! what they find in a log. Reports hold only `Line`s, and a `Line` is only made here.

use std::fmt;

use crate::secrets;

const MAX_CHARS: usize = 2000;
/// Far more than is shown of a line. The rest of a longer one is passed over.
const LONGEST_LINE: usize = 256 << 10;
/// Each with a harmless spelling. GitHub obeys the first anywhere in a line, Azure the second, and GitLab
/// links the third after one more bracket, such as the one that opens a CDATA section.
pub const RUNNER_COMMANDS: [(&str, &str); 3] =
    [("##[", "## ["), ("##vso[", "##vso ["), ("[ATTACHMENT|", "[ATTACHMENT |")];

/// One line of text that is safe to show anywhere: no control characters, no runner commands, no secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(from = "String")]
pub struct Line(String);

impl Line {
    /// Each line of `bytes`.
    pub fn split(bytes: &[u8]) -> Vec<Self> {
        let mut lines = Vec::new();
        let mut stream = LineStream::default();
        stream.push(bytes, |line| lines.push(line));
        stream.finish(|line| lines.push(line));
        lines
    }

    /// The lines of a text whose start was cut off. What is left of its first line may start in the
    /// middle of a secret, so it shows only if there is no other, and then only its end.
    pub fn split_tail(bytes: &[u8]) -> Vec<Self> {
        let bytes = bytes.strip_suffix(b"\r\n").or(bytes.strip_suffix(b"\n")).unwrap_or(bytes);
        if bytes.contains(&b'\n') || bytes.contains(&b'\r') {
            return Self::split(bytes).into_iter().skip(1).collect();
        }
        let text = printable_start(&String::from_utf8_lossy(bytes));
        let start = secrets::longest().max(text.len().saturating_sub(MAX_CHARS - 1));
        let end = (start..text.len()).find_map(|start| text.get(start..));
        vec![Self::fit(format!("…{}", end.unwrap_or_default()))]
    }

    /// For a line that a task has printed.
    pub fn of_task(self) -> Self {
        Self::fit(secrets::logs::mask(&self.0))
    }

    fn clean(line: &str) -> Self {
        Self::fit(printable(line))
    }

    fn fit(text: String) -> Self {
        let mut text = defuse(text);
        if let Some((cut, _)) = text.char_indices().nth(MAX_CHARS) {
            text.replace_range(cut.., "…");
        }
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Masks before and after: dropping a character can spoil a secret, and can join the halves of one.
fn printable(line: &str) -> String {
    let is_dropped =
        |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}' | '\u{2028}' | '\u{2029}');
    let mut text = secrets::mask(line.to_owned());
    if !text.contains(is_dropped) {
        return text;
    }
    text = text.replace('\t', "    ");
    if text.contains('\x1b') {
        text = strip_ansi_escapes::strip_str(text);
    }
    text.retain(|c| !is_dropped(c));
    secrets::mask(text)
}

/// For a line whose end may be missing.
fn printable_start(line: &str) -> String {
    secrets::mask_cut_end(printable(&secrets::mask_cut_end(secrets::mask(line.to_owned()))))
}

/// Breaks what a runner would obey. Whoever joins `Line`s calls this again, since a command can
/// form across the join.
pub fn defuse(mut text: String) -> String {
    for (command, harmless) in RUNNER_COMMANDS {
        if text.contains(command) {
            text = text.replace(command, harmless);
        }
    }
    let start = text.len() - text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').len();
    if text[start..].starts_with("::") {
        text.insert(start + 1, ' ');
    }
    text
}

impl<T: AsRef<str>> From<T> for Line {
    fn from(text: T) -> Self {
        Self::clean(&text.as_ref().trim_end().replace(['\r', '\n'], " "))
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Lines from bytes that come in pieces. A line is held until it is whole, so that no piece shows half a secret.
#[derive(Default)]
pub struct LineStream {
    unfinished: Vec<u8>,
    /// The line that is under way is not to be shown, or has been.
    is_skipping: bool,
    follows_carriage_return: bool,
}

impl LineStream {
    pub fn push(&mut self, bytes: &[u8], mut show: impl FnMut(Line)) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let ends_crlf = self.follows_carriage_return && piece == b"\n";
            self.follows_carriage_return = piece.ends_with(b"\r");
            if ends_crlf {
                continue;
            }
            let text = piece.strip_suffix(b"\n").or(piece.strip_suffix(b"\r"));
            if !self.is_skipping {
                let text = text.unwrap_or(piece);
                self.unfinished.extend(text.iter().take(LONGEST_LINE - self.unfinished.len()));
            }
            if self.unfinished.len() == LONGEST_LINE {
                self.finish(&mut show);
                self.is_skipping = true;
            }
            if text.is_some() && !std::mem::take(&mut self.is_skipping) {
                show(Line::clean(&String::from_utf8_lossy(&std::mem::take(&mut self.unfinished))));
            }
        }
    }

    /// Shows a last line that has no end.
    pub fn finish(&mut self, mut show: impl FnMut(Line)) {
        if !self.unfinished.is_empty() {
            show(Line::fit(printable_start(&String::from_utf8_lossy(&std::mem::take(&mut self.unfinished)))));
        }
    }

    /// For bytes that do not follow on from the last: nothing is shown before the next line starts.
    pub fn skip_to_next_line(&mut self) {
        *self = Self { is_skipping: true, ..Self::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logs_are_split_and_made_harmless() {
        let log = b"\x1b[31mred\x1b[0m\r\n ::error::x\rbad \xff byte\na#\0#[error]\n\n[[ATTACHMENT|/etc]]\n";
        let lines: Vec<String> = Line::split(log).iter().map(Line::to_string).collect();
        assert_eq!(
            lines,
            ["red", " : :error::x", "bad \u{fffd} byte", "a## [error]", "", "[[ATTACHMENT |/etc]]"]
        );
    }

    #[test]
    fn a_secret_split_by_a_colour_code_is_still_masked() {
        secrets::register("hunter-2-secret");
        assert_eq!(Line::from("pw=hunter-\x1b[1m2-secret").as_str(), "pw=***");
    }

    fn lines(pieces: &[&[u8]]) -> Vec<String> {
        let mut lines = Vec::new();
        let mut stream = LineStream::default();
        for piece in pieces {
            stream.push(piece, |line| lines.push(line.to_string()));
        }
        stream.finish(|line| lines.push(line.to_string()));
        lines
    }

    #[test]
    fn pieces_make_the_same_lines_as_the_whole() {
        assert_eq!(lines(&[b"on", b"e\r", b"\n\ntw\xc3", b"\xb6\rend"]), ["one", "", "twö", "end"]);
    }

    #[test]
    fn an_endless_line_shows_once() {
        let lines = lines(&[&vec![b'.'; LONGEST_LINE * 2], b"rest\nnext\n"]);
        assert_eq!((lines.len(), lines[1].as_str()), (2, "next"));
    }
}
