//! What a probe has seen.

use serde::Serialize;

use crate::text::Line;

#[derive(Clone, Debug, Default, Serialize)]
pub struct ProbeFacts {
    pub url: Line,
    pub sent: usize,
    pub lost: usize,
    /// In which no request was served.
    pub longest_gap_seconds: f64,
    pub bursts: Vec<Burst>,
}

/// Losses with one answer, close together.
#[derive(Clone, Debug, Serialize)]
pub struct Burst {
    /// Since the probing began.
    pub after_seconds: f64,
    pub seconds: f64,
    pub lost: usize,
    /// `None` if there was no answer.
    pub status: Option<u16>,
    /// With its cause.
    pub message: Line,
}
