//! One node's drain, from taking stock to its outcome.

use std::time::{Duration, Instant};

use super::gate::{Ending, REEXAMINE};
use super::nodes;
use crate::cli::Drain;
use crate::commands::failure::Failure;
use crate::diagnose::{self, Casebook, Code};
use crate::nomad::model::Node;
use crate::nomad::{self, DrainSpec, Nomad};
use crate::outcome::Outcome;
use crate::report::Record;
use crate::verdict::drain::{self, Manifest, NodeSnapshot};
use crate::verdict::{Status, Step, Tally};
use crate::watch::{NodeSource, Watch};
use crate::words;

/// After the deadline, the last replacements still have to be placed and become healthy.
const PAST_THE_DEADLINE: Duration = Duration::from_secs(15 * 60);

pub struct Evacuation<'a> {
    args: &'a Drain,
    nomad: Nomad,
    /// The node at the survey.
    node: Node,
    /// A node that was out of scheduling before we came is not ours to put back.
    was_in_service: bool,
    watch: Watch<NodeSource>,
    manifest: Manifest,
}

impl<'a> Evacuation<'a> {
    pub fn survey(listed: &Node, args: &'a Drain, nomad: &Nomad) -> Result<Self, Failure> {
        if nomad.is_overdue() {
            return Err(Failure::new(
                Outcome::TimedOut,
                Code::TimedOut,
                "time ran out before the drain was started",
            ));
        }
        let nomad = match args.timeout {
            Some(_) => nomad.clone(),
            None => nomad.within(default_timeout(listed, args, nomad)?),
        };
        let watch = Watch::start(&nomad, NodeSource::new(&listed.id))?;
        let node = watch.snapshot().node.clone().ok_or_else(|| Failure::superseded("the node was purged"))?;
        let ignore_system =
            node.drain_strategy.as_ref().map_or(args.ignore_system, |joined| joined.ignore_system_jobs);
        let manifest = Manifest::take(&node, watch.snapshot(), ignore_system);
        Ok(Self {
            args,
            nomad,
            node,
            was_in_service: listed.is_eligible() || listed.is_draining(),
            watch,
            manifest,
        })
    }

    pub fn rehearse(self, record: &mut Record) -> Outcome {
        let seen = self.watch.snapshot();
        record.update(|subject| subject.details = diagnose::forecast(&self.manifest, seen));
        diagnose::risks(&self.manifest, seen, self.args.force).into_iter().for_each(|risk| record.note(risk));
        record.check(Step::Drain.is(Status::Skipped("--dry-run was given".into())));
        record.conclude(
            Outcome::Passed,
            format!("dry run: {} would leave, and nothing was changed", load(&self.manifest)),
        )
    }

    pub fn begin(&self, record: &mut Record) -> nomad::Result<()> {
        let risks = diagnose::risks(&self.manifest, self.watch.snapshot(), self.args.force);
        risks.into_iter().for_each(|risk| record.found(risk));
        record.check(Step::Drain.is(Status::Pending("the drain".into())));
        if self.node.is_draining() {
            record.say(format!(
                "joining the drain that is under way, with its own deadline ({})",
                load(&self.manifest)
            ));
        } else {
            self.nomad.drain(&self.node, &spec(self.args))?;
            record.say(format!("draining {}", load(&self.manifest)));
        }
        record.update(|subject| subject.resume = Some(format!("nomad-gate drain {}", self.node.id).into()));
        Ok(())
    }

    pub fn see_through(mut self, record: &mut Record) -> Result<Outcome, Failure> {
        self.watch.refresh()?;
        let mut casebook = Casebook::new(&self.nomad, None, self.args.log_lines);
        let ending = self.follow(record, &mut casebook)?;
        // Before any evidence is fetched, because Nomad's drainer is about to move the next allocation.
        let cancellation = self.cancel_if_work_is_at_risk(record);
        let symptoms = diagnose::node_symptoms(&self.manifest, self.watch.snapshot(), self.watch.now());
        record.revise(casebook.close(&symptoms, ending.outcome));
        if let Some(cancellation) = cancellation {
            let what = match cancellation.and_then(|()| self.watch.refresh()) {
                Ok(()) => "the drain was cancelled".to_owned(),
                Err(error) => format!("the drain may go on, because cancelling it failed: {error}"),
            };
            let seen = self.watch.snapshot();
            seen.node.iter().for_each(|node| nodes::note_state(record, node));
            record.update(|subject| {
                subject.now = Some(format!("{what}; {}", describe(seen, &self.manifest)).into())
            });
        }
        let goes_on =
            self.watch.snapshot().node.as_ref().is_some_and(|node| node.is_draining() && node.is_ready());
        if !goes_on && ending.outcome != Outcome::TimedOut {
            record.update(|subject| subject.resume = None);
        }
        Ok(record.conclude(ending.outcome, ending.reason))
    }

