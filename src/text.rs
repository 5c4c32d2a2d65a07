//! The one sanitiser. Logs, events, names and error bodies are untrusted, and CI runners obey
//! what they find in a log. Reports hold only `Line`s, and a `Line` is only made here.

use std::fmt;

use crate::secrets;

const MAX_CHARS: usize = 2000;

/// One line of text that is safe to show anywhere: no control characters, no runner commands, no secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Line(String);

impl Line {
    /// Each line of `bytes`.
    pub fn split(bytes: &[u8]) -> Vec<Self> {
        let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        text.split_terminator(['\r', '\n']).map(Self::clean).collect()
    }

    /// The order matters: dropping a character can join the halves of a secret or of a command.
    fn clean(line: &str) -> Self {
        let mut text = line.replace('\t', "    ");
        if text.contains('\x1b') {
            text = strip_ansi_escapes::strip_str(text);
        }
        text.retain(|c| !c.is_control() && !matches!(c, '\u{fffe}' | '\u{ffff}' | '\u{2028}' | '\u{2029}'));
        let mut text = defuse(secrets::mask(text));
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

/// Breaks what a runner would obey. Whoever joins `Line`s calls this again, since a command can
/// form across the join.
pub fn defuse(mut text: String) -> String {
    // GitHub obeys the first anywhere in a line, Azure the second, and GitLab links the third
    // after one more bracket, such as the one that opens a CDATA section.
    for (command, harmless) in [("##[", "## ["), ("##vso[", "##vso ["), ("[ATTACHMENT|", "[ATTACHMENT |")] {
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
}
