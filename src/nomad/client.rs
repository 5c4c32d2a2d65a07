//! The handle on one Nomad cluster: its token, namespace and region, and the ways to ask it something.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use ureq::Body;
use ureq::http::Response;

use super::denial;
use super::error::{NAMES, SERVICE};
use super::login::Credentials;
use super::model::List;
use super::request::{Indexed, Query, Request};
use super::settings::Settings;
use crate::deadline::Deadline;
use crate::http::{self, Client, ErrorKind, FIRST_READ_TIMEOUT, Json, Notify, Result};

/// Cheap to clone. Clones share credentials and connections.
#[derive(Clone)]
pub struct Nomad {
    pub(super) client: Client,
    credentials: Arc<Credentials>,
    namespace: Option<String>,
    region: Option<String>,
}

/// Every write asks for this, and only `Nomad::new` makes one. Code that is not given it can only read.
pub struct Permit(());

impl Nomad {
    /// Checks the settings. Sends nothing yet.
    pub fn new(settings: &Settings, notify: Notify) -> Result<(Self, Permit)> {
        let nomad = Self {
            credentials: Arc::new(Credentials::new(settings)?),
            client: Client::new(&SERVICE, &settings.http, notify)?,
            namespace: settings.namespace.clone(),
            region: settings.region.clone(),
        };
        Ok((nomad, Permit(())))
    }

    /// The base of links to Nomad's UI; a unix socket has none.
    pub fn web_address(&self) -> Option<&str> {
        self.client.web_address()
    }

    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    /// Whether one was given.
    pub fn has_namespace(&self) -> bool {
        self.namespace.is_some()
    }

    pub fn region(&self) -> Option<&str> {
        self.region.as_deref()
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self.clone() }
    }

    pub fn in_region(&self, region: &str) -> Self {
        Self { region: Some(region.to_owned()), ..self.clone() }
    }

    pub fn retrying_until(&self, deadline: Deadline) -> Self {
        Self { client: self.client.retrying_until(deadline), ..self.clone() }
    }

    /// A handle for evidence, which must not hold up a verdict.
    pub fn for_evidence(&self) -> Self {
        Self { client: self.client.optional(), ..self.clone() }
    }

    /// As `Client::for_long_polls`.
    pub fn for_long_polls(&self, connections: usize) -> Option<Self> {
        Some(Self { client: self.client.for_long_polls(connections)?, ..self.clone() })
    }

    pub fn reachable_since(&self) -> Option<Instant> {
        self.client.reachable_since()
    }

    /// How long an unbroken outage may last.
    pub fn retry_for(&self) -> Duration {
        self.client.retry_for()
    }

    pub fn close(&self) {
        self.client.close();
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    /// The value is `None` when Nomad has no such thing.
    pub fn read<T: DeserializeOwned>(&self, query: &Query<T>) -> Result<Indexed<Option<T>>> {
        match self.client.retry(|read_timeout| self.attempt(&query.request, read_timeout)) {
            Err(error) if error.kind == ErrorKind::NotFound => {
                self.client.note_answer();
                Ok(Indexed { value: None, index: 0, bytes: 0 })
            }
            reply => reply.map(Indexed::found),
        }
    }

    /// Reads once the index has passed `index`, or after `wait` at most. A long poll that fails is
    /// followed by a plain read: that one tells a cut connection from an outage, and it gives a
    /// usable index when a restored server's has gone backwards.
    pub fn read_after<T: DeserializeOwned>(
        &self,
        query: &Query<T>,
        index: u64,
        wait: Duration,
    ) -> Result<Indexed<Option<T>>> {
        // A peer that has gone silent shows only when the wait is up, so a short --retry-for means short waits.
        let wait = (self.client.retry_for() / 3).max(FIRST_READ_TIMEOUT / 2).min(wait);
        self.long_poll(&query.request, index, wait).map(Indexed::found).or_else(|_| self.read(query))
    }

    pub(super) fn long_poll<T: DeserializeOwned>(
        &self,
        request: &Request,
        index: u64,
        wait: Duration,
    ) -> Result<Indexed<T>> {
        let request = request.clone().with("index", index).with("wait", format!("{}ms", wait.as_millis()));
        self.client.long_poll(wait, |read_timeout| self.attempt(&request, read_timeout))
    }

    /// A request that changes nothing.
    pub(super) fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.client.retry(|read_timeout| Ok(self.attempt(request, read_timeout)?.value))
    }

    pub(super) fn list<T: DeserializeOwned>(&self, request: &Request) -> Result<Vec<T>> {
        Ok(self.call::<List<T>>(request)?.0)
    }

    /// As `Client::write_once`. `request` is told whether it is a repeat.
    pub(super) fn write_once<T: DeserializeOwned>(
        &self,
        _: &Permit,
        request: impl Fn(bool) -> Request,
        landed: impl Fn() -> Result<Option<T>>,
    ) -> Result<T> {
        let attempt = |is_repeat, read_timeout| Ok(self.attempt(&request(is_repeat), read_timeout)?.value);
        self.client.write_once(attempt, landed)
    }

    pub(super) fn attempt<T: DeserializeOwned>(
        &self,
        request: &Request,
        read_timeout: Duration,
    ) -> Result<Indexed<T>> {
        let response = self.open(request, Some(read_timeout))?;
        let index = http::header(&response, "X-Nomad-Index").and_then(|index| index.parse().ok());
        let Json { value, bytes } = http::read_json(&NAMES, response, request.limits)?;
        self.client.note_answer();
        Ok(Indexed { value, index: index.unwrap_or(0), bytes })
    }

    /// One attempt, up to the start of a successful reply. A token from a login is renewed if
    /// Nomad turns it down.
    pub(super) fn open(&self, request: &Request, read_timeout: Option<Duration>) -> Result<Response<Body>> {
        let send_login = |login: &http::Request| self.send(login, None, Some(FIRST_READ_TIMEOUT * 3 / 2));
        let token = self.credentials.token(send_login)?;
        let mut reply = self.send(&request.http, token.as_deref(), read_timeout);
        if reply.as_ref().is_err_and(|error| error.kind == ErrorKind::Denied)
            && let Some(renewed) = self.credentials.renew(token.as_deref(), send_login)?
        {
            reply = self.send(&request.http, Some(&renewed), read_timeout);
        }
        reply.map_err(|error| match error.kind {
            ErrorKind::Denied => http::Error {
                status: error.status,
                ..denial::explain(error, request, self.namespace(), token.is_some())
            },
            _ => error,
        })
    }

    fn send(
        &self,
        request: &http::Request,
        token: Option<&str>,
        read_timeout: Option<Duration>,
    ) -> Result<Response<Body>> {
        let mut request = request.clone();
        if let Some(namespace) = &self.namespace {
            request = request.with("namespace", namespace);
        }
        if let Some(region) = &self.region {
            request = request.with("region", region);
        }
        if let Some(token) = token {
            request = request.with_header("X-Nomad-Token", token);
        }
        self.client.send(&request, read_timeout)
    }
}
