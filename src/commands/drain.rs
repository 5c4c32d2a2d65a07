//! `drain`: empty nodes one at a time, and prove that their work is healthy elsewhere.

use std::time::{Duration, Instant};

use super::failure::{Failure, attend};
use super::steps::gate::Ending;
use super::steps::nodes;
use crate::cli::Drain;
use crate::diagnose::{self, Casebook, Code, Finding};
use crate::nomad::model::Node;
use crate::nomad::{DrainSpec, Nomad};
use crate::outcome::Outcome;
use crate::report::{Events, Record};
use crate::verdict::drain::{self, Manifest};
use crate::verdict::{Status, Step, Tally};
use crate::watch::{NodeSource, Watch};

/// After the deadline, the last replacements still have to be placed and become healthy.
const PAST_THE_DEADLINE: Duration = Duration::from_secs(15 * 60);

pub fn run(args: &Drain, nomad: &Nomad, events: &Events) -> Result<(), Failure> {
    if args.deadline.is_zero() {
        return Err(Failure::usage("--deadline must be above 0s").hint("use --force or --no-deadline"));
    }
    let limited = nomad.within(args.timeout.unwrap_or_default());
    let chosen = nodes::resolve(&limited, &args.nodes)?;
    limited.require_sight_of_all_namespaces()?;
    let mut queue: Vec<(Node, Record)> =
        chosen.into_iter().map(|node| (node.clone(), nodes::open_record(&node, events))).collect();
    if args.dry_run {
        queue
            .iter_mut()
            .for_each(|(node, record)| _ = attend(record, |record| rehearse(record, node, args, &limited)));
        return Ok(());
    }

    // All are taken out of scheduling first, or work would move to a node that is about to be drained.
    let is_fenced = queue.iter_mut().filter(|(node, _)| node.is_eligible()).all(|(node, record)| {
        set_eligibility(&limited, node, false, record)
            .map_err(|failure| attend(record, |_| Err(failure)))
            .is_ok()
    });
    let is_done = is_fenced
        && queue
            .iter_mut()
            .all(|(node, record)| attend(record, |record| empty(record, node, args, &limited)).is_pass());
    if !is_done {
        let was_not_drained =
            |record: &Record| !record.subject().checks.iter().any(|check| check.step == Step::Drain);
        for (node, record) in
            queue.iter_mut().filter(|(node, record)| node.is_eligible() && was_not_drained(record))
        {
            let is_fenced = record.subject().nodes.iter().any(|facts| !facts.eligible);
            if is_fenced && let Err(failure) = set_eligibility(nomad, node, true, record) {
                record.note(Finding::warning(
                    Code::Unreachable,
                    format!("it could not be made eligible again: {}", failure.message()),
                ));
            }
        }
    }
    Ok(())
}

fn set_eligibility(nomad: &Nomad, node: &Node, eligible: bool, record: &mut Record) -> Result<(), Failure> {
    nomad.set_eligibility(&node.id, eligible)?;
    let scheduling_eligibility = if eligible { "eligible" } else { "ineligible" }.into();
    nodes::note_state(record, &Node { scheduling_eligibility, ..node.clone() });
    Ok(())
}

/// Starts to watch the node, and takes stock of it.
fn survey(
    listed: &Node,
    args: &Drain,
    nomad: &Nomad,
) -> Result<(Watch<NodeSource>, Node, Manifest), Failure> {
    let watch = Watch::start(nomad, NodeSource::new(&listed.id))?;
    let node = watch.snapshot().node.clone().ok_or_else(|| Failure::superseded("the node was purged"))?;
    let ignore_system =
        node.drain_strategy.as_ref().map_or(args.ignore_system, |under_way| under_way.ignore_system_jobs);
    let manifest = Manifest::take(&node, watch.snapshot(), ignore_system);
    Ok((watch, node, manifest))
}

fn rehearse(record: &mut Record, listed: &Node, args: &Drain, nomad: &Nomad) -> Result<Outcome, Failure> {
    let (watch, _, manifest) = survey(listed, args, nomad)?;
    record.update(|subject| subject.details = diagnose::forecast(&manifest, watch.snapshot()));
    diagnose::risks(&manifest, watch.snapshot(), args.force).into_iter().for_each(|risk| record.note(risk));
    record.check(Step::Drain.is(Status::Skipped("--dry-run was given".into())));
    let leaving = crate::words::count(manifest.leaving.len(), "allocation");
    Ok(record.conclude(Outcome::Passed, format!("dry run: {leaving} would leave, and nothing was changed")))
}

