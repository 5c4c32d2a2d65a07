//! Why a request failed, and whether asking again could help.

use std::io;

use rustls::{AlertDescription, CertificateError};

use crate::{secrets, words};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The address, a TLS file or a credential is unusable as given.
    Settings,
    /// A fault that may pass.
    Transient,
    /// Nothing listens, or what answers is not Nomad. Once Nomad has answered, this may pass too.
    Absent,
    /// Faults lasted for longer than we may wait.
    Outage,
    /// Nomad says that there is no such thing.
    NotFound,
    Denied,
    /// Nomad understood the request and refuses it.
    Rejected,
    /// A failed handshake, a redirect or an oversized reply: asking again gives the same.
    Unusable,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&words::one_line(&self.message))
    }
}

/// What Nomad says with status 500 when servers are restarting or electing a leader.
const PASSING: &[&str] = &[
    "no cluster leader",
    "not ready to serve consistent reads",
    "leadership lost",
    "leadership transfer",
    "not the leader",
    "raft is already shutdown",
    "timed out enqueuing",
    "no servers",
    "failed to get conn",
    "connection refused",
    "connection reset",
    "connection is shut down",
    "closed network connection",
    "broken pipe",
    "i/o timeout",
    "i/o deadline",
    "stream closed",
    "session shutdown",
    "internal server error",
];

/// What it says with status 500 to a read that will never work. Other reads are worth repeating.
const LASTING: &[&str] = &["no path to region", "no path to node", "unknown allocation", "lookup failed"];

const DENIALS: &[&str] = &["permission denied", "acl token expired", "acl token not found"];

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn may_pass(&self) -> bool {
        matches!(self.kind, ErrorKind::Transient | ErrorKind::Absent)
    }

    /// Nomad heard the request, and did nothing.
    pub fn is_refusal(&self) -> bool {
        matches!(self.kind, ErrorKind::Rejected | ErrorKind::Denied | ErrorKind::NotFound)
    }

    /// Classifies a reply whose status is not 2xx or 3xx. Nomad answers most lasting errors with
    /// 500, so the text decides.
    pub(super) fn from_reply(status: u16, body: &str, is_read: bool) -> Self {
        let body = body.trim();
        let lower = body.to_ascii_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let is_page = body.is_empty() || body.starts_with('<');
        let summary = match page_title(body) {
            Some(title) => format!("HTTP {status} ({title})"),
            None if is_page => format!("HTTP {status}"),
            None => format!(
                "HTTP {status} ({})",
                secrets::mask(body.to_owned()).chars().take(300).collect::<String>()
            ),
        };
        // A parse or validation error quotes the jobspec, which may hold any of our phrases.
        let quotes_job =
            says(&["error occurred:", "errors occurred:", "error(s) occurred", "failed to parse"]);
        match status {
            401 | 403 | 407 => Self::new(ErrorKind::Denied, summary),
            400 if says(&["https server", "sent to https port"]) => Self::new(ErrorKind::Unusable, summary)
                .hint("the server speaks TLS: start NOMAD_ADDR with https://"),
            400 if says(&["ssl certificate"]) => {
                Self::new(ErrorKind::Unusable, summary).hint(CLIENT_CERTIFICATE)
            }
            404 if is_nomads_not_found(&lower) => Self::new(ErrorKind::NotFound, body),
            // A router with no backend answers 404 too, which must not read as "the job was purged".
            404 | 405 => Self::new(ErrorKind::Absent, summary).hint(NOT_NOMAD),
            408 | 425 | 429 | 499 | 501.. => Self::new(ErrorKind::Transient, summary),
            500 if is_page => Self::new(ErrorKind::Transient, summary),
            _ if is_page => Self::new(ErrorKind::Unusable, summary),
            _ if quotes_job => Self::new(ErrorKind::Rejected, body),
            400 | 500 if says(DENIALS) => Self::new(ErrorKind::Denied, summary),
            500 if says(PASSING) || lower.ends_with("eof") => Self::new(ErrorKind::Transient, summary),
            500 if is_read && !says(LASTING) => Self::new(ErrorKind::Transient, summary),
            _ => Self::new(ErrorKind::Rejected, body.trim_start_matches("rpc error: ")),
        }
    }

    pub(super) fn unreadable(why: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Absent, format!("the reply is not what Nomad sends ({why})")).hint(NOT_NOMAD)
    }
}

const NOT_NOMAD: &str = "check that NOMAD_ADDR is Nomad's HTTP API, with no /v1 or /ui at its end";
const CLIENT_CERTIFICATE: &str =
    "set NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY to a pair signed by the cluster's CA";

fn is_nomads_not_found(lower: &str) -> bool {
    let body = lower.trim_start_matches("rpc error: ");
    let things = ["job", "node", "alloc", "deployment", "eval", "acl", "parameterized job", "task"];
    (body.ends_with("not found") && things.iter().any(|thing| body.starts_with(thing)))
        || ["no path to node", "unknown allocation", "no such file", "not started yet", "log entry for task"]
            .iter()
            .any(|phrase| body.contains(phrase))
}

