//! What the user said about reaching Nomad, before any of it is checked.

use crate::http;

#[derive(Clone, Default)]
pub struct Settings {
    pub http: http::Settings,
    pub region: Option<String>,
    pub namespace: Option<String>,
    pub token: Option<String>,
    pub auth_method: Option<String>,
    pub login_token: Option<String>,
    pub oidc_audience: Option<String>,
}
