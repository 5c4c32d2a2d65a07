//! What a task prints. Its secrets are guessed at, and are masked only here: a password such as `postgres`
//! would otherwise take the job's name out of every report.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock};

use super::guess::{is_plain_number, is_secret_name, mask_inside};
use super::mask_all;

/// A shorter value is too often a part of an innocent word.
const SHORTEST: usize = 4;

static VALUES: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());
static SHOWS_VALUES: AtomicBool = AtomicBool::new(false);

/// For `--show-values`.
pub fn show_values() {
    SHOWS_VALUES.store(true, Ordering::Relaxed);
}

/// Masks the value in logs from now on, if its name looks secret.
pub fn note(name: &str, value: &str) {
    if is_secret_name(name) && !is_plain_number(name, value) && !["true", "false"].contains(&value) {
        let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST);
        VALUES.write().unwrap_or_else(PoisonError::into_inner).extend(lines.map(String::from));
    }
}

pub fn mask(line: &str) -> String {
    if SHOWS_VALUES.load(Ordering::Relaxed) {
        return line.to_owned();
    }
    mask_inside(&mask_all(line.to_owned(), VALUES.read().unwrap_or_else(PoisonError::into_inner).iter()))
}
