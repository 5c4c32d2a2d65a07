//! A value that `hcl-rs` refuses. Nomad may take it all the same, so it is sent as it is.

use super::words::continues_identifier;
use super::{Body, Kind, SyntaxError};

#[derive(Debug)]
pub struct Unread {
    pub error: SyntaxError,
    /// Nothing is known to be wrong with it.
    pub is_past_limit: bool,
    /// Without comments.
    text: String,
}

impl Unread {
    pub(super) fn new(error: SyntaxError, is_past_limit: bool, text: &str) -> Self {
        Self { error, is_past_limit, text: text.to_owned() }
    }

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

impl Body {
    /// The first error in a value that is more likely the author's than a limit of `hcl-rs`.
    pub fn likely_mistake(&self) -> Option<&SyntaxError> {
        let own = self.attributes.iter().filter_map(|attribute| match &attribute.value.kind {
            Kind::Unread(unread) if !unread.is_past_limit => Some(&unread.error),
            _ => None,
        });
        let inner = self.blocks.iter().filter_map(|block| block.body.likely_mistake());
        own.chain(inner).min_by_key(|error| error.at)
    }
}
