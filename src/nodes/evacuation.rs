//! One node's drain, from taking stock of its work to its ending.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::stranded;
use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::execute::Writer;
use crate::nomad::model::Node;
use crate::nomad::{DrainSpec, Nomad};
use crate::probe::Probe;
use crate::result::{
    Check, Ending, Fact, Failure, Finding, NextStep, NodeFacts, Outcome, Progress, Recorder, Status, Step,
    WriteKind,
};
use crate::verdict::drain::{self, DrainPeriod, Inventory, NodeSnapshot};
use crate::verdict::{CheckPolicy, Rules, Verdict};
use crate::watch::{FindingCollector, NodeSource, REEXAMINE_AFTER, Watch};
use crate::{diagnose, http, words};

/// After the drain's deadline, the last replacements still have to be placed and become healthy.
const TIME_FOR_LAST_REPLACEMENTS: Duration = Duration::from_secs(15 * 60);
/// How long before Nomad would kill batch work its drain is cancelled.
const TIME_TO_CANCEL: Duration = Duration::from_secs(5);

pub struct DrainOptions {
    pub deadline: DrainDeadline,
    /// No deadline was given, so nobody has asked for batch work to be killed.
    pub spares_batch_work: bool,
    pub ignore_system: bool,
    pub meta: BTreeMap<String, String>,
    /// Whether a drain that puts work at risk is cancelled.
    pub cancels: bool,
    pub keep_ineligible: bool,
    pub is_dry_run: bool,
    /// For all the nodes together. With `None`, each node has its own, which follows its drain's deadline.
    pub run_deadline: Option<Deadline>,
    pub placement_timeout: Duration,
    pub checks: CheckPolicy,
    pub log_lines: usize,
    pub probes: Vec<Probe>,
}

/// When Nomad kills what is still on the node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DrainDeadline {
    Now,
    After(Duration),
    Never,
}

pub struct Evacuation<'a> {
    options: &'a DrainOptions,
    writer: &'a Writer<'a>,
    recorder: &'a Recorder,
    nomad: Nomad,
    deadline: Deadline,
    /// The last moment at which the drain can be cancelled before Nomad kills what is left.
    last_chance: Deadline,
    /// The node just before its drain.
    node: Node,
    /// A node that was out of scheduling before we came is not ours to put back.
    was_in_service: bool,
    watch: Watch<NodeSource>,
    inventory: Inventory,
}

impl<'a> Evacuation<'a> {
    pub fn prepare(
        listed: &Node,
        options: &'a DrainOptions,
        cluster: &Cluster,
        writer: &'a Writer,
        recorder: &'a Recorder,
    ) -> Result<Self, Failure> {
        let until_forced = until_forced(listed, options.deadline, &cluster.nomad)?;
        let after = |time: Option<Duration>| {
            time.map_or(Deadline::NONE, |time| Deadline::after(time.max(Duration::from_nanos(1))))
        };
        let last_chance = after(until_forced.map(|time| time.saturating_sub(TIME_TO_CANCEL)));
        let deadline =
            options.run_deadline.unwrap_or(after(until_forced.map(|time| time + TIME_FOR_LAST_REPLACEMENTS)));
        if deadline.has_passed() {
            return Err(Failure::too_late("the drain was started"));
        }
        let nomad = cluster.nomad.retrying_until(deadline);
        let mut watch = Watch::start(&nomad, NodeSource::new(&listed.id, &cluster.consul))?;
        let node = watch.snapshot().node.clone().ok_or_else(|| Failure::superseded("the node was purged"))?;
        let ignore_system =
            node.drain_strategy.as_ref().map_or(options.ignore_system, |joined| joined.ignore_system_jobs);
        let mut inventory = Inventory::take(&node, watch.snapshot(), ignore_system);
        // Running a failed drain again must not pass just because Nomad has collected what left the node.
        if inventory.services.is_empty() && include_jobs_of_last_drain(&node, &nomad, &mut watch)? {
            inventory.services = drain::groups_left_down(&node, watch.snapshot());
        }
        inventory.may_kill = options.deadline == DrainDeadline::Now;
        if !inventory.may_kill && !node.is_draining() && !node.is_down() {
            stranded::refuse(&inventory, watch.snapshot(), &nomad)?;
        }
        let was_in_service = listed.is_eligible() || listed.is_draining();
        Ok(Self {
            options,
            writer,
            recorder,
            nomad,
            deadline,
            last_chance,
            node,
            was_in_service,
            watch,
            inventory,
        })
    }

