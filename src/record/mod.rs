//! What runs remember of a job, in a Nomad variable: its releases, who made them, and how each ended.

mod format;
mod store;

pub use format::{Command, Entry, JobRecord, State};
pub use store::Records;
