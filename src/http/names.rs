//! What a service and its settings are called, for messages and hints.

#[derive(Debug)]
pub struct Names {
    /// `Nomad`.
    pub service: &'static str,
    /// A header that only its own replies have.
    pub own_header: &'static str,
    pub address: &'static str,
    pub address_flag: &'static str,
    pub example_address: &'static str,
    /// What the variables for certificates and keys start with: `NOMAD` for `NOMAD_CACERT`.
    pub tls_prefix: &'static str,
    pub example_server_name: &'static str,
}

impl Names {
    pub fn tls_variable(&self, suffix: &str) -> String {
        format!("{}_{suffix}", self.tls_prefix)
    }

    pub fn wrong_address_hint(&self) -> String {
        format!("check that {} is {}'s HTTP API, with no /v1 or /ui at its end", self.address, self.service)
    }

    pub fn client_certificate_hint(&self) -> String {
        format!(
            "set {0}_CLIENT_CERT and {0}_CLIENT_KEY to a pair signed by the cluster's CA",
            self.tls_prefix
        )
    }
}
