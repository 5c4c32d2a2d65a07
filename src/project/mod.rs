//! `nomad-gate.hcl`: which jobs a repository ships, in what order, and with which settings in each environment.

mod file;
pub mod init;
mod jobs;

pub use file::{FILE_NAME, ProjectFile};
pub use jobs::Jobs;
