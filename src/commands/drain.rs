//! `drain`: empty nodes one at a time, and prove that their work is healthy elsewhere.

use super::options;
use crate::cli::Drain;
use crate::deadline::Deadline;
use crate::engine::drain::{self, DrainDeadline, DrainOptions};
use crate::engine::{Cluster, Failure};
use crate::result::{Events, Record};

pub fn run(args: &Drain, cluster: &Cluster, events: &Events) -> Result<Vec<Record>, Failure> {
    if args.deadline.is_zero() {
        return Err(Failure::usage("--deadline must be above 0s").hint("use --force or --no-deadline"));
    }
    let message = args.message.clone().map(|message| ("message".to_owned(), message));
    let options = DrainOptions {
        deadline: match (args.force, args.no_deadline) {
            (true, _) => DrainDeadline::Now,
            (_, true) => DrainDeadline::Never,
            _ => DrainDeadline::After(args.deadline),
        },
        ignore_system: args.ignore_system,
        meta: args.meta.iter().cloned().chain(message).collect(),
        cancels: !args.no_abort,
        keep_ineligible: args.keep_ineligible,
        is_dry_run: args.dry_run,
        run_deadline: args.timeout.map(Deadline::after),
        placement_timeout: args.placement_timeout,
        checks: options::checks(args.checks, cluster),
        log_lines: args.log_lines,
    };
    drain::run(&args.nodes, &options, cluster, events)
}
