//! The handle on one server, and a single attempt at a request.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::http::{self, Response};
use ureq::{Agent, Body};

use super::address::Address;
use super::budget::{Budget, Lease};
use super::error::{Error, Result};
use super::names::Names;
use super::reply;
use super::request::Request;
use super::settings::Settings;
use super::transport::Route;
use crate::deadline::Deadline;
use crate::secrets;

/// Over the 5 s for which a Nomad server without a leader holds a request.
pub const FIRST_READ_TIMEOUT: Duration = Duration::from_secs(10);

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Past the deadline, a request may still be silent for this long, so that a last read can finish.
const LAST_READ_TIMEOUT: Duration = Duration::from_secs(3);
const OPTIONAL_RETRY_FOR: Duration = Duration::from_secs(2);

pub struct Service {
    pub names: &'static Names,
    /// Makes an error of a reply's status and body, given whether the request only reads.
    pub classify: fn(u16, &str, bool) -> Error,
}

/// What a client has to tell the user along the way.
pub enum Notice {
    Warning(String),
    /// One line a request, for `--verbose`.
    Trace(String),
}

pub type Notify = Arc<dyn Fn(Notice) + Send + Sync>;

/// Cheap to clone. Clones share connections, and differ in how long they keep trying.
#[derive(Clone)]
pub struct Client {
    pub(super) shared: Arc<Shared>,
    agent: Agent,
    /// Set on a handle that has connections of its own.
    lease: Option<Arc<Lease>>,
    is_closed: Arc<AtomicBool>,
    /// No request is retried past this.
    pub(super) retry_until: Deadline,
    pub(super) retry_for: Duration,
    /// Whether a failure only costs a detail, and so is not worth a warning or a long wait.
    pub(super) is_optional: bool,
}

pub(super) struct Shared {
    pub service: &'static Service,
    pub route: Route,
    basic_auth: Option<String>,
    pub notify: Notify,
    pub has_answered: AtomicBool,
    pub outage: Mutex<Outage>,
    budget: Budget,
}

pub(super) struct Outage {
    /// How many requests are being retried now.
    pub retrying: usize,
    pub last_ended: Instant,
}

impl Client {
    /// Checks the settings. Sends nothing yet.
    pub fn new(service: &'static Service, settings: &Settings, notify: Notify) -> Result<Self> {
        let address = Address::parse(&settings.address, service.names)?;
        let basic_auth = address.credentials.as_deref().or(settings.basic_auth.as_deref()).map(basic_header);
        if settings.skip_verify && address.is_tls() {
            let name = service.names.service;
            notify(Notice::Warning(format!("TLS verification is off: anyone on the way can pose as {name}")));
        }
        let route = Route::to(service.names, address, settings)?;
        Ok(Self {
            agent: route.agent(),
            shared: Arc::new(Shared {
                service,
                route,
                basic_auth,
                notify,
                has_answered: AtomicBool::new(false),
                outage: Mutex::new(Outage { retrying: 0, last_ended: Instant::now() }),
                budget: Budget::new(),
            }),
            lease: None,
            is_closed: Arc::default(),
            retry_until: Deadline::NONE,
            retry_for: settings.retry_for,
            is_optional: false,
        })
    }

    /// The base of links to the server's pages; a unix socket has none.
    pub fn web_address(&self) -> Option<&str> {
        let address = &self.shared.route.address;
        address.socket.is_none().then_some(&address.base)
    }

    pub fn retry_for(&self) -> Duration {
        self.retry_for
    }

    pub fn retrying_until(&self, deadline: Deadline) -> Self {
        Self { retry_until: deadline, ..self.clone() }
    }

    /// A handle for details that must not hold up a verdict.
    pub fn optional(&self) -> Self {
        Self { is_optional: true, retry_for: self.retry_for.min(OPTIONAL_RETRY_FOR), ..self.clone() }
    }

    /// A handle with this many connections of its own, if the budget has them. `close` cuts them, so
    /// that a long poll does not outlive its use.
    pub fn for_long_polls(&self, connections: usize) -> Option<Self> {
        let lease = Some(self.shared.budget.try_to_hold(connections)?);
        Some(Self { agent: self.shared.route.agent(), lease, is_closed: Arc::default(), ..self.clone() })
    }

