//! Keeping a snapshot current, by blocking queries and by reading checks.

mod check_reader;
mod checks;
mod consul_checks;
mod consul_feed;
mod consul_services;
mod feed;
mod findings;
pub mod history;
mod job;
pub mod judged;
mod memory;
mod node;
mod once;
mod pace;
mod parts;
mod unreachable_nodes;
mod watcher;

pub use findings::{FindingCollector, REEXAMINE_AFTER};
pub use job::JobSource;
pub use judged::JudgedVersion;
pub use node::{NodeSource, StatusSource};
pub use once::read_without_checks;
pub use watcher::Watch;
