//! Nomad variables: whether a template's exists, and our own, which are written only by `cas`.

use std::collections::BTreeMap;

use serde_json::json;

use super::client::{Nomad, Permit};
use super::model::{Unread, Variable};
use super::request::{Needs, Request};
use crate::http::{Result, escape};

fn url(path: &str) -> String {
    format!("/v1/var/{}", path.split('/').map(escape).collect::<Vec<_>>().join("/"))
}

impl Nomad {
    /// Reads the path itself, because a list leaves out what the token may not see, and does not say so.
    /// The value is never decoded.
    pub fn has_variable(&self, path: &str) -> Result<bool> {
        Ok(self.find::<Unread>(Request::get(url(path), Needs::Nothing))?.is_some())
    }

    pub fn variable(&self, path: &str) -> Result<Option<Variable>> {
        self.find(Request::get(url(path), Needs::Nothing))
    }

    pub fn variable_paths(&self, prefix: &str) -> Result<Vec<String>> {
        let listed: Vec<Variable> =
            self.list(&Request::get("/v1/vars".into(), Needs::Nothing).with("prefix", prefix))?;
        Ok(listed.into_iter().map(|variable| variable.path).collect())
    }

    /// Returns false if the variable has moved on from `index`, which is 0 for one that does not exist.
    pub fn put_variable(
        &self,
        permit: &Permit,
        path: &str,
        items: &BTreeMap<String, String>,
        index: u64,
    ) -> Result<bool> {
        let request = Request::post(url(path), &json!({"Path": path, "Items": items}), Needs::Nothing)
            .with("cas", index);
        match self.write_once(
            permit,
            |_| request.clone(),
            || Ok(self.variable(path)?.filter(|now| now.items == *items)),
        ) {
            Err(error) if error.status == Some(409) => Ok(false),
            written => written.map(|_| true),
        }
    }

    pub fn delete_variable(&self, _: &Permit, path: &str) -> Result<()> {
        let request = Request::delete(url(path), Needs::Nothing);
        self.client
            .write_once(|_, read_timeout| self.open(&request, Some(read_timeout)).map(drop), || Ok(None))
    }
}
