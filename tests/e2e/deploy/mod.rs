//! Deploying one job.

mod batch;
mod checks;
mod counts;
mod crashes;
mod garbage_collection;
mod groups;
mod input;
mod lifecycle;
mod lost_nodes;
mod placement;
mod rerun;
mod rivals;
mod system;
mod timeouts;

const CRASH: &str = "echo out of connections >&2; exit 3";
