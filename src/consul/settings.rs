//! What the user said about reaching Consul, before any of it is checked.

use crate::http;

#[derive(Clone, Default)]
pub struct Settings {
    /// Its address is empty if none was given. As for the `consul` CLI, it may be a bare `host:port`.
    pub http: http::Settings,
    /// A flag is meant for this run. A variable may have been set for another tool.
    pub is_address_from_flag: bool,
    pub uses_tls: bool,
    pub token: Option<String>,
    pub token_file: Option<String>,
    pub namespace: Option<String>,
    pub partition: Option<String>,
    /// What is wrong with a variable that could not be read.
    pub flaw: Option<String>,
}

impl Settings {
    pub(super) fn url(&self) -> String {
        let address = &self.http.address;
        let scheme = if self.uses_tls { "https" } else { "http" };
        match address.split_once("://") {
            None => format!("{scheme}://{address}"),
            Some(("http", rest)) => format!("{scheme}://{rest}"),
            Some(_) => address.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_the_consul_cli_reads_it() {
        for (address, uses_tls, url) in [
            ("consul.test:8500", false, "http://consul.test:8500"),
            ("consul.test:8501", true, "https://consul.test:8501"),
            ("http://consul.test", true, "https://consul.test"),
            ("https://consul.test", false, "https://consul.test"),
            ("unix:///run/consul.sock", true, "unix:///run/consul.sock"),
        ] {
            let http = http::Settings { address: address.into(), ..http::Settings::default() };
            assert_eq!(Settings { http, uses_tls, ..Settings::default() }.url(), url);
        }
    }
}
