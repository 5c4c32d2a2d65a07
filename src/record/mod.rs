//! What runs remember of a job, in a Nomad variable: its releases, who made them, and how each ended.

mod format;
mod lease;
mod project;
mod store;

pub use format::{Command, Completed, Entry, JobRecord, Owner, State};
pub use lease::Lease;
pub use project::{Environment, Holder, Member, ProjectRecord};
pub use store::Records;
