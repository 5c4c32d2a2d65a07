//! `plan`: what a deploy would change, and whether it would fit.

use super::failure::{Failure, attend};
use super::steps::prepare::{self, Prepared};
use crate::cli::Plan;
use crate::diagnose::{self, Casebook, Symptom};
use crate::nomad::Nomad;
use crate::nomad::model::Kind;
use crate::outcome::Outcome;
use crate::report::{self, Events, Record};
use crate::verdict::{Status, Step, fit};

pub fn run(args: &Plan, nomad: &Nomad, events: &Events) -> Result<(), Failure> {
    for (mut record, mut prepared) in
        prepare::all(&args.paths, &args.jobspecs, nomad, events).into_iter().flatten()
    {
        attend(&mut record, |record| plan(record, &mut prepared, args));
    }
    Ok(())
}

fn plan(record: &mut Record, prepared: &mut Prepared, args: &Plan) -> Result<Outcome, Failure> {
    record.check(Step::Plan.is(Status::Pending("Nomad to plan the job".into())));
    let (plan, current) = prepared.validate(&args.preserve)?;
    let warnings = prepare::nomad_warnings(&plan.warnings).chain(prepared.scale_downs(current.as_ref()));
    warnings.for_each(|warning| record.found(warning));

    let job = prepared.typed();

    let runs_now = !matches!(job.kind(), Kind::Periodic | Kind::Parameterized);
    let changed = !plan.diff.is_empty();
    record.update(|subject| {
        subject.title = format!("plan of {}", prepared.id).into();
        subject.details = report::describe_diff(&prepared.id, &plan);
    });
    record.update_job(|facts| {
        (facts.changed, facts.check_index) = (Some(changed), Some(plan.job_modify_index));
        facts.version = current.as_ref().map(|current| current.version);
    });
    let what = match (changed, &current) {
        (false, _) => "no changes",
        (true, None) => "a new job",
        (true, Some(_)) => "has changes",
    };
    // Nomad miscounts what a system job's plan would do.
    let counts_are_reliable = runs_now && !job.kind().runs_on_every_node();
    let actions = report::describe_actions(&plan).into_iter().filter(|_| counts_are_reliable);
    let summary = actions.fold(what.to_owned(), |summary, action| format!("{summary}; {action}"));
    record.check(Step::Plan.is(Status::Passed(summary.clone())));

    let misfits = fit::misfits(&plan, &job).into_iter().filter(|_| runs_now);
    let symptoms: Vec<Symptom> = misfits
        .flat_map(|group| diagnose::shortage_symptoms(group, plan.shortages.get(group), &job))
        .collect();
    if symptoms.is_empty() {
        record.check(Step::Placement.is(match runs_now {
            true => Status::Passed("it fits".into()),
            false => Status::Skipped("registering it runs nothing".into()),
        }));
        let next = format!("nomad-gate deploy --check-index {} ...", plan.job_modify_index);
        record.update(|subject| subject.resume = Some(next.into()));
        return Ok(record.conclude(Outcome::Passed, summary));
    }
    record.revise(
        Casebook::new(&prepared.nomad, Some(&prepared.jobspec), 0).close(&symptoms, Outcome::Unplaced),
    );
    record.check(Step::Placement.is(Status::Failed(Outcome::Unplaced, "it would not fit".into())));
    Ok(record.conclude(Outcome::Unplaced, "it would not fit"))
}
