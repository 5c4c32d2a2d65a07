//! What the user said about reaching one server, before any of it is checked.

use std::time::Duration;

#[derive(Clone, Default)]
pub struct Settings {
    pub address: String,
    /// `user:password`.
    pub basic_auth: Option<String>,
    /// A path, or PEM text; so are the client's certificate and key.
    pub ca_cert: Option<String>,
    pub ca_path: Option<String>,
    pub client_cert: Option<String>,
    pub client_key: Option<String>,
    pub tls_server_name: Option<String>,
    pub skip_verify: bool,
    /// How long an unbroken outage may last.
    pub retry_for: Duration,
}
