//! How deep a place in a value is, and whether hcl-edit can be trusted to get there.

use crate::jobspec::syntax::error::MAX_DEPTH;

/// On an error in the third or a later operand of a chain, hcl-edit parses that operand twice. Nested,
/// this takes exponential time.
const READABLE_DOUBLINGS: usize = 4;

#[derive(Clone, Copy)]
pub struct Limits {
    pub depth: usize,
    /// Within one value. A little under the limit of hcl-edit, which counts differently.
    readable_depth: usize,
}

impl Limits {
    pub const NATIVE: Self = Self { depth: MAX_DEPTH, readable_depth: 60 };
    /// JSON and the templates in its strings have each been held to `MAX_DEPTH` already, and the
    /// quotes that a template gets in the translation are not a level of the author's.
    pub const TRANSLATED: Self = Self { depth: 2 * MAX_DEPTH, readable_depth: 61 };
}

#[derive(Clone, Copy, Default)]
pub struct Nesting {
    blocks: usize,
    /// Within the value.
    levels: usize,
    doublings: usize,
}

impl Nesting {
    pub fn in_blocks(blocks: usize) -> Self {
        Self { blocks, ..Self::default() }
    }

    pub fn depth(self) -> usize {
        self.blocks + self.levels
    }

    pub fn is_readable(self, limits: Limits) -> bool {
        self.levels <= limits.readable_depth && self.doublings <= READABLE_DOUBLINGS
    }

    pub fn deeper(self, levels: usize) -> Self {
        Self { levels: self.levels + levels, ..self }
    }
}

/// What has been seen since the last separator.
#[derive(Default)]
pub struct Item {
    pub has_begun: bool,
    operators: usize,
    steps: usize,
    prefixes: usize,
    conditions: usize,
    pub colons_due: usize,
}

impl Item {
    pub fn count(&mut self, token: &str) {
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

    pub fn chain(&self) -> usize {
        self.operators.max(self.steps)
    }

    /// Where the next token is.
    pub fn around(&self, outer: Nesting) -> Nesting {
        outer.deeper(self.conditions + self.prefixes)
    }

    /// Where the content of the next bracket or string is.
    pub fn inside(&self, outer: Nesting) -> Nesting {
        let doublings = outer.doublings + usize::from(self.operators > 1);
        Nesting { doublings, ..self.around(outer).deeper(1) }
    }
}
