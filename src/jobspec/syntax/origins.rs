//! The way back from a translation to its source.

use super::error::{Span, SyntaxError};

/// Pairs of an offset in a translation and in its source. From each pair on, the two run in step.
#[derive(Default)]
pub struct Origins(Vec<(usize, usize)>);

impl Origins {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, at: usize, origin: usize) {
        if self.0.last().is_none_or(|(from, to)| to + (at - from) != origin) {
            self.0.push((at, origin));
        }
    }

    pub fn of(&self, at: usize) -> usize {
        let earlier = self.0.get(..self.0.partition_point(|(from, _)| *from <= at)).unwrap_or_default();
        earlier.last().map_or(at, |(from, to)| to + (at - from))
    }

    pub fn of_span(&self, span: Span) -> Span {
        self.of(span.start)..self.of(span.end)
    }

    pub fn of_error(&self, error: SyntaxError) -> SyntaxError {
        SyntaxError { at: self.of(error.at), ..error }
    }
}
