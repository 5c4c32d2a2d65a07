//! `--probe`: steady requests through the user's own front door, for as long as a run lasts.

mod ending;
mod lives;
mod sender;
mod session;

use std::time::Duration;

pub use session::{Probes, Purpose};
use url::Url;

use crate::http::without_credentials;

#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    pub url: Url,
    pub headers: Vec<(String, String)>,
    /// Requests a second.
    pub rate: u32,
    pub settle: Duration,
    /// The share of requests that a changeover may lose.
    pub max_loss: f64,
}

impl Probe {
    /// Its URL, as reports show it.
    pub fn name(&self) -> String {
        without_credentials(self.url.as_str())
    }
}
