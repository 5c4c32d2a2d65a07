//! The handle on one cluster, and a single attempt at a request.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use ureq::http::{self, Response};
use ureq::{Agent, Body};

use super::address::Address;
use super::login::Credentials;
use super::request::{Indexed, Needs, Request, escape};
use super::transport::Route;
use super::{Error, ErrorKind, Result, Settings, reply};
use crate::secrets;

const CONNECT_WITHIN: Duration = Duration::from_secs(10);

/// What the client has to tell the user along the way.
pub enum Notice {
    Warning(String),
    /// One line a request, for `--verbose`.
    Trace(String),
}

/// Cheap to clone. Clones share credentials and connections, and differ in scope and patience.
#[derive(Clone)]
pub struct Nomad {
    pub(super) shared: Arc<Shared>,
    agent: Agent,
    pub(super) closed: Arc<AtomicBool>,
    namespace: Option<String>,
    region: Option<String>,
    pub(super) deadline: Option<Instant>,
    pub(super) retry_for: Duration,
    /// Whether a failure only costs a detail, and so is not worth a warning or a long wait.
    pub(super) optional: bool,
}

pub(super) struct Shared {
    pub route: Route,
    pub credentials: Credentials,
    basic_auth: Option<String>,
    pub notify: Box<dyn Fn(Notice) + Send + Sync>,
    pub has_answered: AtomicBool,
    pub in_outage: AtomicBool,
}

impl Nomad {
    /// Checks the settings. Sends nothing yet.
    pub fn new(settings: &Settings, notify: impl Fn(Notice) + Send + Sync + 'static) -> Result<Self> {
        let credentials = Credentials::new(settings)?;
        let address = Address::parse(&settings.address)?;
        let basic_auth = address.credentials.as_deref().or(settings.http_auth.as_deref()).map(|pair| {
            let (user, password) = pair.split_once(':').unwrap_or((pair, ""));
            let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
            secrets::register(password);
            secrets::register(&encoded);
            format!("Basic {encoded}")
        });
        if settings.skip_verify && address.is_tls() {
            notify(Notice::Warning("TLS verification is off: anyone on the way can pose as Nomad".into()));
        }
        let route = Route::to(address, settings)?;
        Ok(Self {
            agent: route.agent(),
            shared: Arc::new(Shared {
                route,
                credentials,
                basic_auth,
                notify: Box::new(notify),
                has_answered: AtomicBool::new(false),
                in_outage: AtomicBool::new(false),
            }),
            closed: Arc::default(),
            namespace: settings.namespace.clone(),
            region: settings.region.clone(),
            deadline: None,
            retry_for: settings.retry_for,
            optional: false,
        })
    }

