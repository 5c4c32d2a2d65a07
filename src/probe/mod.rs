//! `--probe`: steady requests through the user's own front door, for as long as a run lasts.

mod ending;
mod lives;
mod sender;
mod session;

use std::time::Duration;

pub use session::{Probes, Purpose};
use url::Url;

use crate::http::without_credentials;
use crate::secrets::MASK;
use crate::secrets::guess::is_secret_name;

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
        let mask = |pair: &str| match pair.split_once('=') {
            Some((name, _)) if is_secret_name(name) || name == "sig" => format!("{name}={MASK}"),
            _ => pair.to_owned(),
        };
        let mut url = self.url.clone();
        url.set_query(
            self.url.query().map(|query| Vec::from_iter(query.split('&').map(mask)).join("&")).as_deref(),
        );
        without_credentials(url.as_str())
    }
}
