//! Runs operations, releases and drains. Every write to the cluster is made here.

mod addresses;
mod changes;
mod cluster;
mod dispatch;
pub mod drain;
mod evacuation;
mod failure;
mod findings;
mod follow;
mod gates;
pub mod load;
mod monitor;
mod nodes;
mod pin;
pub mod plan;
pub mod prune;
mod recorder;
mod register;
pub mod release;
mod required_checks;
mod revert;
mod rollback;
mod rollout;
mod run;
mod shell;
pub mod undrain;
mod verify;

pub use cluster::Cluster;
pub use failure::Failure;
pub use recorder::Recorder;
pub use shell::stop_children;
