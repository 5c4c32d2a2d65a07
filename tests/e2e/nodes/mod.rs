//! Draining and pruning nodes.

mod drain;
mod prune;
mod results;
