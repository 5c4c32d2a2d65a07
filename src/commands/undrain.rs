//! `undrain`: put nodes back, and see that they are.

use crate::cli::Undrain;
use crate::deadline::Deadline;
use crate::engine::{Cluster, Failure, undrain};
use crate::result::{Events, Record};

pub fn run(args: &Undrain, cluster: &Cluster, events: &Events) -> Result<Vec<Record>, Failure> {
    undrain::run(&args.nodes, !args.keep_ineligible, Deadline::after(args.timeout), cluster, events)
}
