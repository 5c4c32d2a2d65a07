//! The rules, as pure functions: what was asked for, a snapshot and the time go in; checks come out.

pub mod batch;
pub mod drain;
pub mod fit;
mod health;
mod job;
mod judgement;
pub mod last_good;
pub mod prune;
mod registration;
mod rollout;
pub mod scheduling;
mod service;
mod slots;
mod snapshot;
pub mod soak;
mod system;
#[cfg(test)]
pub mod tests;
mod view;

pub use health::HealthRules;
pub use job::judge;
pub use judgement::{Judgement, Verdict};
pub use rollout::canary_count;
pub use snapshot::{CheckReading, Now, Snapshot};
pub use view::{Rules, Target, VersionView};
