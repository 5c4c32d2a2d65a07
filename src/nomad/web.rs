//! Requests to servers other than Nomad. They get none of its credentials or TLS settings.

use std::io::Read;
use std::time::Duration;

use ureq::Body;
use ureq::http::{Response, Uri};

use super::address::{Address, split_credentials};
use super::transport::Route;
use super::{Error, ErrorKind, Result, Settings};
use base64::prelude::{BASE64_STANDARD, Engine};

const MAX_REDIRECTS: usize = 5;

pub(super) fn get(url: &str, authorization: Option<&str>, patience: Duration) -> Result<Response<Body>> {
    let (url, credentials) = split_credentials(url);
    let uri: Uri = url.parse().map_err(|_| Error::new(ErrorKind::Settings, "it is not a URL"))?;
    let route = Route::to(Address::parse(&origin(&uri))?, &Settings::default())?;
    let mut request = route.agent().get(uri).config().timeout_global(Some(patience)).build();
    let basic = credentials.map(|pair| format!("Basic {}", BASE64_STANDARD.encode(pair)));
    if let Some(value) = authorization.or(basic.as_deref()) {
        request = request.header("Authorization", value);
    }
    Ok(request.call()?)
}

fn origin(uri: &Uri) -> String {
    format!("{}://{}", uri.scheme_str().unwrap_or_default(), uri.authority().map_or("", |host| host.as_str()))
}

/// Fetches a jobspec, and one byte more than `limit` if it is too long. Code hosts redirect their
/// raw files, so redirects are followed here, without the first URL's credentials.
pub fn download(url: &str, limit: u64) -> std::result::Result<Vec<u8>, String> {
    let mut url = url.to_owned();
    for _ in 0..=MAX_REDIRECTS {
        let response = get_persistently(&url).map_err(|error| error.to_string())?;
        let location = response.headers().get("Location").and_then(|value| value.to_str().ok());
        match location.filter(|_| response.status().is_redirection()) {
            Some(next) if url.starts_with("https:") && next.starts_with("http:") => {
                return Err("it redirects from https to http".into());
            }
            Some(next) if next.contains("://") => url = next.to_owned(),
            Some(next) => {
                let uri: Uri = split_credentials(&url).0.parse().map_err(|_| "it is not a URL")?;
                let folder =
                    if next.starts_with('/') { "" } else { uri.path().trim_end_matches(|c| c != '/') };
                url = format!("{}{folder}{next}", origin(&uri));
            }
            None if response.status().is_success() => {
                let mut bytes = Vec::new();
                let read = response.into_body().into_reader().take(limit + 1).read_to_end(&mut bytes);
                return read.map(|_| bytes).map_err(|error| error.to_string());
            }
            None => return Err(format!("HTTP {}", response.status())),
        }
    }
    Err(format!("it redirects more than {MAX_REDIRECTS} times"))
}

fn get_persistently(url: &str) -> Result<Response<Body>> {
    let attempt = || get(url, None, Duration::from_secs(30));
    for pause in [250, 1000] {
        match attempt() {
            Ok(response) if !response.status().is_server_error() => return Ok(response),
            Err(error) if !error.may_pass() => return Err(error),
            _ => std::thread::sleep(Duration::from_millis(pause)),
        }
    }
    attempt()
}