    fn follow(&mut self, record: &mut Record, casebook: &mut Casebook) -> nomad::Result<Ending> {
        let Self { args, watch, manifest, .. } = self;
        let mut shown = Instant::now();
        let ending = watch.until(|sight| {
            let seen = sight.snapshot;
            let judgement = drain::judge(manifest, seen, args.placement_timeout, sight.now);
            let ending = Ending::of(&judgement.verdict);
            if !sight.is_new && ending.is_none() && shown.elapsed() < REEXAMINE {
                return None;
            }
            shown = Instant::now();
            seen.node.iter().for_each(|node| nodes::note_state(record, node));
            record.judged(&judgement, describe(seen, manifest), None);
            if ending.is_none() {
                record.tally(progress(manifest.still_here(seen), &judgement.tallies));
                let findings = casebook.record(&diagnose::node_symptoms(manifest, seen, sight.now));
                findings.into_iter().for_each(|finding| record.suspect(finding));
            }
            ending
        })?;
        Ok(ending.unwrap_or_else(|| Ending::timed_out(&record.subject().reason)))
    }

    /// `None` if there is nothing to cancel. A node that has died has nothing left to save.
    fn cancel_if_work_is_at_risk(&self, record: &Record) -> Option<nomad::Result<()>> {
        let subject = record.subject();
        let is_at_risk = subject.has_failed(Step::Health) && !subject.has_failed(Step::Evacuation);
        let eligible = self.was_in_service && !self.args.keep_ineligible;
        let node = self.watch.snapshot().node.as_ref().filter(|node| eligible || node.is_draining())?;
        (is_at_risk && !self.args.no_abort).then(|| self.nomad.release_node(node, eligible))
    }
}

fn load(manifest: &Manifest) -> String {
    words::count(manifest.leaving.len(), "allocation")
}

fn progress(still_here: usize, tallies: &[Tally]) -> String {
    match tallies {
        [] => format!("{still_here} still on the node"),
        _ => format!("{still_here} still on the node, {} healthy elsewhere", Tally::total(tallies)),
    }
}

fn describe(seen: &NodeSnapshot, manifest: &Manifest) -> String {
    let state = seen.node.as_ref().map_or_else(|| "gone".to_owned(), nodes::state);
    format!("the node is {state}, with {} of its {} left", manifest.still_here(seen), load(manifest))
}

fn spec(args: &Drain) -> DrainSpec {
    let deadline = match (args.force, args.no_deadline) {
        (true, _) => -1,
        (_, true) => 0,
        _ => i64::try_from(args.deadline.as_nanos()).unwrap_or(i64::MAX),
    };
    let message = args.message.clone().map(|message| ("message".to_owned(), message));
    DrainSpec {
        deadline,
        ignore_system: args.ignore_system,
        meta: args.meta.iter().cloned().chain(message).collect(),
    }
}

/// Outlasts the deadline, which for a drain under way is that drain's. Zero is none.
fn default_timeout(listed: &Node, args: &Drain, nomad: &Nomad) -> nomad::Result<Duration> {
    let joined = if listed.is_draining() { nomad.node(&listed.id)? } else { None };
    let deadline = match joined.and_then(|node| node.drain_strategy).map(|drain| drain.force_deadline.0) {
        Some(Some(deadline)) => Some(deadline.since(nomad.server_time()?)),
        Some(None) => None,
        None if args.force => Some(Duration::ZERO),
        None => (!args.no_deadline).then_some(args.deadline),
    };
    Ok(deadline.map_or(Duration::ZERO, |deadline| deadline + PAST_THE_DEADLINE))
}
