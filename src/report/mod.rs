//! Telling people and pipelines. Commands send `Event`s; `Reporter` feeds them to the console and,
//! at the end, writes every report that was asked for.

mod bars;
mod console;
mod diff;
mod dotenv;
mod event;
mod files;
mod github;
mod json;
mod junit;
mod markdown;
mod record;
mod reporter;
mod run;
mod subject;
mod summary;
#[cfg(test)]
mod tests;

pub use diff::{describe_actions, describe_diff};
pub use event::{Event, Events};
pub use record::Record;
pub use reporter::{Options, Platform, Reporter};
pub use subject::{JobFacts, NodeFacts, Rollback, Subject, TaskExit};
