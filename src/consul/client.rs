//! The handle on one Consul agent, and what it is asked.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::error::{NAMES, SERVICE};
use super::model::{Check, Instance};
use super::settings::Settings;
use crate::deadline::Deadline;
use crate::http::{self, Client, Error, ErrorKind, Json, Notify, Request, Result, escape};
use crate::{secrets, words};

/// A peer that has gone silent shows only when this is up.
const LONG_POLL: Duration = Duration::from_secs(30);
/// For this long after a failure, `unless_down` does not try again.
const OUTAGE_MEMORY: Duration = Duration::from_secs(10);
/// Keeps a filter within the length that proxies allow a URL.
const ALLOCATIONS_A_SEARCH: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServiceName {
    /// Empty for the one that the settings name.
    pub namespace: String,
    pub name: String,
}

/// A service's instances, with the index that a blocking query waits to pass.
pub struct Health {
    pub instances: Vec<Instance>,
    pub index: u64,
    pub bytes: u64,
}

/// Cheap to clone. A request is retried for a moment only: a Consul that is away must not hold up a run.
#[derive(Clone)]
pub struct Consul {
    client: Client,
    shared: Arc<Shared>,
}

struct Shared {
    token: Option<String>,
    namespace: String,
    partition: Option<String>,
    outage: Mutex<Option<(Instant, Error)>>,
}

impl Consul {
    pub(super) fn new(settings: &Settings, notify: Notify) -> Result<Self> {
        if settings.http.address.is_empty() {
            return Err(Error::new(ErrorKind::Settings, "no Consul address was given")
                .hint("set CONSUL_HTTP_ADDR or --consul-address"));
        }
        if let Some(flaw) = &settings.flaw {
            return Err(Error::new(ErrorKind::Settings, flaw));
        }
        let shared = Shared {
            token: token(settings)?,
            namespace: settings.namespace.clone().unwrap_or_default(),
            partition: settings.partition.clone(),
            outage: Mutex::default(),
        };
        let http = http::Settings { address: settings.url(), ..settings.http.clone() };
        Ok(Self { client: Client::new(&SERVICE, &http, notify)?.optional(), shared: Arc::new(shared) })
    }

    /// A handle with a connection of its own, which `close` cuts, if the budget has one.
    pub fn for_long_polls(&self) -> Option<Self> {
        Some(Self { client: self.client.for_long_polls(1)?, ..self.clone() })
    }

    pub fn close(&self) {
        self.client.close();
    }

    /// Gives the last error if Consul was out of reach a moment ago, so that not every reader waits for it.
    pub fn unless_down(&self) -> Result<&Self> {
        match &*self.outage() {
            Some((when, error)) if when.elapsed() < OUTAGE_MEMORY => Err(error.clone()),
            _ => Ok(self),
        }
    }

    /// The list leaves out what the token may not read, and does not say so.
    pub fn health(&self, service: &ServiceName) -> Result<Health> {
        self.read(&self.health_request(service)).map(health)
    }

    /// Reads once the index has passed `index`, or after a quiet while. A long poll that fails is
    /// followed by a plain read, which tells a cut connection from an outage.
    pub fn health_after(&self, service: &ServiceName, index: u64) -> Result<Health> {
        let request = self
            .health_request(service)
            .with("index", index)
            .with("wait", format!("{}s", LONG_POLL.as_secs()));
        match self.client.long_poll(LONG_POLL, |read_timeout| self.attempt(&request, read_timeout)) {
            Err(_) if !self.client.is_closed() => self.health(service),
            reply => reply.map(health),
        }
    }

