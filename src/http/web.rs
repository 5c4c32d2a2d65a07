//! Single requests to any URL. They get none of Nomad's credentials or TLS settings.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::http::{Method, Request, Response};
use ureq::{Agent, AsSendBody, Body, Timeout};
use url::Url;

use super::address::{Address, take_credentials};
use super::error::{Error, ErrorKind, Result};
use super::names::Names;
use super::reply::header;
use super::settings::Settings;
use super::transport::Route;

const MAX_REDIRECTS: usize = 5;
/// Of a page that a `Visitor` gets.
const MOST_READ: u64 = 1 << 20;

pub const NAMES: Names = Names {
    service: "the server",
    own_header: "Server",
    address: "the URL",
    address_flag: "its flag",
    example_address: "https://example.com",
    tls_prefix: "SSL",
    example_server_name: "example.com",
};

pub fn get(url: &Url, authorization: Option<&str>, timeout: Duration) -> Result<Response<Body>> {
    let mut url = url.clone();
    let basic = login(&mut url);
    let header = authorization.or(basic.as_deref()).map(|value| ("Authorization", value));
    send(&Method::GET, &url, header.as_slice(), None, timeout)
}

/// One attempt, which gives any status as it is.
pub fn send(
    method: &Method,
    url: &Url,
    headers: &[(&str, &str)],
    body: Option<&str>,
    timeout: Duration,
) -> Result<Response<Body>> {
    let agent = agent(url)?;
    let mut request = Request::builder().method(method).uri(url.as_str());
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let sent = match body {
        Some(body) => run(&agent, request.body(body), timeout),
        None => run(&agent, request.body(()), timeout),
    };
    sent.map_err(|error| Error::from_ureq(&NAMES, error))
}

fn run<B: AsSendBody>(
    agent: &Agent,
    request: ureq::http::Result<Request<B>>,
    timeout: Duration,
) -> std::result::Result<Response<Body>, ureq::Error> {
    agent.run(agent.configure_request(request?).timeout_global(Some(timeout)).build())
}

/// The same GET again and again, each time on a new connection.
pub struct Visitor {
    agent: Agent,
    url: Url,
    headers: Vec<(String, String)>,
    timeout: Duration,
}

impl Visitor {
    pub fn new(url: &Url, headers: &[(String, String)], timeout: Duration) -> Result<Self> {
        let (mut url, mut headers) = (url.clone(), headers.to_vec());
        headers.extend(login(&mut url).map(|value| ("Authorization".into(), value)));
        headers.push(("Connection".into(), "close".into()));
        Ok(Self { agent: agent(&url)?, url, headers, timeout })
    }

    /// Of a reply whose body has come too. The error `is_undelivered` if there was no connection.
    pub fn status(&self) -> Result<u16> {
        let request = Request::get(self.url.as_str());
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let visit = || {
            let request = self.agent.configure_request(request.body(())?);
            let connecting = Some(self.timeout / 2);
            let request = request.timeout_resolve(connecting).timeout_connect(connecting);
            let response = self.agent.run(request.timeout_global(Some(self.timeout)).build())?;
            let status = response.status().as_u16();
            std::io::copy(&mut response.into_body().into_reader().take(MOST_READ), &mut std::io::sink())?;
            Ok(status)
        };
        visit().map_err(|error| {
            let is_unconnected = matches!(error, ureq::Error::Timeout(Timeout::Resolve | Timeout::Connect));
            let error = Error::from_ureq(&NAMES, error);
            let is_undelivered = error.is_undelivered
                || is_unconnected
                || matches!(error.kind, ErrorKind::Unusable | ErrorKind::Settings);
            Error { is_undelivered, ..error }
        })
    }
}

fn agent(url: &Url) -> Result<Agent> {
    let address = Address::parse(&url.origin().ascii_serialization(), &NAMES)?;
    Ok(Route::to(&NAMES, address, &Settings::default())?.agent())
}

/// Takes the URL's credentials out of it.
fn login(url: &mut Url) -> Option<String> {
    take_credentials(url).map(|pair| format!("Basic {}", BASE64_STANDARD.encode(pair)))
}

/// Fetches a jobspec, and one byte more than `limit` if it is too long. Code hosts redirect their
/// raw files, so redirects are followed here, without the first URL's credentials.
pub fn download(url: &str, limit: u64) -> anyhow::Result<Vec<u8>> {
    let mut url = Url::parse(url).ok().context("it is not a URL")?;
    for _ in 0..=MAX_REDIRECTS {
        let response = get_with_retries(&url)?;
        if response.status().is_success() {
            let mut bytes = Vec::new();
            response.into_body().into_reader().take(limit + 1).read_to_end(&mut bytes)?;
            return Ok(bytes);
        }
        let (true, Some(location)) = (response.status().is_redirection(), header(&response, "Location"))
        else {
            bail!("HTTP {}", response.status());
        };
        take_credentials(&mut url);
        let next = url.join(location).context("it redirects to something that is not a URL")?;
        if url.scheme() == "https" && next.scheme() != "https" {
            bail!("it redirects from https to {}", next.scheme());
        }
        url = next;
    }
    bail!("it redirects more than {MAX_REDIRECTS} times")
}

fn get_with_retries(url: &Url) -> Result<Response<Body>> {
    let attempt = || get(url, None, Duration::from_secs(30));
    for pause in [250, 1000] {
        match attempt() {
            Ok(response) if !response.status().is_server_error() => return Ok(response),
            Err(error) if !error.is_retryable() => return Err(error),
            _ => std::thread::sleep(Duration::from_millis(pause)),
        }
    }
    attempt()
}
