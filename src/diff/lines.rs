//! The lines that differ between two texts. The others are never shown: they may hold secrets.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

const COMPARE_FOR: Duration = Duration::from_secs(5);

pub struct ChangedLine<'a> {
    pub sign: char,
    /// In the old text for `-`, and in the new one for `+`.
    pub number: usize,
    pub text: &'a str,
}

/// `None` if the texts differ too much to be compared in time.
pub fn changed<'a>(old: &'a str, new: &'a str) -> Option<Vec<ChangedLine<'a>>> {
    let old: Vec<&str> = old.lines().collect();
    let new: Vec<&str> = new.lines().collect();
    let deadline = Instant::now() + COMPARE_FOR;
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
    // Past its deadline, the comparison calls every line that is left changed.
    if Instant::now() >= deadline {
        return None;
    }
    let mut lines = Vec::new();
    for step in steps.iter().filter(|step| step.tag() != DiffTag::Equal) {
        lines.extend(step.old_range().map(|at| ChangedLine { sign: '-', number: at + 1, text: old[at] }));
        lines.extend(step.new_range().map(|at| ChangedLine { sign: '+', number: at + 1, text: new[at] }));
    }
    Some(lines)
}