    /// Runs one attempt at a request, which has to read its reply to the end, within the budget.
    pub fn once<T>(&self, attempt: impl FnOnce() -> T) -> T {
        let _turn = self.lease.is_none().then(|| self.shared.budget.wait_for_turn());
        attempt()
    }

    /// As `once`, for a request that asks the server to hold its reply for `wait`. The attempt is given
    /// its read timeout.
    pub fn long_poll<T>(&self, wait: Duration, attempt: impl FnOnce(Duration) -> T) -> T {
        // Nomad and Consul add up to a sixteenth.
        let longest = wait + wait / 16;
        if let Some(lease) = &self.lease {
            lease.note_poll(longest);
        }
        self.once(|| attempt(longest + FIRST_READ_TIMEOUT / 2))
    }

    /// Since when no request has had to be retried. `None` while one is.
    pub fn reachable_since(&self) -> Option<Instant> {
        let outage = self.shared.outage.lock().unwrap_or_else(PoisonError::into_inner);
        (outage.retrying == 0).then_some(outage.last_ended)
    }

    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        self.agent.clone().shutdown();
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    /// Records that the address is right, so that a later silence gets the whole of `--retry-for`.
    pub fn note_answer(&self) {
        self.shared.has_answered.store(true, Ordering::Relaxed);
    }

    /// One attempt, up to the start of a successful reply. With no `read_timeout`, that may take for ever.
    pub fn send(&self, request: &Request, read_timeout: Option<Duration>) -> Result<Response<Body>> {
        self.accept(request, self.exchange(request, read_timeout)?)
    }

    /// Turns any reply but a success into an error.
    pub fn accept(&self, request: &Request, response: Response<Body>) -> Result<Response<Body>> {
        let service = self.shared.service;
        reply::accept(service.names, response, |status, body| {
            (service.classify)(status, body, request.is_read())
        })
    }

    /// As `send`, whatever the reply's status.
    pub fn exchange(&self, request: &Request, read_timeout: Option<Duration>) -> Result<Response<Body>> {
        let Shared { service, route, basic_auth, notify, .. } = &*self.shared;
        let target = request.target();
        let mut builder =
            http::Request::builder().method(&request.method).uri(format!("{}{target}", route.address.base));
        for (name, value) in &request.headers {
            builder = builder.header(*name, value);
        }
        if let Some(value) = basic_auth {
            builder = builder.header("Authorization", value);
        }
        let started = Instant::now();
        let sent = match &request.body {
            Some(body) => self.run(
                builder.header("Content-Type", request.content_type).body(body.as_bytes()),
                read_timeout,
            ),
            None => self.run(builder.body(()), read_timeout),
        };
        let sent = sent.map_err(|error| Error::from_ureq(service.names, error));
        if !self.is_closed() {
            let status =
                sent.as_ref().map_or_else(Error::to_string, |reply| reply.status().as_u16().to_string());
            let took = started.elapsed().as_millis();
            notify(Notice::Trace(format!("{} {target}: {status} in {took} ms", request.method)));
        }
        sent
    }

    fn run<B: ureq::AsSendBody>(
        &self,
        request: http::Result<http::Request<B>>,
        read_timeout: Option<Duration>,
    ) -> std::result::Result<Response<Body>, ureq::Error> {
        // A large reply may take long as a whole, even a little past the deadline, so long as it keeps coming.
        let silence =
            read_timeout.map(|wanted| self.retry_until.cap(wanted).max(LAST_READ_TIMEOUT).min(wanted));
        let connecting = Some(silence.map_or(CONNECT_TIMEOUT, |silence| silence.min(CONNECT_TIMEOUT)));
        let request = self
            .agent
            .configure_request(request?)
            .timeout_resolve(connecting)
            .timeout_connect(connecting)
            .timeout_per_read(silence)
            .timeout_per_write(silence)
            .timeout_global(silence.map(|silence| silence * 6))
            .build();
        self.agent.run(request)
    }
}

fn basic_header(pair: &str) -> String {
    let (user, password) = pair.split_once(':').unwrap_or((pair, ""));
    let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
    secrets::register(password);
    secrets::register(&encoded);
    format!("Basic {encoded}")
}
