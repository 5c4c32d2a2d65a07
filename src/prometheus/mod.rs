//! Prometheus's query API, and the little that we need to know of its language.

mod client;
pub mod promql;

pub use client::{Answer, Prometheus, Series, Settings};
