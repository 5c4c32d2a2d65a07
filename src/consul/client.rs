//! The handle on one Consul agent, and what it is asked.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::error::{NAMES, SERVICE};
use super::model::{Check, Instance};
use super::scope::{Scope, ServiceName};
use super::settings::Settings;
use crate::deadline::Deadline;
use crate::http::{self, Client, Error, ErrorKind, Json, Notify, Request, Result, escape};
use crate::json::Limits;
use crate::{secrets, words};

/// A peer that has gone silent shows only when this is up.
const LONG_POLL: Duration = Duration::from_secs(30);
/// For this long after a failure, `unless_down` does not try again.
const OUTAGE_MEMORY: Duration = Duration::from_secs(10);
/// Keeps a filter within the length that proxies allow a URL.
const ALLOCATIONS_A_SEARCH: usize = 200;

/// A service's instances, with the index that a blocking query waits to pass.
pub struct Health {
    pub instances: Vec<Instance>,
    pub index: u64,
    pub bytes: u64,
    /// Consul says that it has left out what the token may not read. Old versions never say so.
    pub is_filtered: bool,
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
    partition: String,
    outage: Mutex<Option<(Instant, Error)>>,
    /// It has refused a namespace or a partition, and so has none.
    is_community_edition: AtomicBool,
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
            partition: settings.partition.clone().unwrap_or_default(),
            outage: Mutex::default(),
            is_community_edition: AtomicBool::default(),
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

    pub fn health(&self, service: &ServiceName) -> Result<Health> {
        self.in_any_edition(|| self.read(&self.health_request(service))).map(health)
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

    /// The services that have a check for one of these allocations: in the scopes that their jobspec names, or
    /// else wherever Nomad may have put them. Its community edition ignores a namespace, and a node registers
    /// in its own datacenter.
    pub fn services_of(&self, declared: &[Scope], allocations: &[&str]) -> Result<BTreeSet<ServiceName>> {
        let mut services = BTreeSet::new();
        for scope in declared {
            services.extend(self.search(scope, allocations)?);
        }
        if services.is_empty() {
            let plain = declared.iter().map(|scope| Scope { namespace: String::new(), ..scope.clone() });
            let scopes: BTreeSet<Scope> = plain.chain(declared.iter().cloned()).collect();
            for datacenter in self.datacenters().unwrap_or_default() {
                for scope in &scopes {
                    let scope = Scope { datacenter: datacenter.clone(), ..scope.clone() };
                    services.extend(self.search(&scope, allocations).unwrap_or_default());
                }
            }
        }
        Ok(services)
    }

    fn search(&self, scope: &Scope, allocations: &[&str]) -> Result<Vec<ServiceName>> {
        let mut services = Vec::new();
        for some in allocations.chunks(ALLOCATIONS_A_SEARCH) {
            let starts: Vec<&str> = some.iter().map(|id| words::short(id)).collect();
            let filter = format!("ServiceID matches \"^_nomad-task-({})\"", starts.join("|"));
            let request = || self.request("/v1/health/state/any".into(), scope).with("filter", &filter);
            let checks =
                self.in_any_edition(|| self.read::<Check>(&request()))?.list.value.into_iter().flatten();
            services
                .extend(checks.map(|check| ServiceName { scope: scope.clone(), name: check.service_name }));
        }
        Ok(services)
    }

    pub fn datacenters(&self) -> Result<Vec<String>> {
        let request = self.request("/v1/catalog/datacenters".into(), &Scope::default());
        Ok(self.read(&request)?.list.value.unwrap_or_default())
    }

    pub fn has_key(&self, key: &str, scope: &Scope, deadline: Deadline) -> Result<bool> {
        let path: Vec<String> = key.split('/').map(escape).collect();
        self.in_any_edition(|| {
            self.exists(self.request(format!("/v1/kv/{}", path.join("/")), scope), deadline)
        })
    }

    /// Reads the key itself, because a list leaves out what the token may not see. The value is not decoded.
    fn exists(&self, request: Request, deadline: Deadline) -> Result<bool> {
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
        self.request(format!("/v1/health/service/{}", escape(&service.name)), &service.scope)
    }

    /// Asks again with no namespace or partition, if Consul turns out to have none.
    fn in_any_edition<T>(&self, ask: impl Fn() -> Result<T>) -> Result<T> {
        match ask() {
            Err(error)
                if error.status == Some(400) && error.message.contains("Consul Enterprise feature") =>
            {
                self.shared.is_community_edition.store(true, Ordering::Relaxed);
                ask()
            }
            reply => reply,
        }
    }

    fn request(&self, path: String, scope: &Scope) -> Request {
        let Shared { token, namespace, partition, is_community_edition, .. } = &*self.shared;
        let mut request = Request::get(path);
        for (name, own, otherwise) in
            [("ns", &scope.namespace, namespace), ("partition", &scope.partition, partition)]
        {
            let value = if own.is_empty() { otherwise } else { own };
            if !matches!(value.as_str(), "" | "default") && !is_community_edition.load(Ordering::Relaxed) {
                request = request.with(name, value);
            }
        }
        if !scope.datacenter.is_empty() {
            request = request.with("dc", &scope.datacenter);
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
        let is_filtered = http::header(&response, "X-Consul-Results-Filtered-By-ACLs") == Some("true");
        let list = http::read_json(&NAMES, response, Limits::TYPED)?;
        self.client.note_answer();
        *self.outage() = None;
        Ok(Reply { list, index: index.unwrap_or(0), is_filtered })
    }

    fn outage(&self) -> MutexGuard<'_, Option<(Instant, Error)>> {
        self.shared.outage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Reply<T> {
    list: Json<Option<Vec<T>>>,
    index: u64,
    is_filtered: bool,
}

fn health(Reply { list, index, is_filtered }: Reply<Instance>) -> Health {
    Health { instances: list.value.unwrap_or_default(), index, bytes: list.bytes, is_filtered }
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
