//! What a preflight has found so far.

use crate::result::{Code, Finding, Severity};
use crate::words;

#[derive(Default)]
pub struct Survey {
    pub found: usize,
    /// A miss is an error.
    pub findings: Vec<Finding>,
}

impl Survey {
    pub fn add(&mut self, other: Self) {
        self.found += other.found;
        self.findings.extend(other.findings);
    }

    pub fn take_misses(&mut self) -> Vec<Finding> {
        self.findings.extract_if(.., |finding| finding.severity == Severity::Error).collect()
    }

    /// `3 found, 1 could not be told`.
    pub fn summary(&self) -> String {
        let untold = self.findings.iter().filter(|finding| finding.code == Code::CouldNotTell).count();
        match (self.findings.len() - untold, untold) {
            (0, 0) if self.found == 0 => "nothing to look up".into(),
            (0, 0) => format!("{} found", self.found),
            (0, _) => format!("{} found, {untold} could not be told", self.found),
            _ => format!("{} found, {}", self.found, words::count(self.findings.len(), "warning")),
        }
    }
}