fn empty(record: &mut Record, listed: &Node, args: &Drain, limited: &Nomad) -> Result<Outcome, Failure> {
    let nomad = match args.timeout {
        Some(_) if limited.is_overdue() => {
            return Err(Failure::new(
                Outcome::TimedOut,
                Code::TimedOut,
                "time ran out before the drain was started",
            ));
        }
        Some(_) => limited.clone(),
        None => limited.within(default_timeout(listed, args, limited)?),
    };
    let (mut watch, node, manifest) = survey(listed, args, &nomad)?;
    diagnose::risks(&manifest, watch.snapshot(), args.force).into_iter().for_each(|risk| record.found(risk));
    let leaving = crate::words::count(manifest.leaving.len(), "allocation");
    if node.is_draining() {
        record.say(format!("joining the drain that is under way, with its own deadline ({leaving})"));
    } else {
        nomad.drain(&node, &spec(args))?;
        record.say(format!("draining {leaving}"));
    }
    record.check(Step::Drain.is(Status::Pending("the drain".into())));
    record.update(|subject| subject.resume = Some(format!("nomad-gate drain {}", node.id).into()));
    watch.refresh()?;

    let mut casebook = Casebook::new(&nomad, None, args.log_lines);
    let ending = follow(record, &mut watch, &manifest, &mut casebook, args)?;
    let is_work_at_risk =
        record.subject().has_failed(Step::Health) && !record.subject().has_failed(Step::Evacuation);
    // First, because Nomad's drainer is about to move the next allocation.
    let aborted = watch
        .snapshot()
        .node
        .as_ref()
        .filter(|_| is_work_at_risk && !args.no_abort && ending.outcome != Outcome::TimedOut);
    // A node that was out of scheduling before we came is not ours to put back.
    let eligible = !args.keep_ineligible && (listed.is_eligible() || listed.is_draining());
    let aborted =
        aborted.filter(|node| eligible || node.is_draining()).map(|node| nomad.release_node(node, eligible));
    record.revise(
        casebook.close(&diagnose::node_symptoms(&manifest, watch.snapshot(), watch.now()), ending.outcome),
    );
    if let Some(aborted) = aborted {
        let what = aborted.and_then(|()| watch.refresh()).map_or_else(
            |error| format!("the drain may go on, because cancelling it failed: {error}"),
            |()| "the drain was cancelled".to_owned(),
        );
        watch.snapshot().node.iter().for_each(|node| nodes::note_state(record, node));
        record.update(|subject| {
            subject.now = Some(format!("{what}; {}", describe(watch.snapshot(), &manifest)).into())
        });
    }
    let goes_on = watch.snapshot().node.as_ref().is_some_and(|node| node.is_draining() && node.is_ready())
        || ending.outcome == Outcome::TimedOut;
    record.update(|subject| subject.resume = subject.resume.take().filter(|_| goes_on));
    Ok(record.conclude(ending.outcome, ending.reason))
}

fn follow(
    record: &mut Record,
    watch: &mut Watch<NodeSource>,
    manifest: &Manifest,
    casebook: &mut Casebook,
    args: &Drain,
) -> Result<Ending, Failure> {
    let mut shown = Instant::now();
    let ending = watch.until(|sight| {
        let judgement = drain::judge(manifest, sight.snapshot, args.placement_timeout, sight.now);
        let ending = Ending::of(&judgement.verdict);
        if sight.is_new || ending.is_some() || shown.elapsed() >= Duration::from_secs(1) {
            sight.snapshot.node.iter().for_each(|node| nodes::note_state(record, node));
            record.judged(&judgement, describe(sight.snapshot, manifest), None);
            shown = Instant::now();
            if ending.is_none() {
                let healthy = (!judgement.tallies.is_empty())
                    .then(|| format!(", {} healthy elsewhere", Tally::total(&judgement.tallies)));
                record.tally(format!(
                    "{} still on the node{}",
                    manifest.still_here(sight.snapshot),
                    healthy.unwrap_or_default()
                ));
                let symptoms = diagnose::node_symptoms(manifest, sight.snapshot, sight.now);
                casebook.record(&symptoms).into_iter().for_each(|finding| record.suspect(finding));
            }
        }
        ending
    })?;
    Ok(ending.unwrap_or_else(|| Ending::timed_out(&record.subject().reason)))
}

fn describe(seen: &drain::NodeSnapshot, manifest: &Manifest) -> String {
    let state = seen.node.as_ref().map_or_else(|| "gone".to_owned(), nodes::state);
    format!(
        "the node is {state}, with {} of its {} left",
        manifest.still_here(seen),
        crate::words::count(manifest.leaving.len(), "allocation")
    )
}

fn spec(args: &Drain) -> DrainSpec {
    let deadline = match () {
        () if args.force => -1,
        () if args.no_deadline => 0,
        () => i64::try_from(args.deadline.as_nanos()).unwrap_or(i64::MAX),
    };
    let message = args.message.clone().map(|message| ("message".to_owned(), message));
    DrainSpec {
        deadline,
        ignore_system: args.ignore_system,
        meta: args.meta.iter().cloned().chain(message).collect(),
    }
}

/// Outlasts the deadline, which for a drain under way is that drain's. Zero is none.
fn default_timeout(listed: &Node, args: &Drain, nomad: &Nomad) -> Result<Duration, Failure> {
    let under_way = if listed.is_draining() {
        nomad.node(&listed.id)?.and_then(|node| node.drain_strategy)
    } else {
        None
    };
    let deadline = match under_way {
        Some(strategy) => strategy
            .force_deadline
            .0
            .map(|deadline| nomad.server_time().map(|now| deadline.since(now)))
            .transpose()?,
        None if args.force => Some(Duration::ZERO),
        None => (!args.no_deadline).then_some(args.deadline),
    };
    Ok(deadline.map_or(Duration::ZERO, |deadline| deadline + PAST_THE_DEADLINE))
}
