//! The `nomad` CLI's connection flags and variables, and our own for logging in and retrying.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;

use super::{spelling, values};
use crate::cluster::Settings;
use crate::{consul, http, nomad, prometheus, secrets};

// clap prints a variable's value in --help unless it is hidden, and any of these can hold a secret.
#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// Nomad's address: http://, https:// or unix:// [default: http://127.0.0.1:4646]
    #[arg(long, global = true, env = "NOMAD_ADDR", hide_env_values = true, value_name = "URL")]
    address: Option<String>,
    /// The region; a jobspec that names one has to agree
    #[arg(long, global = true, env = "NOMAD_REGION", hide_env_values = true, value_name = "NAME")]
    region: Option<String>,
    /// The namespace; a jobspec that names one has to agree
    #[arg(long, global = true, env = "NOMAD_NAMESPACE", hide_env_values = true, value_name = "NAME")]
    namespace: Option<String>,
    /// An ACL token's secret ID
    #[arg(long, global = true, env = "NOMAD_TOKEN", hide_env_values = true, value_name = "SECRET")]
    token: Option<String>,
    /// Log in through this auth method, with the JWT in NOMAD_LOGIN_TOKEN or one from GitHub
    #[arg(long, global = true, value_name = "NAME")]
    auth_method: Option<String>,
    /// The audience to ask GitHub's OIDC endpoint for
    #[arg(long, global = true, value_name = "AUDIENCE")]
    oidc_audience: Option<String>,
    /// The CA certificate: a file, or PEM text
    #[arg(long, global = true, env = "NOMAD_CACERT", hide_env_values = true, value_name = "FILE")]
    ca_cert: Option<String>,
    /// A folder of CA certificates
    #[arg(long, global = true, env = "NOMAD_CAPATH", hide_env_values = true, value_name = "DIR")]
    ca_path: Option<String>,
    /// The client certificate: a file, or PEM text
    #[arg(long, global = true, env = "NOMAD_CLIENT_CERT", hide_env_values = true, value_name = "FILE")]
    client_cert: Option<String>,
    /// The client key: a file, or PEM text
    #[arg(long, global = true, env = "NOMAD_CLIENT_KEY", hide_env_values = true, value_name = "FILE")]
    client_key: Option<String>,
    /// The name to expect in the server's certificate
    #[arg(long, global = true, env = "NOMAD_TLS_SERVER_NAME", hide_env_values = true, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// Do not verify the server's certificate [env: NOMAD_SKIP_VERIFY]
    #[arg(long, alias = "insecure", global = true)]
    tls_skip_verify: Option<bool>,
    // Not read by clap, for which a variable that is not UTF-8 would be a usage error.
    /// Consul's address, for reading Consul checks [env: CONSUL_HTTP_ADDR]
    #[arg(long, global = true, value_name = "URL")]
    consul_address: Option<String>,
    /// Prometheus's address, for a project's metrics [env: PROMETHEUS_ADDR]
    #[arg(long, global = true, value_name = "URL")]
    prometheus_address: Option<String>,
    /// How long an unbroken outage may last
    #[arg(long, global = true, default_value = "2m", value_parser = values::duration, value_name = "DURATION")]
    retry_for: Duration,
}

