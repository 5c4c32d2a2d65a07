//! What Consul's error texts mean.

use crate::http::{Error, ErrorKind, Names, Service, describe_reply};

pub(super) const NAMES: Names = Names {
    service: "Consul",
    own_header: "X-Consul-Index",
    address: "CONSUL_HTTP_ADDR",
    address_flag: "--consul-address",
    example_address: "https://consul.example.com:8501",
    tls_prefix: "CONSUL",
    example_server_name: "server.dc1.consul",
};

pub(super) const SERVICE: Service = Service { names: &NAMES, classify };

fn classify(status: u16, body: &str, _is_read: bool) -> Error {
    let lower = body.to_ascii_lowercase();
    let denied = |hint| {
        Error::new(ErrorKind::Denied, format!("Consul denies access: {}", describe_reply(status, body)))
            .hint(hint)
    };
    match status {
        401 | 407 => denied("a proxy wants credentials: check CONSUL_HTTP_AUTH"),
        // An agent passes a server's denial on with status 500.
        _ if status == 403 || lower.contains("acl not found") || lower.contains("permission denied") => {
            denied("set CONSUL_HTTP_TOKEN to a valid token with service:read and node:read")
        }
        _ => Error::from_status(&NAMES, status, body).unwrap_or_else(|| {
            let kind = if status == 500 { ErrorKind::Transient } else { ErrorKind::Rejected };
            Error::new(kind, describe_reply(status, body))
        }),
    }
}
