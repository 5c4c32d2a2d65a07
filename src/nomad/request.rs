//! A request before it is sent, and a typed read that can be made now or as a blocking query.

use std::marker::PhantomData;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// What a token needs for a request, so that a denial can name it.
#[derive(Clone, Copy, Debug)]
pub enum Needs {
    /// A capability in the request's namespace.
    Capability(&'static str),
    /// `node { policy = ... }`.
    Node(&'static str),
    Nothing,
}

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub parameters: Vec<(&'static str, String)>,
    /// A request with a body is a POST.
    pub body: Option<Vec<u8>>,
    pub needs: Needs,
}

impl Request {
    pub fn get(path: String, needs: Needs) -> Self {
        Self { path, parameters: Vec::new(), body: None, needs }
    }

    pub fn post(path: String, body: &Value, needs: Needs) -> Self {
        Self { body: Some(body.to_string().into_bytes()), ..Self::get(path, needs) }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.parameters.push((name, value.to_string()));
        self
    }

    pub fn method(&self) -> &'static str {
        if self.body.is_some() { "POST" } else { "GET" }
    }
}

/// Escapes a path segment or a parameter. A dispatched job's ID has a slash in it.
pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub struct Query<T> {
    pub(super) request: Request,
    reply: PhantomData<fn() -> T>,
}

impl<T> From<Request> for Query<T> {
    fn from(request: Request) -> Self {
        Self { request, reply: PhantomData }
    }
}

/// A reply, with the Raft index that a blocking query waits to pass.
pub struct Indexed<T> {
    /// `None` when Nomad has no such thing.
    pub value: Option<T>,
    pub index: u64,
    pub bytes: u64,
}
