//! A value that hcl-edit refuses. Nomad may take it all the same, so it is sent as it is.

use super::error::SyntaxError;
use super::words::continues_identifier;

#[derive(Debug)]
pub struct Unread {
    pub error: SyntaxError,
    /// Nothing is known to be wrong with it.
    pub is_past_limit: bool,
    /// Without comments.
    pub(super) text: String,
}

impl Unread {
    /// Each word with the text after it. Those in strings are among them.
    fn words(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut rest = self.text.as_str();
        std::iter::from_fn(move || {
            let from_word = rest.get(rest.find(|c: char| c.is_alphabetic() || c == '_')?..)?;
            let length = from_word.find(|c| !continues_identifier(c)).unwrap_or(from_word.len());
            let (word, after) = from_word.split_at_checked(length.max(1))?;
            rest = after;
            // In `1e3-file(…)`, the dash is a minus.
            Some((word.rsplit('-').next()?, after.trim_start()))
        })
    }

    pub fn may_call(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.words().any(|(word, after)| after.starts_with('(') && is_wanted(word))
    }

    pub fn may_use_whole(&self, name: &str) -> bool {
        let names_a_part =
            |after: &str| after.strip_prefix('.').is_some_and(|key| key.starts_with(char::is_alphabetic));
        self.words().any(|(word, after)| word == name && !names_a_part(after))
    }
}
