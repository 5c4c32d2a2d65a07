//! `promote`: continue a rollout that an earlier step left at its canaries.

use super::failure::{Failure, attend};
use super::steps::gate::Gate;
use super::steps::pin;
use super::steps::release::Release;
use super::steps::rollback::{self, Before};
use crate::cli::{Canary, Promote};
use crate::nomad::Nomad;
use crate::report::Events;

pub fn run(args: &Promote, nomad: &Nomad, events: &Events) -> Result<(), Failure> {
    let release = Release {
        canary: Canary::Promote,
        proof: Some(&args.proof),
        judging: &args.judging,
        may_write: true,
    };
    release.check()?;
    let nomad = nomad.within(args.judging.timeout);
    let mut record = pin::open_record(&nomad, &args.job, events);
    let mut way_back = None;
    let outcome = attend(&mut record, |record| {
        let before = args.retreat.rollback.then(|| Before::read(&nomad, &args.job)).transpose()?;
        let pinned = pin::existing(&nomad, &args.job, args.job_version)?;
        let job = &pinned.target.job;
        if !job.kind().is_long_lived() {
            return Err(Failure::usage(format!(
                "{} is a {} job, which has no canaries to promote",
                job.id, job.scheduler
            )));
        }
        way_back = before.map(|before| before.way_back(job));
        // Judging what is already promoted lets a pipeline's retry, and a first deploy, pass through.
        let deployment = pinned.watch.snapshot().deployment_of(job);
        let has_canaries = deployment.is_some_and(|deployment| deployment.has_unpromoted_canaries());
        pin::announce(
            record,
            &pinned,
            if has_canaries { "has canaries to promote" } else { "no canary awaits promotion" },
        );
        release.run(&mut Gate::new(&nomad, record, pinned, None, &args.judging))
    });
    if let Some(way_back) = way_back.filter(|_| rollback::applies_to(outcome)) {
        way_back.take(&nomad, &mut record, &args.retreat, &args.judging);
    }
    Ok(())
}
