//! Places in a text, and what is wrong at one.

use std::ops::Range;

pub const MAX_DEPTH: usize = 128;
/// A token of two bytes can take hundreds in a tree.
pub const MAX_TOKENS: usize = 500_000;
pub const TEXT_AFTER_VALUE: &str = "expected nothing after the value";

pub type Span = Range<usize>;
pub type Parsed<T> = Result<T, SyntaxError>;

#[derive(Clone, Debug)]
pub struct SyntaxError {
    pub at: usize,
    /// Never quotes the source, which may hold a secret that is not known as one yet.
    pub message: String,
}

impl SyntaxError {
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }

    pub fn too_deep(at: usize) -> Self {
        Self::new(at, format!("this is nested more than {MAX_DEPTH} levels deep"))
    }

    pub fn too_long(at: usize) -> Self {
        Self::new(at, format!("the file has more than {MAX_TOKENS} values, blocks and signs"))
    }

    /// For an error inside `${ }` or `%{ }`, which may be meant for a shell.
    pub fn advising_escape(mut self) -> Self {
        const ADVICE: &str = " (to keep `${` or `%{` as text, write `$${` or `%%{`)";
        if !self.message.ends_with(ADVICE) {
            self.message.push_str(ADVICE);
        }
        self
    }
}