fn page_title(body: &str) -> Option<&str> {
    let (_, rest) = body.split_once("<title>")?;
    Some(rest.split_once("</title>")?.0.trim())
}

impl From<ureq::Error> for Error {
    fn from(error: ureq::Error) -> Self {
        use io::ErrorKind::{
            ConnectionRefused, HostUnreachable, NetworkUnreachable, NotFound, TimedOut, WouldBlock,
        };
        let absent = |message: &str| {
            Self::new(ErrorKind::Absent, message).hint("check NOMAD_ADDR, and that Nomad runs")
        };
        match error {
            ureq::Error::Rustls(error) => handshake(&error),
            ureq::Error::Timeout(_) => Self::new(ErrorKind::Transient, "no answer in time"),
            ureq::Error::HostNotFound => absent("host not found"),
            ureq::Error::Io(error) => {
                match (error.get_ref().and_then(|inner| inner.downcast_ref()), error.kind()) {
                    (Some(error), _) => handshake(error),
                    (_, ConnectionRefused) => absent("connection refused"),
                    (_, HostUnreachable | NetworkUnreachable | NotFound) => absent(&error.to_string()),
                    (_, io::ErrorKind::PermissionDenied) => Self::new(ErrorKind::Unusable, error.to_string()),
                    (_, TimedOut | WouldBlock) => Self::new(ErrorKind::Transient, "no answer in time"),
                    _ => Self::new(ErrorKind::Transient, format!("connection lost: {error}")),
                }
            }
            ureq::Error::ConnectProxyFailed(why) if why.contains("403") || why.contains("407") => {
                Self::new(ErrorKind::Unusable, why).hint("check HTTPS_PROXY, or add Nomad's host to NO_PROXY")
            }
            ureq::Error::Protocol(why) => Self::unreadable(why),
            ureq::Error::Http(_) | ureq::Error::BadUri(_) | ureq::Error::Tls(_) => {
                Self::new(ErrorKind::Settings, error.to_string())
            }
            other => Self::new(ErrorKind::Transient, other.to_string()),
        }
    }
}

fn handshake(error: &rustls::Error) -> Error {
    use CertificateError::{ExpiredContext, NotValidForNameContext, NotValidYetContext};
    use rustls::Error::{AlertReceived, DecryptError, InvalidCertificate, InvalidMessage};
    let hint = match error {
        DecryptError | AlertReceived(AlertDescription::InternalError | AlertDescription::BadRecordMac) => {
            return Error::new(ErrorKind::Transient, format!("connection lost: {error}"));
        }
        InvalidCertificate(NotValidForNameContext { .. } | CertificateError::NotValidForName) => {
            "set NOMAD_TLS_SERVER_NAME to a name in the certificate, such as server.global.nomad"
        }
        InvalidCertificate(ExpiredContext { .. } | NotValidYetContext { .. }) => {
            "renew the server's certificate, or correct this machine's clock"
        }
        InvalidCertificate(_) => "set NOMAD_CACERT to the CA that signed the server's certificate",
        InvalidMessage(_) => "the server may not speak TLS: try http:// in NOMAD_ADDR",
        _ => CLIENT_CERTIFICATE,
    };
    Error::new(ErrorKind::Unusable, format!("the TLS handshake failed: {error}")).hint(hint)
}

#[cfg(test)]
mod tests {
    use super::ErrorKind::*;
    use super::*;

    #[test]
    fn replies_are_classified_by_their_text() {
        for (status, body, is_read, kind) in [
            (500, "No cluster leader", false, Transient),
            (500, "rpc error: EOF", false, Transient),
            (500, "<html><title>Oops</title></html>", false, Transient),
            (500, "something new", true, Transient),
            (500, "something new", false, Rejected),
            (500, "1 error occurred:\n\t* Task \"no servers\" is invalid", false, Rejected),
            (
                500,
                "Enforcing job modify index 3: job exists with conflicting job modify index: 9",
                false,
                Rejected,
            ),
            (500, "No path to region", true, Rejected),
            (500, "rpc error: ACL token expired", true, Denied),
            (500, "Permission denied", true, Denied),
            (403, "Permission denied", true, Denied),
            (429, "Your IP is issuing too many concurrent connections", true, Transient),
            (502, "", false, Transient),
            (404, "job not found", true, NotFound),
            (404, "404 page not found", true, Absent),
            (404, "<html>job not found</html>", true, Absent),
            (400, "Client sent an HTTP request to an HTTPS server.", true, Unusable),
        ] {
            assert_eq!(Error::from_reply(status, body, is_read).kind, kind, "{status} {body}");
        }
    }
}
