//! `NOMAD_ADDR`, taken apart.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use ureq::http::Uri;

use super::{Error, ErrorKind, Result};
use crate::secrets;

#[derive(Clone, Debug)]
pub struct Address {
    /// Scheme, host, port and path prefix, with no credentials and no final slash.
    pub base: String,
    pub uri: Uri,
    pub socket: Option<PathBuf>,
    /// `user:password`, when the address has them.
    pub credentials: Option<String>,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if let Some(path) = text.strip_prefix("unix://").filter(|path| !path.is_empty() && cfg!(unix)) {
            return Ok(Self { socket: Some(path.into()), ..Self::parse("http://localhost")? });
        }
        let (bare, credentials) = split_credentials(text);
        let refuse = |why: &str| {
            Error::new(ErrorKind::Settings, format!("the Nomad address \"{bare}\" {why}"))
                .hint("set NOMAD_ADDR or --address to a URL such as https://nomad.example.com:4646")
        };
        if !["http://", "https://"].iter().any(|scheme| bare.to_ascii_lowercase().starts_with(scheme)) {
            return Err(refuse("must start with http://, https:// or unix://"));
        }
        let uri: Uri = bare.parse().map_err(|error| refuse(&format!("is not a URL ({error})")))?;
        let Some(authority) = uri.authority().filter(|authority| !authority.host().is_empty()) else {
            return Err(refuse("has no host"));
        };
        if authority.as_str() != authority.host() && authority.port_u16().is_none() {
            return Err(refuse("has a bad port"));
        }
        if bare.contains(['?', '#']) {
            return Err(refuse("must not have a query or a fragment"));
        }
        Ok(Self { base: bare.trim_end_matches('/').to_owned(), uri, socket: None, credentials })
    }

    pub fn is_tls(&self) -> bool {
        self.uri.scheme_str() == Some("https")
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.socket {
            Some(path) => write!(f, "unix://{}", path.display()),
            None => f.write_str(&self.base),
        }
    }
}

/// A URL without its `user:password@`, and those two decoded. The password is masked from here on.
pub fn split_credentials(url: &str) -> (String, Option<String>) {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let authority = rest.split('/').next().unwrap_or(rest);
    let Some((credentials, _)) = authority.rsplit_once('@') else {
        return (url.to_owned(), None);
    };
    let decoded = percent_decode_str(credentials).decode_utf8_lossy().into_owned();
    for form in [credentials, &decoded] {
        secrets::register(form.split_once(':').map_or("", |(_, password)| password));
    }
    (format!("{scheme}{}", &rest[credentials.len() + 1..]), Some(decoded))
}

pub fn without_credentials(url: &str) -> String {
    split_credentials(url).0
}

/// The host as TLS and `NO_PROXY` spell it: an IPv6 address has no brackets.
pub fn bare_host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_prefix_and_lifts_out_credentials() {
        let address = Address::parse(" https://ci:p%40ss-w0rd@example.com:8443/nomad/\n").unwrap();
        assert_eq!(address.base, "https://example.com:8443/nomad");
        assert_eq!(address.credentials.as_deref(), Some("ci:p@ss-w0rd"));
    }

    #[test]
    fn names_what_is_wrong() {
        for (text, why) in [
            ("nomad.example.com:4646", "must start with"),
            ("ftp://example.com", "must start with"),
            ("http://", "is not a URL"),
            ("http://example.com:port", "bad port"),
            ("http://example.com:99999", "bad port"),
            ("http://example.com/?x=1", "query"),
        ] {
            let message = Address::parse(text).unwrap_err().message;
            assert!(message.contains(why) && message.contains(text), "{message}");
        }
    }
}