    pub fn dry_run(self) -> Ending {
        self.recorder.tell(Fact::Forecast(diagnose::forecast(&self.inventory, self.watch.snapshot())));
        for risk in self.risks() {
            self.recorder.note(risk);
        }
        self.recorder.check(Step::Drain.is(Status::Skipped("--dry-run was given".into())));
        let leaving = words::count(self.inventory.leaving.len(), "allocation");
        Ending::new(Outcome::Passed, format!("dry run: {leaving} would leave, and nothing was changed"))
    }

    fn risks(&self) -> Vec<Finding> {
        diagnose::risks(
            &self.inventory,
            self.watch.snapshot(),
            self.options.deadline == DrainDeadline::Now,
            !self.options.probes.is_empty(),
        )
    }

    pub fn start(&self) -> http::Result<()> {
        for risk in self.risks() {
            self.recorder.found(risk);
        }
        self.recorder.check(Step::Drain.is(Status::Pending("the drain".into())));
        let allocations = self.inventory.leaving.len();
        if self.node.is_draining() {
            self.recorder.tell(Fact::DrainJoined { allocations });
        } else {
            self.writer.send(WriteKind::Drain, self.recorder, |permit| {
                self.nomad.drain(permit, &self.node, &spec(self.options))
            })?;
            self.recorder.tell(Fact::DrainStarted { allocations });
        }
        self.recorder.tell(Fact::Resumable(Some(NextStep::Drain { node_id: self.node.id.clone() })));
        Ok(())
    }

    pub fn wait_until_done(mut self) -> Result<Ending, Failure> {
        self.watch.refresh()?;
        let mut findings = FindingCollector::new(&self.nomad, None, self.options.log_lines);
        let (ending, checks) = self.wait_for_verdict(&mut findings)?;
        // Before any evidence is fetched, because Nomad's drainer is about to move the next allocation.
        let cancellation = self.cancel_if_work_is_at_risk(&checks, ending.outcome);
        let symptoms = diagnose::node_symptoms(&self.inventory, self.watch.snapshot(), self.watch.now());
        let mut findings =
            diagnose::in_hindsight(findings.close(&symptoms, ending.outcome), &symptoms, ending.outcome);
        if ending.outcome.is_pass() {
            findings.extend(diagnose::unread_in_drain(
                &self.inventory,
                self.watch.snapshot(),
                self.watch.now(),
            ));
        }
        self.recorder.tell(Fact::Diagnosed(findings));
        if let Some(cancellation) = cancellation {
            let what = match cancellation.and_then(|()| self.watch.refresh()) {
                Ok(()) => "the drain was cancelled".to_owned(),
                Err(error) => format!("the drain may go on, because cancelling it failed: {error}"),
            };
            tell_node(self.recorder, self.watch.snapshot(), &self.inventory, &format!("{what}; "));
        }
        let node = self.watch.snapshot().node.as_ref();
        let goes_on = node.is_some_and(|node| node.is_draining() && node.is_ready());
        if !goes_on && ending.outcome != Outcome::TimedOut {
            self.recorder.tell(Fact::Resumable(None));
        }
        Ok(ending)
    }

    /// The ending, and the checks as they stood then.
    fn wait_for_verdict(&mut self, findings: &mut FindingCollector) -> http::Result<(Ending, Vec<Check>)> {
        let Self { options, recorder, deadline, last_chance, watch, inventory, .. } = self;
        let rules = Rules {
            placement_timeout: options.placement_timeout,
            max_failures: None,
            checks: options.checks,
        };
        let mut told = Instant::now();
        let mut awaited = "the drain".to_owned();
        let verdict = watch.until(*deadline, |seen| {
            let judgement = drain::judge(inventory, seen.snapshot, &rules, seen.now);
            let spared = spared_work(options, inventory, seen.snapshot).filter(|_| last_chance.has_passed());
            let ending = judgement.verdict.ending().or(spared.map(|name| {
                Ending::timed_out(format!("{name} to finish; --deadline or --force lets the drain kill it"))
            }));
            if !seen.is_new && ending.is_none() && told.elapsed() < REEXAMINE_AFTER {
                return None;
            }
            told = Instant::now();
            recorder.tell(judgement.fact());
            tell_node(recorder, seen.snapshot, inventory, "");
            if let Verdict::Waiting(what) = judgement.verdict {
                awaited = what;
                let still_here = inventory.still_here(seen.snapshot);
                recorder
                    .tell(Fact::Progressed(Progress::Draining { still_here, elsewhere: judgement.groups }));
                findings.examine(&diagnose::node_symptoms(inventory, seen.snapshot, seen.now), recorder);
            }
            Some((ending?, judgement.checks))
        })?;
        let timed_out = || {
            Ending::timed_out(diagnose::awaited_in_drain(&awaited, inventory, watch.snapshot(), watch.now()))
        };
        Ok(verdict.unwrap_or_else(|| (timed_out(), Vec::new())))
    }

