//! Going back, on request and after a failure.

mod command;
mod from_result;
mod on_failure;
mod unasked;
