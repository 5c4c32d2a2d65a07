//! Nomad's filesystem functions, which its server will not run. They are answered here, and the
//! answers go to the server as a table. Which files are read is decided here alone, never by the server.

mod answers;
mod function;
mod glob;
mod paths;
mod rewrite;
mod sites;

pub use answers::{Files, Miss, Weight};
pub use rewrite::rewrite;
pub use sites::{Site, SiteFinder};
