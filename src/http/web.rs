//! Single requests to any URL. They get none of Nomad's credentials or TLS settings.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::http::{Method, Request, Response};
use ureq::{Agent, AsSendBody, Body};
use url::Url;

use super::address::{Address, take_credentials};
use super::error::{Error, Result};
use super::names::Names;
use super::reply::header;
use super::settings::Settings;
use super::transport::Route;

const MAX_REDIRECTS: usize = 5;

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
    let basic = take_credentials(&mut url).map(|pair| format!("Basic {}", BASE64_STANDARD.encode(pair)));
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
    let address = Address::parse(&url.origin().ascii_serialization(), &NAMES)?;
    let agent = Route::to(&NAMES, address, &Settings::default())?.agent();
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
