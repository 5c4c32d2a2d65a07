//! SHA-256 digests, which show whether two things are the same and nothing else of them.

use serde_json::Value;
use sha2::{Digest, Sha256};

pub fn of(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Whatever the order of its keys.
pub fn of_json(mut value: Value) -> String {
    value.sort_all_objects();
    of(value.to_string())
}
