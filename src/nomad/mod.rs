//! Nomad's HTTP API: connection, retries, and typed replies. Knows nothing of verdicts.

mod access;
mod address;
mod client;
mod error;
mod jobs;
mod login;
mod logs;
pub mod model;
mod nodes;
mod proxy;
mod register;
mod reply;
mod request;
mod retry;
mod rollouts;
mod settings;
mod tls;
mod transport;
mod web;

pub use address::without_credentials;
pub use client::{Nomad, Notice};
pub use error::{Error, ErrorKind, Result};
pub use logs::{LogStart, LogStream};
pub use nodes::DrainSpec;
pub use register::{Registered, Registration};
pub use request::{Query, escape};
pub use retry::forbid_writes;
pub use rollouts::Dispatch;
pub use settings::Settings;
pub use web::download;