    /// The names of the services that have a check for one of these allocations.
    pub fn services_of(&self, namespace: &str, allocations: &[&str]) -> Result<BTreeSet<ServiceName>> {
        let mut services = BTreeSet::new();
        for some in allocations.chunks(ALLOCATIONS_A_SEARCH) {
            let starts: Vec<&str> = some.iter().map(|id| words::short(id)).collect();
            let filter = format!("ServiceID matches \"^_nomad-task-({})\"", starts.join("|"));
            let request = self.request("/v1/health/state/any".into(), namespace).with("filter", filter);
            let (checks, _) = self.read::<Check>(&request)?;
            for check in checks.value.into_iter().flatten() {
                services.insert(ServiceName { namespace: namespace.to_owned(), name: check.service_name });
            }
        }
        Ok(services)
    }

    /// Reads the key itself, because a list leaves out what the token may not see. The value is not decoded.
    pub fn has_key(&self, key: &str, namespace: &str, datacenter: &str, deadline: Deadline) -> Result<bool> {
        let path: Vec<String> = key.split('/').map(escape).collect();
        let mut request = self.request(format!("/v1/kv/{}", path.join("/")), namespace);
        if !datacenter.is_empty() {
            request = request.with("dc", datacenter);
        }
        let client = self.client.retrying_until(deadline);
        client.retry(|read_timeout| {
            let response = client.exchange(&request, Some(read_timeout))?;
            // Consul's 404 has no body, and nor has that of a router with no backend.
            if response.headers().contains_key(NAMES.own_header)
                && matches!(response.status().as_u16(), 200 | 404)
            {
                return Ok(response.status() == 200);
            }
            client.accept(&request, response)?;
            Err(Error::foreign_reply(&NAMES, "it has no index"))
        })
    }

    fn health_request(&self, service: &ServiceName) -> Request {
        self.request(format!("/v1/health/service/{}", escape(&service.name)), &service.namespace)
    }

    fn request(&self, path: String, namespace: &str) -> Request {
        let Shared { token, partition, .. } = &*self.shared;
        let namespace = if namespace.is_empty() { &self.shared.namespace } else { namespace };
        let mut request = Request::get(path);
        // Only Consul Enterprise takes these parameters, even with the default for a value.
        for (name, value) in [("ns", namespace), ("partition", partition.as_deref().unwrap_or_default())] {
            if !matches!(value, "" | "default") {
                request = request.with(name, value);
            }
        }
        if let Some(token) = token {
            request = request.with_header("X-Consul-Token", token);
        }
        request
    }

    fn read<T: DeserializeOwned>(&self, request: &Request) -> Result<Reply<T>> {
        let reply = self.client.retry(|read_timeout| self.attempt(request, read_timeout));
        if let Err(error) = &reply
            && error.kind == ErrorKind::Outage
            && !self.client.is_closed()
        {
            *self.outage() = Some((Instant::now(), error.clone()));
        }
        reply
    }

    fn attempt<T: DeserializeOwned>(&self, request: &Request, read_timeout: Duration) -> Result<Reply<T>> {
        let response = self.client.send(request, Some(read_timeout))?;
        let index = http::header(&response, "X-Consul-Index").and_then(|index| index.parse().ok());
        let list = http::read_json(&NAMES, response)?;
        self.client.note_answer();
        *self.outage() = None;
        Ok((list, index.unwrap_or(0)))
    }

    fn outage(&self) -> MutexGuard<'_, Option<(Instant, Error)>> {
        self.shared.outage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A list, and its index.
type Reply<T> = (Json<Option<Vec<T>>>, u64);

fn health((list, index): Reply<Instance>) -> Health {
    Health { instances: list.value.unwrap_or_default(), index, bytes: list.bytes }
}

/// As for the `consul` CLI, a file wins over the variable.
fn token(settings: &Settings) -> Result<Option<String>> {
    let mut token = settings.token.clone();
    if let Some(path) = &settings.token_file {
        let text = std::fs::read_to_string(path).map_err(|error| {
            Error::new(ErrorKind::Settings, format!("cannot read {path} (CONSUL_HTTP_TOKEN_FILE): {error}"))
        })?;
        secrets::register(&text);
        if !text.trim().is_empty() {
            token = Some(text.trim().to_owned());
        }
    }
    Ok(token)
}
