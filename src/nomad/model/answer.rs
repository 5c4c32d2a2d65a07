//! How far a failing check got, by its output.

use super::allocation::CheckResult;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// An HTTP status.
    Status(u16),
    CannotConnect,
    TooSlow,
    /// A script's output, say, or none.
    Other,
}

impl Answer {
    /// For a check that got no HTTP status. These are the words of Go's network library.
    pub fn of_error(output: &str) -> Self {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| output.contains(phrase));
        // Docker's port proxy accepts a connection, and drops it if nothing listens in the container.
        if says(&["dial tcp", "connection refused", "connection reset", ": EOF", "server closed idle"]) {
            Self::CannotConnect
        } else if says(&["deadline exceeded", "Timeout exceeded", "i/o timeout"]) {
            Self::TooSlow
        } else {
            Self::Other
        }
    }
}

impl CheckResult {
    pub fn answer(&self) -> Answer {
        match self.status_code {
            0 => Answer::of_error(&self.output),
            status => Answer::Status(status),
        }
    }
}
