//! What every client needs: addresses, TLS, proxies and retries. It knows no service's paths or errors.

mod address;
mod budget;
mod client;
mod error;
mod names;
mod proxy;
mod reply;
mod request;
mod retry;
mod settings;
mod tls;
mod transport;
pub mod web;

pub use address::{mask_given_passwords, without_credentials};
pub use budget::SHARED_CONNECTIONS;
pub use client::{Client, FIRST_READ_TIMEOUT, Notice, Notify, Service};
pub use error::{Error, ErrorKind, Result, describe_reply};
pub use names::Names;
pub use reply::{Json, accept, header, read_json};
pub use request::{Request, escape};
pub use retry::forbid_writes;
pub use settings::Settings;
