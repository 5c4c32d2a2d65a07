//! Whether the repository spells a text out. If so, showing it gives away nothing.

use std::collections::HashSet;

/// A jobspec and the files that it reads.
pub struct Spelling {
    text: String,
    lines: HashSet<String>,
}

impl Spelling {
    pub(super) fn new(jobspec: &str, files: &[String]) -> Self {
        let escapes = [("\\\"", "\""), ("\\\\", "\\"), ("\\t", "\t"), ("$${", "${"), ("%%{", "%{")];
        let unescaped = escapes.iter().fold(jobspec.to_owned(), |text, (from, to)| text.replace(from, to));
        let text = [jobspec, &unescaped, &files.join("\n")].join("\n");
        Self { lines: text.lines().map(|line| line.trim().to_owned()).collect(), text }
    }

    /// Each of its lines has to stand there whole, and not as a part of a longer word.
    pub fn has(&self, value: &str) -> bool {
        let is_whole = |line: &str, at: usize| {
            let before = self.text[..at].chars().next_back().filter(|_| !self.text[..at].ends_with("\\n"));
            !before.into_iter().chain(self.text[at + line.len()..].chars().next()).any(char::is_alphanumeric)
        };
        let mut lines = value.lines().map(str::trim).filter(|line| !line.is_empty());
        lines.all(|line| {
            self.lines.contains(line) || self.text.match_indices(line).any(|(at, _)| is_whole(line, at))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_spelt_out_whatever_its_escapes_and_indentation() {
        let jobspec =
            "a = \"say \\\"hi\\\" to $${USER}\\nbye\"\nb = <<-E\n  one ${var.x}\n  two\nE\nport = 18080";
        let spelling = Spelling::new(jobspec, &["from a file\r\n".into()]);
        for text in ["say \"hi\" to ${USER}\nbye", "    two", "from a file", "18080"] {
            assert!(spelling.has(text), "{text}");
        }
        for text in ["one s3cret", "two\nthree", "8080"] {
            assert!(!spelling.has(text), "{text}");
        }
    }
}
