//! Telling people and pipelines. `Reporter` shows the run's events on the console and, at the end,
//! renders its result as every report that was asked for. Nothing here decides anything.

mod bars;
mod console;
mod dotenv;
mod files;
mod github;
mod junit;
mod markdown;
mod narration;
mod options;
mod overview;
mod reporter;
mod repository;
mod rows;
mod run;
mod shared_cause;
mod status;
#[cfg(test)]
mod tests;

pub use options::{Options, Platform};
pub use reporter::Reporter;
pub use repository::Repository;
