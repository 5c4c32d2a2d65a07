//! A request before it is sent.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::http::Method;

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub path: String,
    pub parameters: Vec<(&'static str, String)>,
    pub headers: Vec<(&'static str, String)>,
    /// Clones share it, since it may hold all the files of a jobspec.
    pub body: Option<Arc<String>>,
    pub content_type: &'static str,
}

impl Request {
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        Self {
            method,
            path: path.into(),
            parameters: Vec::new(),
            headers: Vec::new(),
            body: None,
            content_type: "application/json",
        }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn post(path: impl Into<String>, body: &Value) -> Self {
        Self { body: Some(body.to_string().into()), ..Self::new(Method::POST, path) }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.parameters.push((name, value.to_string()));
        self
    }

    pub fn with_header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    /// Moves the parameters into the body.
    pub fn into_form(self) -> Self {
        let body = Some(Arc::new(self.target().split_once('?').unwrap_or_default().1.to_owned()));
        Self {
            method: Method::POST,
            parameters: Vec::new(),
            body,
            content_type: "application/x-www-form-urlencoded",
            ..self
        }
    }

    pub fn is_read(&self) -> bool {
        self.method.is_safe()
    }

    /// The path and the query.
    pub fn target(&self) -> String {
        let pairs: Vec<String> =
            self.parameters.iter().map(|(name, value)| format!("{name}={}", escape(value))).collect();
        if pairs.is_empty() { self.path.clone() } else { format!("{}?{}", self.path, pairs.join("&")) }
    }
}

/// Escapes a path segment or a parameter. A dispatched job's ID has a slash in it.
pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}
