//! Whether a variable exists. Its value is never decoded.

use super::client::Nomad;
use super::model::Unread;
use super::request::{Needs, Request};
use crate::http::{Result, escape};

impl Nomad {
    /// Reads the path itself, because a list leaves out what the token may not see, and does not say so.
    pub fn has_variable(&self, path: &str) -> Result<bool> {
        let path: Vec<String> = path.split('/').map(escape).collect();
        Ok(self
            .find::<Unread>(Request::get(format!("/v1/var/{}", path.join("/")), Needs::Nothing))?
            .is_some())
    }
}
