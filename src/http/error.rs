//! Why a request failed, and whether asking again could help.

use std::io;

use rustls::{AlertDescription, CertificateError};

use super::names::Names;
use crate::{secrets, words};

const SILENCE: &str = "no answer in time";

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The address, a TLS file or a credential is unusable as given.
    Settings,
    /// A fault that may pass.
    Transient,
    /// Nothing listens, or what answers is not the service. Once it has answered, this may pass too.
    Absent,
    /// Faults lasted for longer than we may wait.
    Outage,
    /// The service answers, but has not finished this request in the time that we may wait.
    TooSlow,
    /// The service says that there is no such thing.
    NotFound,
    Denied,
    /// The service understood the request and refuses it.
    Rejected,
    /// A failed handshake, a redirect or an oversized reply: asking again gives the same.
    Unusable,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
    /// The status of the reply, if there was one.
    pub status: Option<u16>,
    /// The failure shows that the service never acted on the request.
    pub is_undelivered: bool,
    /// An earlier attempt at this write may have taken effect.
    pub is_in_doubt: bool,
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&words::one_line(&self.message))
    }
}

impl std::error::Error for Error {}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            hint: None,
            status: None,
            is_undelivered: false,
            is_in_doubt: false,
        }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn is_retryable(&self) -> bool {
        matches!(self.kind, ErrorKind::Transient | ErrorKind::Absent)
    }

    pub fn is_silence(&self) -> bool {
        self.kind == ErrorKind::Transient && self.message == SILENCE
    }

    pub fn undelivered(self) -> Self {
        Self { is_undelivered: true, ..self }
    }

    /// Whether the write that failed with this is known to have changed nothing.
    pub fn changed_nothing(&self) -> bool {
        let is_refusal = matches!(self.kind, ErrorKind::Rejected | ErrorKind::Denied | ErrorKind::NotFound);
        !self.is_in_doubt && (is_refusal || self.is_undelivered)
    }

    /// A reply that the service did send, and that does not have the shape that we expect.
    pub fn undecodable(names: &Names, why: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Unusable, format!("a reply cannot be decoded ({why})")).hint(format!(
            "this version of {} may be too new for nomad-gate: please report it",
            names.service
        ))
    }

    /// A reply that something other than the service must have sent.
    pub fn foreign_reply(names: &Names, why: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Absent, format!("the reply is not what {} sends ({why})", names.service))
            .hint(names.wrong_address_hint())
    }

    /// Classifies an error reply by what it means from any server or proxy. `None` leaves it to the
    /// service's own client.
    pub fn from_status(names: &Names, status: u16, body: &str) -> Option<Self> {
        let lower = body.to_ascii_lowercase();
        let is_page = body.is_empty() || body.starts_with('<');
        let error = |kind| Self::new(kind, describe_reply(status, body));
        Some(match status {
            401 | 403 | 407 => error(ErrorKind::Denied),
            400 if lower.contains("https server") || lower.contains("sent to https port") => {
                error(ErrorKind::Unusable)
                    .hint(format!("the server speaks TLS: start {} with https://", names.address))
            }
            400 if lower.contains("ssl certificate") => {
                error(ErrorKind::Unusable).hint(names.client_certificate_hint())
            }
            // A router with no backend answers 404 too, which must not read as "the job was purged".
            404 | 405 => error(ErrorKind::Absent).hint(names.wrong_address_hint()),
            429 => error(ErrorKind::Transient).undelivered(),
            408 | 425 | 499 | 501.. => error(ErrorKind::Transient),
            500 if is_page => error(ErrorKind::Transient),
            _ if is_page => error(ErrorKind::Unusable),
            _ => return None,
        })
    }

    pub(super) fn from_ureq(names: &Names, error: ureq::Error) -> Self {
        use io::ErrorKind::{
            ConnectionRefused, HostUnreachable, NetworkUnreachable, NotFound, TimedOut, WouldBlock,
        };
        let absent = |message: &str| {
            Self::new(ErrorKind::Absent, message)
                .hint(format!("check {}, and that {} runs", names.address, names.service))
                .undelivered()
        };
        match error {
            ureq::Error::Rustls(error) => handshake(names, &error),
            ureq::Error::Timeout(_) => Self::new(ErrorKind::Transient, SILENCE),
            ureq::Error::HostNotFound => absent("host not found"),
            ureq::Error::Io(error) => {
                match (error.get_ref().and_then(|inner| inner.downcast_ref()), error.kind()) {
                    (Some(error), _) => handshake(names, error),
                    (_, ConnectionRefused) => absent("connection refused"),
                    (_, HostUnreachable | NetworkUnreachable | NotFound) => absent(&error.to_string()),
                    (_, io::ErrorKind::PermissionDenied) => Self::new(ErrorKind::Unusable, error.to_string()),
                    (_, TimedOut | WouldBlock) => Self::new(ErrorKind::Transient, SILENCE),
                    _ => Self::new(ErrorKind::Transient, format!("connection lost: {error}")),
                }
            }
            ureq::Error::ConnectProxyFailed(why) if why.contains("403") || why.contains("407") => {
                Self::new(ErrorKind::Unusable, why)
                    .hint(format!("check HTTPS_PROXY, or add {}'s host to NO_PROXY", names.service))
            }
            ureq::Error::Protocol(why) => Self::foreign_reply(names, why),
            ureq::Error::Http(_) | ureq::Error::BadUri(_) | ureq::Error::Tls(_) => {
                Self::new(ErrorKind::Settings, error.to_string())
            }
            other => Self::new(ErrorKind::Transient, other.to_string()),
        }
    }
}

/// `HTTP 502 (Bad Gateway)`.
pub fn describe_reply(status: u16, body: &str) -> String {
    if let Some(title) = page_title(body) {
        return format!("HTTP {status} ({title})");
    }
    if body.is_empty() || body.starts_with('<') {
        return format!("HTTP {status}");
    }
    let start: String = secrets::mask(body.to_owned()).chars().take(300).collect();
    format!("HTTP {status} ({start})")
}

fn page_title(body: &str) -> Option<&str> {
    let (_, rest) = body.split_once("<title>")?;
    Some(rest.split_once("</title>")?.0.trim())
}

fn handshake(names: &Names, error: &rustls::Error) -> Error {
    use CertificateError::{ExpiredContext, NotValidForNameContext, NotValidYetContext};
    use rustls::Error::{AlertReceived, DecryptError, InvalidCertificate, InvalidMessage};
    let hint = match error {
        DecryptError | AlertReceived(AlertDescription::InternalError | AlertDescription::BadRecordMac) => {
            return Error::new(ErrorKind::Transient, format!("connection lost: {error}"));
        }
        InvalidCertificate(NotValidForNameContext { .. } | CertificateError::NotValidForName) => format!(
            "set {} to a name in the certificate, such as {}",
            names.tls_variable("TLS_SERVER_NAME"),
            names.example_server_name
        ),
        InvalidCertificate(ExpiredContext { .. } | NotValidYetContext { .. }) => {
            "renew the server's certificate, or correct this machine's clock".to_owned()
        }
        InvalidCertificate(_) => {
            format!("set {} to the CA that signed the server's certificate", names.tls_variable("CACERT"))
        }
        InvalidMessage(_) => format!("the server may not speak TLS: try http:// in {}", names.address),
        _ => names.client_certificate_hint(),
    };
    Error::new(ErrorKind::Unusable, format!("the TLS handshake failed: {error}")).hint(hint)
}
