//! `plan`: what a deploy would change, and whether it would fit.

use super::options;
use crate::cli::Plan;
use crate::engine::{Cluster, load, plan};
use crate::model::{Events, Record};

pub fn run(args: &Plan, cluster: &Cluster, events: &Events) -> Vec<Record> {
    let sources = options::sources(&args.paths, &args.jobspecs);
    match load::jobs(&sources, options::register(&args.preserve), cluster, events) {
        Ok(jobs) => plan::run(&jobs, args.diff != Some(false), cluster),
        Err(records) => records,
    }
}
