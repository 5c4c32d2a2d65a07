//! Nomad's HTTP API: its paths, its error texts and its typed replies. Knows nothing of verdicts.

mod access;
mod changes;
mod client;
mod denial;
pub mod error;
pub mod images;
mod jobs;
mod login;
mod logs;
pub mod model;
mod nodes;
mod parse;
mod register;
mod request;
pub mod rerun;
mod rollouts;
pub mod same;
mod settings;
mod stop;
mod variables;
pub mod version;
pub mod versions;

pub use client::{Nomad, Permit};
#[cfg(test)]
pub use error::NAMES;
pub use jobs::ClientAnswer;
pub use logs::{LogPosition, LogStream, LogTail};
pub use nodes::DrainSpec;
pub use register::{RegisterRequest, Registered, within_scaling_limits};
pub use request::{Indexed, Query};
pub use rollouts::DispatchRequest;
pub use settings::Settings;
pub use version::Version;
