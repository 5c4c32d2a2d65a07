//! A server's address, taken apart.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use ureq::http::Uri;
use url::{ParseError, Url};

use super::error::{Error, ErrorKind, Result};
use super::names::Names;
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
    pub fn parse(text: &str, names: &Names) -> Result<Self> {
        let text = text.trim();
        if let Some(path) = text.strip_prefix("unix://").filter(|path| !path.is_empty() && cfg!(unix)) {
            return Ok(Self { socket: Some(path.into()), ..Self::parse("http://localhost", names)? });
        }
        let refuse = |why: &str| {
            let Names { service, address, address_flag, example_address, .. } = names;
            let message = format!("the {service} address \"{}\" {why}", strip_credentials(text));
            Error::new(ErrorKind::Settings, message)
                .hint(format!("set {address} or {address_flag} to a URL such as {example_address}"))
        };
        if !["http://", "https://"].iter().any(|scheme| text.to_ascii_lowercase().starts_with(scheme)) {
            return Err(refuse("must start with http://, https:// or unix://"));
        }
        let mut url = match Url::parse(text) {
            Ok(url) => url,
            Err(ParseError::InvalidPort) => return Err(refuse("has a bad port")),
            Err(error) => return Err(refuse(&format!("is not a URL ({error})"))),
        };
        if url.query().is_some() || url.fragment().is_some() {
            return Err(refuse("must not have a query or a fragment"));
        }
        let credentials = take_credentials(&mut url);
        let base = url.as_str().trim_end_matches('/').to_owned();
        // With a bare slash in its password an address can still parse, as another host and a path.
        if let Some((spilled, _)) = after_scheme(&base).rsplit_once('@')
            && !spilled.ends_with('/')
            && password_in(text).is_some()
        {
            secrets::register(spilled);
        }
        let uri = base.parse().map_err(|error| refuse(&format!("is not a URL ({error})")))?;
        Ok(Self { base, uri, socket: None, credentials })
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

/// Removes `user:password@` from the URL, and returns the two decoded. The password is masked from here on.
pub fn take_credentials(url: &mut Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let decode = |text| percent_decode_str(text).decode_utf8_lossy();
    let password = url.password().unwrap_or_default();
    secrets::register(password);
    secrets::register(&decode(password));
    let credentials = format!("{}:{}", decode(url.username()), decode(password));
    // These fail only for a URL with no host, which has no credentials either.
    let _ = url.set_password(None).and(url.set_username(""));
    Some(credentials)
}

/// For showing an address, which need not parse: a slash in a password is enough to spoil it.
pub fn without_credentials(text: &str) -> String {
    if let Some(mut url) = Url::parse(text).ok().filter(Url::has_host)
        && take_credentials(&mut url).is_some()
    {
        return url.as_str().trim_end_matches('/').to_owned();
    }
    strip_credentials(text)
}

fn strip_credentials(text: &str) -> String {
    let rest = after_scheme(text);
    let (Some(_), Some((_, host))) = (password_in(text), rest.rsplit_once('@')) else {
        return text.to_owned();
    };
    mask_password(text);
    format!("{}{host}", &text[..text.len() - rest.len()])
}

fn after_scheme(text: &str) -> &str {
    let is_scheme = |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric());
    text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)).map_or(text, |(_, rest)| rest)
}

/// All that was typed as a password, whatever a parser would make of it.
fn password_in(text: &str) -> Option<&str> {
    let (credentials, _) = after_scheme(text).rsplit_once('@')?;
    Some(credentials.split_once(':')?.1)
}

fn mask_password(address: &str) {
    let password = password_in(address).unwrap_or_default();
    secrets::register(password);
    secrets::register(&percent_decode_str(password).decode_utf8_lossy());
}

/// Masks the password of every address and proxy that the process was given. One that this run does
/// not use can still show, in a usage error or in what a verify command prints.
pub fn mask_given_passwords() {
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy().to_ascii_uppercase();
        let value = value.to_string_lossy();
        match name.as_str() {
            "HTTP_PROXY" | "HTTPS_PROXY" | "ALL_PROXY" | "FTP_PROXY" => mask_password(value.trim()),
            "NOMAD_ADDR" | "CONSUL_HTTP_ADDR" | "VAULT_ADDR" | "PROMETHEUS_ADDR" => {
                mask_password_of_url(value.trim())
            }
            "NOMAD_HTTP_AUTH" | "CONSUL_HTTP_AUTH" => {
                secrets::register(value.split_once(':').unwrap_or_default().1)
            }
            _ => {}
        }
    }
    for argument in std::env::args_os() {
        let argument = argument.to_string_lossy();
        let flag = argument.split_once('=').filter(|(flag, _)| flag.starts_with('-'));
        let value = flag.map_or(&*argument, |(_, value)| value);
        if value.starts_with("http://") || value.starts_with("https://") {
            mask_password_of_url(value);
        }
    }
}

/// Unlike a proxy's, such a URL can have a port and then an `@` in its path, with no password at all.
fn mask_password_of_url(text: &str) {
    if Url::parse(text).is_ok_and(|url| url.has_host() && url.password().is_none()) {
        return;
    }
    mask_password(text);
    without_credentials(text);
}

/// The host as TLS and `NO_PROXY` spell it: an IPv6 address has no brackets.
pub fn bare_host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nomad::NAMES;

    #[test]
    fn keeps_the_prefix_and_lifts_out_credentials() {
        let address = Address::parse(" https://ci:p%40ss-w0rd@example.com:8443/nomad/\n", &NAMES).unwrap();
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
            let message = Address::parse(text, &NAMES).unwrap_err().message;
            assert!(message.contains(why) && message.contains(text), "{message}");
        }
    }

    #[test]
    fn an_address_that_does_not_parse_keeps_its_password_to_itself() {
        let message = Address::parse("http://ci:sl4sh/ed-pw@example.com", &NAMES).unwrap_err().message;
        assert_eq!(message, "the Nomad address \"http://example.com\" has a bad port");
    }

    #[test]
    fn a_password_that_parses_as_a_host_or_a_fragment_is_still_masked() {
        for text in [
            "http://ci:4711/Vb3w@example.com",
            "http://ci:Vb3x@Vb3y/Vb3z@example.com",
            "http://ci:Vb3p@Vb3q#Vb3r@example.com",
        ] {
            let shown =
                Address::parse(text, &NAMES).map_or_else(|error| error.message, |address| address.base);
            let shown = secrets::mask(shown).to_lowercase();
            assert!(shown.contains("example.com") && !shown.contains("vb3"), "{shown}");
        }
        let address = Address::parse("https://example.com:8443/@ops/nomad", &NAMES).unwrap();
        assert_eq!(secrets::mask(address.base), "https://example.com:8443/@ops/nomad");
    }
}