    /// `None` if there is nothing to cancel. A node that has died has nothing left to save.
    fn cancel_if_work_is_at_risk(&self, checks: &[Check], outcome: Outcome) -> Option<http::Result<()>> {
        let has_failed = |step| checks.iter().any(|check| check.step == step && check.status.has_failed());
        let would_kill = outcome == Outcome::TimedOut
            && spared_work(self.options, &self.inventory, self.watch.snapshot()).is_some();
        if !self.options.cancels || !(has_failed(Step::Health) || would_kill) || has_failed(Step::Evacuation)
        {
            return None;
        }
        let eligible = self.was_in_service && !self.options.keep_ineligible;
        let node = self.watch.snapshot().node.as_ref()?;
        let cancel = |permit: &_| self.nomad.release_node(permit, node, eligible);
        (eligible || node.is_draining())
            .then(|| self.writer.send(WriteKind::Eligibility, self.recorder, cancel))
    }
}

/// Batch work that still runs, and that the drain must not kill.
fn spared_work(options: &DrainOptions, inventory: &Inventory, seen: &NodeSnapshot) -> Option<String> {
    let (running, _) =
        inventory.batch_work(seen).find(|(one, _)| one.is_live() && options.spares_batch_work)?;
    Some(drain::group_name(&drain::key(running), &running.group))
}

/// Returns whether there is any job that the node's last drain may have left down.
fn include_jobs_of_last_drain(
    node: &Node,
    nomad: &Nomad,
    watch: &mut Watch<NodeSource>,
) -> http::Result<bool> {
    let Some(period) = DrainPeriod::of(node) else { return Ok(false) };
    let blocked =
        nomad.blocked_evaluations()?.into_iter().filter(|evaluation| period.left_blocked(evaluation));
    let mut jobs: Vec<_> = blocked.map(|evaluation| (evaluation.namespace, evaluation.job_id)).collect();
    jobs.extend(
        nomad
            .wanted_allocations()?
            .iter()
            .filter(|allocation| period.left_unproven(allocation))
            .map(drain::key),
    );
    if jobs.is_empty() {
        return Ok(false);
    }
    for job in jobs {
        watch.source.include(job);
    }
    watch.refresh()?;
    Ok(true)
}

fn tell_node(recorder: &Recorder, seen: &NodeSnapshot, inventory: &Inventory, preface: &str) {
    let mut state = "gone".to_owned();
    if let Some(node) = seen.node.as_ref().map(NodeFacts::from) {
        state = node.state();
        recorder.tell(Fact::NodeSeen(node));
    }
    let left = inventory.still_here(seen);
    let all = words::count(inventory.leaving.len(), "allocation");
    recorder.tell(Fact::Observed(format!("{preface}the node is {state}, with {left} of its {all} left")));
}

fn spec(options: &DrainOptions) -> DrainSpec {
    let deadline = match options.deadline {
        DrainDeadline::Now => -1,
        DrainDeadline::Never => 0,
        DrainDeadline::After(duration) => i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX),
    };
    DrainSpec { deadline, ignore_system: options.ignore_system, meta: options.meta.clone() }
}

/// How long until Nomad kills what is left, if it ever does. A drain under way has a deadline of its own.
fn until_forced(listed: &Node, asked: DrainDeadline, nomad: &Nomad) -> http::Result<Option<Duration>> {
    let joined = if listed.is_draining() { nomad.node(&listed.id)? } else { None };
    Ok(match (joined.and_then(|node| node.drain_strategy).map(|drain| drain.force_deadline.0), asked) {
        (Some(Some(forced_at)), _) => Some(forced_at.since(nomad.server_time()?)),
        (Some(None), _) | (None, DrainDeadline::Never) => None,
        (None, DrainDeadline::Now) => Some(Duration::ZERO),
        (None, DrainDeadline::After(duration)) => Some(duration),
    })
}
