//! What the user said about reaching Nomad, before any of it is checked.

use std::time::Duration;

#[derive(Clone, Default)]
pub struct Settings {
    pub address: String,
    pub region: Option<String>,
    pub namespace: Option<String>,
    pub token: Option<String>,
    /// `user:password`.
    pub http_auth: Option<String>,
    /// A path, or PEM text; so are the client's certificate and key.
    pub ca_cert: Option<String>,
    pub ca_path: Option<String>,
    pub client_cert: Option<String>,
    pub client_key: Option<String>,
    pub tls_server_name: Option<String>,
    pub skip_verify: bool,
    pub auth_method: Option<String>,
    pub login_token: Option<String>,
    pub oidc_audience: Option<String>,
    pub retry_for: Duration,
}
