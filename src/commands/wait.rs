//! `wait`: judge jobs that something else submitted.

use super::failure::{Failure, attend};
use super::steps::gate::Gate;
use super::steps::release::Release;
use super::steps::{pin, together};
use crate::cli::{Canary, Wait};
use crate::nomad::Nomad;
use crate::report::Events;

pub fn run(args: &Wait, nomad: &Nomad, events: &Events) -> Result<(), Failure> {
    let release =
        Release { canary: args.canary, proof: Some(&args.proof), judging: &args.judging, may_write: false };
    release.check()?;
    if args.canary == Canary::Promote {
        return Err(Failure::usage("wait never writes, so it cannot take --canary promote")
            .hint("use `nomad-gate promote`"));
    }
    if args.job_version.is_some() && args.jobs.len() > 1 {
        return Err(Failure::usage("--job-version is about one job, and there are several"));
    }
    let nomad = nomad.within(args.judging.timeout);
    let mut jobs: Vec<_> = args.jobs.iter().map(|id| (id, pin::open_record(&nomad, id, events))).collect();
    together::for_each(&mut jobs, |(id, record)| {
        attend(record, |record| {
            let pinned = pin::existing(&nomad, id, args.job_version)?;
            pin::announce(record, &pinned, "watching");
            release.run(&mut Gate::new(&nomad, record, pinned, None, &args.judging))
        });
    });
    Ok(())
}