    /// The base of links to Nomad's UI; a unix socket has none.
    pub fn web_address(&self) -> Option<&str> {
        let address = &self.shared.route.address;
        address.socket.is_none().then_some(&address.base)
    }

    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self.clone() }
    }

    pub fn in_region(&self, region: &str) -> Self {
        Self { region: Some(region.to_owned()), ..self.clone() }
    }

    /// A handle that stops retrying after `limit`; zero means never.
    pub fn within(&self, limit: Duration) -> Self {
        Self { deadline: Instant::now().checked_add(limit).filter(|_| !limit.is_zero()), ..self.clone() }
    }

    /// A handle for evidence, which must not hold up a verdict.
    pub fn for_evidence(&self) -> Self {
        Self { optional: true, retry_for: self.retry_for.min(Duration::from_secs(2)), ..self.clone() }
    }

    /// A handle with connections of its own, which `close` can cut. Nomad allows an address only
    /// 100, so a long poll must not outlive its use.
    pub fn closable(&self) -> Self {
        Self { agent: self.shared.route.agent(), closed: Arc::default(), ..self.clone() }
    }

    pub fn close(&self) {
        self.closed.store(true, Ordering::Relaxed);
        self.agent.clone().shutdown();
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }

    pub(super) fn attempt<T: DeserializeOwned>(
        &self,
        request: &Request,
        patience: Duration,
    ) -> Result<Indexed<T>> {
        let reply = reply::decode(self.open(request, Some(patience))?, reply::MAX_MIB)?;
        self.shared.has_answered.store(true, Ordering::Relaxed);
        Ok(reply)
    }

    /// One attempt, up to the start of a successful reply. A token from a login is renewed if
    /// Nomad turns it down. Without `patience`, the reply may take for ever.
    pub(super) fn open(&self, request: &Request, patience: Option<Duration>) -> Result<Response<Body>> {
        let credentials = &self.shared.credentials;
        let token = credentials.token(self)?;
        let mut reply = self.send(request, token.as_deref(), patience);
        if reply.as_ref().is_err_and(|error| error.kind == ErrorKind::Denied)
            && let Some(renewed) = credentials.renew(self, token.as_deref())?
        {
            reply = self.send(request, Some(&renewed), patience);
        }
        reply.map_err(|error| match error.kind {
            ErrorKind::Denied => self.explain_denial(error, request.needs, token.is_some()),
            _ => error,
        })
    }

    pub(super) fn send(
        &self,
        request: &Request,
        token: Option<&str>,
        patience: Option<Duration>,
    ) -> Result<Response<Body>> {
        let scope = [("namespace", &self.namespace), ("region", &self.region)];
        let scope = scope.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let parameters = request.parameters.iter().map(|(name, value)| (*name, value)).chain(scope);
        let query: Vec<String> =
            parameters.map(|(name, value)| format!("{name}={}", escape(value))).collect();
        let target =
            format!("{}{}{}", request.path, if query.is_empty() { "" } else { "?" }, query.join("&"));

        let mut builder = http::Request::builder()
            .method(request.method())
            .uri(format!("{}{target}", self.shared.route.address.base));
        for (name, value) in [("X-Nomad-Token", token), ("Authorization", self.shared.basic_auth.as_deref())]
        {
            if let Some(value) = value {
                builder = builder.header(name, value);
            }
        }
        let started = Instant::now();
        let sent = match &request.body {
            Some(body) => {
                self.run(builder.header("Content-Type", "application/json").body(&body[..]), patience)
            }
            None => self.run(builder.body(()), patience),
        };
        let ending =
            sent.as_ref().map_or_else(Error::to_string, |response| response.status().as_u16().to_string());
        let took = started.elapsed().as_millis();
        if !self.is_closed() {
            (self.shared.notify)(Notice::Trace(format!(
                "{} {target}: {ending} in {took} ms",
                request.method()
            )));
        }
        reply::accept(sent?, request.body.is_none())
    }

    fn run<B: ureq::AsSendBody>(
        &self,
        request: http::Result<http::Request<B>>,
        patience: Option<Duration>,
    ) -> Result<Response<Body>> {
        // A large reply may take long as a whole, even a little past the deadline, so long as it keeps coming.
        let silence = patience.map(|patience| self.capped(patience));
        let connecting = Some(silence.map_or(CONNECT_WITHIN, |silence| silence.min(CONNECT_WITHIN)));
        let request = self
            .agent
            .configure_request(request.map_err(ureq::Error::from)?)
            .timeout_resolve(connecting)
            .timeout_connect(connecting)
            .timeout_per_read(silence)
            .timeout_per_write(silence)
            .timeout_global(silence.map(|silence| silence * 6))
            .build();
        Ok(self.agent.run(request)?)
    }

    /// `wanted`, cut to the deadline; past it, a request still gets the moment that a last look takes.
    fn capped(&self, wanted: Duration) -> Duration {
        const LAST_LOOK: Duration = Duration::from_secs(3);
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        left.map_or(wanted, |left| wanted.min(left.max(LAST_LOOK)))
    }

    fn explain_denial(&self, error: Error, needs: Needs, had_token: bool) -> Error {
        let namespace = self.namespace();
        let (what, rule) = match needs {
            Needs::Capability(capability) => (
                format!("{capability} in namespace \"{namespace}\""),
                format!("namespace \"{namespace}\" {{ capabilities = [\"{capability}\"] }}"),
            ),
            Needs::Node(policy) => (format!("node:{policy}"), format!("node {{ policy = \"{policy}\" }}")),
            Needs::Nothing => return error,
        };
        let said = error.message.to_ascii_lowercase();
        let hint = if said.starts_with("http 401") || said.starts_with("http 407") {
            "a proxy wants credentials: check NOMAD_HTTP_AUTH, or those in the proxy's address".to_owned()
        } else if !had_token {
            "no token was sent: set NOMAD_TOKEN, or log in with --auth-method".to_owned()
        } else if said.contains("token expired") || said.contains("token not found") {
            "the token has expired, or belongs to another cluster: check NOMAD_TOKEN".to_owned()
        } else {
            format!("check that the token is valid, and that its policy has {rule}")
        };
        Error::new(ErrorKind::Denied, format!("access denied: this needs {what}; the answer was {error}"))
            .hint(hint)
    }
}
