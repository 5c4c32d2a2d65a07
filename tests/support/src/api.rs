//! The tests' own view of Nomad, Consul or Vault, which shares no code with the binary.

use std::time::Duration;

use serde_json::Value;

#[derive(Clone)]
pub struct Api {
    pub address: String,
    pub token: Option<String>,
    token_header: &'static str,
    agent: ureq::Agent,
}

impl Api {
    pub fn new(address: String) -> Self {
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections(1)
            .timeout_global(Some(Duration::from_secs(30)));
        Self { address, token: None, token_header: "X-Nomad-Token", agent: config.build().into() }
    }

    pub fn with_token(self, token_header: &'static str, token: &str) -> Self {
        Self { token_header, token: Some(token.into()), ..self }
    }

    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        if self.address.starts_with("https") {
            return Err("a TLS cluster is reached through `Cluster::ask`".into());
        }
        let mut request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.address));
        if let Some(token) = &self.token {
            request = request.header(self.token_header, token);
        }
        let response = match body {
            Value::Null => self.agent.run(request.body(()).unwrap()),
            body => self.agent.run(request.body(body.to_string()).unwrap()),
        };
        let mut response = response.map_err(|error| error.to_string())?;
        let text = response
            .body_mut()
            .with_config()
            .limit(u64::MAX)
            .read_to_string()
            .map_err(|error| error.to_string())?;
        if !response.status().is_success() {
            return Err(format!("{} {text}", response.status().as_u16()));
        }
        Ok(serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    pub fn try_get(&self, path: &str) -> Result<Value, String> {
        self.send("GET", path, &Value::Null)
    }

    /// `Null` if there is no such thing.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        match self.try_get(path) {
            Err(error) if error.starts_with("404") => Value::Null,
            reply => reply.unwrap_or_else(|error| panic!("GET {path}: {error}")),
        }
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        self.get(path).as_array().cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.send("POST", path, &body).unwrap_or_else(|error| panic!("POST {path}: {error}"))
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: Value) -> Value {
        self.send("PUT", path, &body).unwrap_or_else(|error| panic!("PUT {path}: {error}"))
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.send("DELETE", path, &Value::Null).unwrap_or_else(|error| panic!("DELETE {path}: {error}"));
    }
}
