//! What differs between two versions of a job, in lines for people.

mod actions;
mod added;
mod changes;
mod lines;
mod plan;
mod templates;
#[cfg(test)]
mod tests;

pub use actions::describe_actions;
pub use changes::describe_changes;
pub use plan::describe_diff;
