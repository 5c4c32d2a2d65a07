//! Decoding JSON as it arrives, under limits. A size in bytes is not enough: two bytes of a list can take a
//! hundred in memory.

use std::io::{self, BufReader, Read};

use serde::de::DeserializeOwned;

#[derive(Clone, Copy)]
pub struct Limits {
    pub mib: u64,
    /// Counted by their commas, those in strings too.
    values: u64,
}

impl Limits {
    /// For a type that keeps only some fields.
    pub const TYPED: Self = Self { mib: 256, values: 16_000_000 };
    pub const UNTYPED: Self = Self { mib: 256, values: 2_000_000 };
    pub const FILE: Self = Self { mib: 64, ..Self::UNTYPED };
}

/// Counted by their braces.
const MAX_OBJECTS: u64 = 1_000_000;

pub enum Error {
    /// The limit that it is over, as in `64 MiB`.
    Over(String),
    Invalid(serde_json::Error),
}

/// The value, and how many bytes it took.
pub fn read<T: DeserializeOwned>(source: impl Read, limits: Limits) -> Result<(T, u64), Error> {
    let mut counted = Counted { source, limits, bytes: 0, values: 0, objects: 0 };
    let decoded = serde_json::from_reader(BufReader::new(&mut counted));
    match counted.excess() {
        Some(limit) => Err(Error::Over(limit)),
        None => Ok((decoded.map_err(Error::Invalid)?, counted.bytes)),
    }
}

struct Counted<R> {
    source: R,
    limits: Limits,
    bytes: u64,
    values: u64,
    objects: u64,
}

impl<R> Counted<R> {
    fn excess(&self) -> Option<String> {
        let Limits { mib, values } = self.limits;
        if self.bytes > mib << 20 {
            Some(format!("{mib} MiB"))
        } else if self.values > values {
            Some(format!("{values} values"))
        } else {
            (self.objects > MAX_OBJECTS).then(|| format!("{MAX_OBJECTS} objects"))
        }
    }
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        let count = |wanted: u8| buffer[..length].iter().filter(|byte| **byte == wanted).count() as u64;
        self.bytes += length as u64;
        self.values += count(b',') + count(b'[');
        self.objects += count(b'{');
        self.excess().map_or(Ok(length), |limit| Err(io::Error::other(limit)))
    }
}
