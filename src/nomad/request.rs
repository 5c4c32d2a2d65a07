//! A request with the right that it takes, and a typed read that can be made now or as a blocking query.

use std::marker::PhantomData;

use serde_json::Value;

use crate::http;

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
}

impl Request {
    pub fn get(path: String, needs: Needs) -> Self {
        Self { http: http::Request::get(path), needs }
    }

    pub fn post(path: String, body: &Value, needs: Needs) -> Self {
        Self { http: http::Request::post(path, body), needs }
    }

    pub fn with(self, name: &'static str, value: impl ToString) -> Self {
        Self { http: self.http.with(name, value), ..self }
    }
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
