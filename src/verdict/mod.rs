//! The rules, as pure functions: what was asked for, a snapshot and the time go in; checks come out.

mod basis;
pub mod batch;
mod canary;
pub mod constraints;
pub mod consul;
pub mod data;
pub mod drain;
pub mod evaluation;
pub mod fit;
mod health;
mod job;
mod judgement;
pub mod last_good;
pub mod maintenance;
pub mod metric;
pub mod prune;
mod reading;
mod registration;
pub mod retry;
pub mod scheduling;
mod service;
mod slots;
mod snapshot;
pub mod soak;
mod stall;
pub mod stop;
mod superseded;
pub mod system;
pub mod template;
#[cfg(test)]
pub mod tests;
pub mod traffic;
pub mod unfinished;
pub mod version_health;
mod view;

pub use basis::basis;
pub use canary::canary_count;
pub use health::HealthRules;
pub use job::judge;
pub use judgement::{Judgement, Verdict};
pub use reading::{CheckHistory, CheckPolicy, CheckReadError, Checks, Reading};
pub use snapshot::{Contact, Now, Snapshot};
pub use view::{Rules, Target, VersionView};