/// CI systems turn a missing secret into an empty variable, which means "not set".
fn given(value: Option<String>) -> Option<String> {
    value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn variable(name: &str) -> Option<String> {
    given(std::env::var(name).ok())
}

/// Done before parsing, so that not even a usage error can echo a credential.
pub fn mask_credentials(arguments: &[OsString]) {
    for name in [
        "NOMAD_TOKEN",
        "NOMAD_LOGIN_TOKEN",
        "CONSUL_HTTP_TOKEN",
        "PROMETHEUS_TOKEN",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    ] {
        secrets::register(&variable(name).unwrap_or_default());
    }
    for flag in ["token", "vault-token", "consul-token"] {
        secrets::register(spelling::value_of(arguments, flag).unwrap_or_default());
    }
}

/// A runner that is itself a Nomad task has its own job's namespace and region in its environment.
pub fn is_nomad_task() -> bool {
    variable("NOMAD_ALLOC_ID").is_some()
}

fn switch(name: &str) -> anyhow::Result<Option<bool>> {
    variable(name)
        .map(|text| values::go_bool(&text).with_context(|| format!("{name} is \"{text}\"")))
        .transpose()
}

impl Connection {
    pub fn settings(self) -> anyhow::Result<Settings> {
        let auth_method = given(self.auth_method);
        let oidc_audience = given(self.oidc_audience);
        ensure!(oidc_audience.is_none() || auth_method.is_some(), "--oidc-audience needs --auth-method");
        let consul = consul_settings(given(self.consul_address), self.retry_for);
        let nomad = nomad::Settings {
            http: http::Settings {
                address: given(self.address).unwrap_or_else(|| "http://127.0.0.1:4646".into()),
                basic_auth: variable("NOMAD_HTTP_AUTH"),
                ca_cert: given(self.ca_cert),
                ca_path: given(self.ca_path),
                client_cert: given(self.client_cert),
                client_key: given(self.client_key),
                tls_server_name: given(self.tls_server_name),
                skip_verify: self.tls_skip_verify.or(switch("NOMAD_SKIP_VERIFY")?) == Some(true),
                retry_for: self.retry_for,
            },
            region: given(self.region),
            namespace: given(self.namespace),
            token: given(self.token),
            auth_method,
            login_token: variable("NOMAD_LOGIN_TOKEN"),
            oidc_audience,
        };
        let http = http::Settings {
            address: given(self.prometheus_address)
                .or_else(|| variable("PROMETHEUS_ADDR"))
                .unwrap_or_default(),
            ca_cert: variable("PROMETHEUS_CACERT"),
            client_cert: variable("PROMETHEUS_CLIENT_CERT"),
            client_key: variable("PROMETHEUS_CLIENT_KEY"),
            tls_server_name: variable("PROMETHEUS_TLS_SERVER_NAME"),
            retry_for: self.retry_for,
            ..http::Settings::default()
        };
        Ok(Settings {
            nomad,
            consul,
            prometheus: prometheus::Settings { http, token: variable("PROMETHEUS_TOKEN") },
        })
    }
}

/// The `consul` CLI's variables. They may be meant for another tool, so a bad one is no usage error.
fn consul_settings(flag: Option<String>, retry_for: Duration) -> consul::Settings {
    let mut flaw = None;
    let mut lenient_switch = |name| {
        switch(name).unwrap_or_else(|error| {
            flaw = Some(format!("{error:#}"));
            None
        })
    };
    let uses_tls = lenient_switch("CONSUL_HTTP_SSL") == Some(true);
    let skip_verify = lenient_switch("CONSUL_HTTP_SSL_VERIFY") == Some(false);
    consul::Settings {
        is_address_from_flag: flag.is_some(),
        http: http::Settings {
            address: flag.or_else(|| variable("CONSUL_HTTP_ADDR")).unwrap_or_default(),
            basic_auth: variable("CONSUL_HTTP_AUTH"),
            ca_cert: variable("CONSUL_CACERT"),
            ca_path: variable("CONSUL_CAPATH"),
            client_cert: variable("CONSUL_CLIENT_CERT"),
            client_key: variable("CONSUL_CLIENT_KEY"),
            tls_server_name: variable("CONSUL_TLS_SERVER_NAME"),
            skip_verify,
            retry_for,
        },
        uses_tls,
        token: variable("CONSUL_HTTP_TOKEN"),
        token_file: variable("CONSUL_HTTP_TOKEN_FILE"),
        namespace: variable("CONSUL_NAMESPACE"),
        partition: variable("CONSUL_PARTITION"),
        flaw,
    }
}
