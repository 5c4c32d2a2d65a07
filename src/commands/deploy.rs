//! `deploy`: register each job, and wait for its verdict.

use super::failure::{Failure, attend};
use super::steps::gate::Gate;
use super::steps::pin::{self, Pinned};
use super::steps::prepare::{self, Prepared, RERUN_KEY};
use super::steps::release::Release;
use super::steps::rollback::{self, Before, WayBack};
use super::steps::together;
use crate::cli::Deploy;
use crate::diagnose::Code;
use crate::nomad::model::Kind;
use crate::nomad::{Nomad, Registration};
use crate::outcome::Outcome;
use crate::report::{Events, Record};
use crate::verdict::{Status, Step};

struct Entry {
    record: Record,
    prepared: Prepared,
    way_back: Option<WayBack>,
}

pub fn run(args: &Deploy, nomad: &Nomad, events: &Events) -> Result<(), Failure> {
    let release =
        Release { canary: args.canary, proof: Some(&args.proof), judging: &args.judging, may_write: true };
    release.check()?;
    if args.check_index.is_some() && args.paths.len() > 1 {
        return Err(Failure::usage("--check-index is about one job, and there are several jobspecs"));
    }
    let nomad = nomad.within(args.judging.timeout);
    let Some(ready) = prepare::all(&args.paths, &args.jobspecs, &nomad, events) else { return Ok(()) };
    let mut entries: Vec<Entry> =
        ready.into_iter().map(|(record, prepared)| Entry { record, prepared, way_back: None }).collect();
    // A lone job is validated by its own register.
    if entries.len() > 1 && !entries.iter_mut().all(|entry| entry.is_valid(args)) {
        return Ok(());
    }

    if args.parallel {
        together::for_each(&mut entries, |entry| _ = entry.deploy(args, &release));
    } else {
        let last = entries.len() - 1;
        for (position, entry) in entries.iter_mut().enumerate() {
            if !entry.deploy(args, &release).is_pass() {
                break;
            }
            if position < last {
                entry.record.tally(entry.record.subject().message());
            }
        }
    }

    if entries.iter().filter_map(|entry| entry.record.subject().outcome).any(rollback::applies_to) {
        for Entry { record, prepared, way_back } in entries.iter_mut().rev() {
            way_back
                .iter()
                .for_each(|way_back| way_back.take(&prepared.nomad, record, &args.retreat, &args.judging));
        }
    }
    Ok(())
}

impl Entry {
    fn is_valid(&mut self, args: &Deploy) -> bool {
        self.record.start();
        let validated = self.prepared.validate(&args.preserve);
        self.record.set_aside();
        validated.map_err(|failure| prepare::refuse::<()>(&mut self.record, failure)).is_ok()
    }

    fn deploy(&mut self, args: &Deploy, release: &Release) -> Outcome {
        let Self { record, prepared, way_back } = self;
        attend(record, |record| {
            record.check(Step::Register.is(Status::Pending("Nomad to register the job".into())));
            let before =
                args.retreat.rollback.then(|| Before::read(&prepared.nomad, &prepared.id)).transpose()?;
            let pinned = register(record, prepared, args)?;
            *way_back = before.map(|before| before.way_back(&pinned.target.job));
            if args.detach {
                record.check(Step::Verdict.is(Status::Skipped("--detach was given".into())));
                return Ok(record.conclude(Outcome::Detached, "registered, and not judged"));
            }
            let mut gate = Gate::new(&prepared.nomad, record, pinned, Some(&prepared.jobspec), &args.judging);
            let mut ending = release.reach_verdict(&mut gate)?;
            if ending.outcome == Outcome::Passed && gate.target.job.kind() == Kind::Periodic {
                // Only a plan tells, and only the server knows the time zones.
                let plan = prepared.nomad.for_evidence().plan(&prepared.job, args.preserve.policy_override);
                ending.reason.extend(
                    plan.ok()
                        .and_then(|plan| plan.next_periodic_launch.0)
                        .map(|next| format!(", next at {next}")),
                );
            }
            release.conclude(&mut gate, ending)
        })
    }
}

fn register(record: &mut Record, prepared: &mut Prepared, args: &Deploy) -> Result<Pinned, Failure> {
    let current = prepared.inherit(&args.preserve)?;
    prepared.scale_downs(current.as_ref()).into_iter().for_each(|warning| record.found(warning));
    if args.rerun {
        prepared.set_meta(RERUN_KEY, format!("{:016x}", fastrand::u64(..)).into());
    }
    let Prepared { nomad, id, job, jobspec } = &*prepared;
    if nomad.is_overdue() {
        return Err(Failure::new(
            Outcome::TimedOut,
            Code::TimedOut,
            "time ran out before the job was registered",
        ));
    }
    let previous_index = current.map_or(0, |job| job.job_modify_index);
    let registration = Registration {
        job,
        submission: jobspec.submission(args.submit_vars),
        check_index: args.check_index,
        eval_priority: args.eval_priority,
        policy_override: args.preserve.policy_override,
        preserve_counts: args.preserve.preserve_counts,
        previous_index,
    };
    let untouched = record.subject().now.clone();
    record.update(|subject| {
        subject.now = Some("the job may have been registered, and then its rollout goes on in Nomad".into())
    });
    let reply = nomad.register(&registration).map_err(|error| {
        if error.is_refusal() {
            record.update(|subject| subject.now = untouched);
        }
        match error.message.contains("Enforcing job modify index") {
            true => Failure::superseded(format!("the job has changed since it was planned: {error}")),
            false => prepared.refusal(error),
        }
    })?;
    prepare::nomad_warnings(reply.warnings.as_deref().unwrap_or_default())
        .for_each(|warning| record.found(warning));

    let pinned = pin::registered(nomad, id, &reply)?;
    let changed = pinned.target.job.job_modify_index != previous_index;
    let what = if changed { "registered" } else { "unchanged" };
    record.update_job(|facts| facts.changed = Some(changed));
    record.check(Step::Register.is(Status::Passed(format!("v{} is {what}", pinned.target.job.version))));
    pin::announce(record, &pinned, what);
    Ok(pinned)
}
