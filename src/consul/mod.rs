//! Consul's HTTP API: its paths, its error texts and its typed replies. It is only ever read.

mod access;
mod client;
mod error;
pub mod model;
mod scope;
mod settings;

pub use access::Access;
pub use client::{Consul, Health};
pub use scope::{Scope, ServiceName, known_names, scopes};
pub use settings::Settings;
