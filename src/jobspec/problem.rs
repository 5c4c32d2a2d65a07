//! What is wrong with a jobspec or its variables, and where.

pub const MAX_PROBLEMS: usize = 20;
const LONGEST_SUGGESTION: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub file: String,
    pub line: usize,
}

#[derive(Clone, Debug)]
pub struct Problem {
    /// One line, without the location.
    pub message: String,
    pub at: Option<Location>,
    pub excerpt: Vec<String>,
    pub hint: Option<String>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), at: None, excerpt: Vec::new(), hint: None }
    }

    pub fn on(at: &Location, message: impl Into<String>) -> Self {
        Self { at: Some(at.clone()), ..Self::new(message) }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(super) fn without_excerpt(self) -> Self {
        Self { excerpt: Vec::new(), ..self }
    }

    pub(super) fn suggest(self, name: &str) -> Self {
        self.hint(format!("did you mean `{name}`?"))
    }

    /// Suggests the nearest of these names, however far it is.
    pub fn suggest_nearest<'a>(self, written: &str, names: impl IntoIterator<Item = &'a str>) -> Self {
        let start: String = written.chars().take(LONGEST_SUGGESTION).collect();
        match names.into_iter().min_by_key(|name| strsim::damerau_levenshtein(&start, name)) {
            Some(name) => self.suggest(name),
            None => self,
        }
    }

    /// Suggests the name that `written` may be a misspelling of, if there is one.
    pub(super) fn suggest_among<'a>(self, written: &str, names: impl Iterator<Item = &'a str>) -> Self {
        let tolerance = if written.len() <= 4 { 1 } else { 2 };
        let closest = names
            .filter(|name| name.len() < LONGEST_SUGGESTION && name.len().abs_diff(written.len()) <= 2)
            .map(|name| (strsim::levenshtein(&written.to_lowercase(), &name.to_lowercase()), name))
            .min();
        match closest {
            Some((distance, name)) if distance <= tolerance => self.suggest(name),
            _ => self,
        }
    }
}
