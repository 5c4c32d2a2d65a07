use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, de};

/// So that text which never repeats cannot pile up.
const MAX_REMEMBERED: usize = 1024;

thread_local! {
    static REMEMBERED: RefCell<HashSet<Phrase>> = RefCell::default();
}

/// Text that repeats from one allocation to the next, such as an event's type, and is held once.
/// The box makes the pointer half as wide.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Phrase(Arc<Box<str>>);

impl super::lenient::Plain for Phrase {}

impl Phrase {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Phrase {
    fn from(text: &str) -> Self {
        REMEMBERED.with_borrow_mut(|remembered| {
            if let Some(known) = remembered.get(text) {
                return known.clone();
            }
            if remembered.len() == MAX_REMEMBERED {
                remembered.clear();
            }
            let new = Self(Arc::new(text.into()));
            remembered.insert(new.clone());
            new
        })
    }
}

impl std::ops::Deref for Phrase {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::borrow::Borrow<str> for Phrase {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for Phrase {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<'de> Deserialize<'de> for Phrase {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Visitor)
    }
}

struct Visitor;

impl de::Visitor<'_> for Visitor {
    type Value = Phrase;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E>(self, text: &str) -> Result<Phrase, E> {
        Ok(text.into())
    }
}
