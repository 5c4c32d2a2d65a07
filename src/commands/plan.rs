//! `plan`: what a deploy would change, and whether it would fit.

use super::{operands, options};
use crate::cli::Plan;
use crate::engine::{Cluster, Failure, load, plan};
use crate::result::{Events, Record, RegisterOptions};

pub fn run(args: &Plan, cluster: &Cluster, events: &Events) -> Result<Vec<Record>, Failure> {
    let sources = options::sources(&operands::expand(&args.first, &args.paths)?.paths, &args.jobspecs);
    let options =
        plan::Options { shows_diff: args.diff != Some(false), fails_on_changes: args.fail_on_changes };
    let register = RegisterOptions {
        preflight: args.preflight,
        pin_images: args.pin_images,
        ..options::register(&args.preserve)
    };
    Ok(match load::jobs(&sources, register, cluster, events) {
        Ok(jobs) => plan::run(&jobs, options, cluster),
        Err(records) => records,
    })
}
