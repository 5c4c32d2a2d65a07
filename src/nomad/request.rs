//! A request with the right that it takes, and a typed read that can be made now or as a blocking query.

use std::marker::PhantomData;

use serde_json::Value;

use crate::http;
use crate::json::Limits;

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
    pub http: http::Request,
    pub needs: Needs,
    pub limits: Limits,
}

impl Request {
    pub fn get(path: String, needs: Needs) -> Self {
        Self { http: http::Request::get(path), needs, limits: Limits::TYPED }
    }

    pub fn delete(path: String, needs: Needs) -> Self {
        Self { http: http::Request::new(ureq::http::Method::DELETE, path), needs, limits: Limits::TYPED }
    }

    pub fn post(path: String, body: &Value, needs: Needs) -> Self {
        Self { http: http::Request::post(path, body), needs, limits: Limits::TYPED }
    }

    /// For a reply that is kept whole, as a `Value`.
    pub fn untyped(self) -> Self {
        Self { limits: Limits::UNTYPED, ..self }
    }

    pub fn with(self, name: &'static str, value: impl ToString) -> Self {
        Self { http: self.http.with(name, value), ..self }
    }
}

/// A string in a filter expression. Its grammar has no `\"`, and takes a leading slash for a selector.
pub(super) fn quoted(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let spell = |c: char| if is_plain(c) { c.to_string() } else { format!("\\U{:08x}", u32::from(c)) };
    format!("\"{}\"", text.chars().map(spell).collect::<String>())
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
    pub value: T,
    pub index: u64,
    pub bytes: u64,
}

impl<T> Indexed<T> {
    pub(super) fn found(self) -> Indexed<Option<T>> {
        Indexed { value: Some(self.value), index: self.index, bytes: self.bytes }
    }
}
