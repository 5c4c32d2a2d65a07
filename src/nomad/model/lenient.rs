//! Go writes `null` for any empty pointer, list or map, wherever it stands.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

/// A field's type, read so that no `null` in it is an error.
pub trait Lenient: Sized {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
}

/// A type that is neither a list nor a map. Its `null` is its default.
pub trait Plain: Default + DeserializeOwned {}

impl Plain for bool {}
impl Plain for u16 {}
impl Plain for u64 {}
impl Plain for usize {}
impl Plain for i64 {}
impl Plain for String {}
impl<T: DeserializeOwned> Plain for Option<T> {}

impl<T: Plain> Lenient for T {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.unwrap_or_default())
    }
}

impl<T: DeserializeOwned> Lenient for Vec<T> {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items: Option<Vec<Option<T>>> = Option::deserialize(deserializer)?;
        Ok(items.into_iter().flatten().flatten().collect())
    }
}

impl<T: DeserializeOwned> Lenient for BTreeMap<String, T> {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries: Option<BTreeMap<String, Option<T>>> = Option::deserialize(deserializer)?;
        Ok(entries.into_iter().flatten().filter_map(|(key, value)| Some((key, value?))).collect())
    }
}

/// A reply that is a list.
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Lenient::read(deserializer).map(Self)
    }
}
