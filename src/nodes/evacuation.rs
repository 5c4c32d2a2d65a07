//! One node's drain, from taking stock of its work to its ending.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::execute::Writer;
use crate::nomad::model::Node;
use crate::nomad::{DrainSpec, Nomad};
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

pub struct DrainOptions {
    pub deadline: DrainDeadline,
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
    writer: &'a Writer,
    recorder: &'a Recorder,
    nomad: Nomad,
    deadline: Deadline,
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
        let deadline = match options.run_deadline {
            Some(deadline) => deadline,
            None => default_deadline(listed, options.deadline, &cluster.nomad)?,
        };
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
        let was_in_service = listed.is_eligible() || listed.is_draining();
        Ok(Self { options, writer, recorder, nomad, deadline, node, was_in_service, watch, inventory })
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
        diagnose::risks(&self.inventory, self.watch.snapshot(), self.options.deadline == DrainDeadline::Now)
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
        let cancellation = self.cancel_if_work_is_at_risk(&checks);
        let symptoms = diagnose::node_symptoms(&self.inventory, self.watch.snapshot(), self.watch.now());
        let mut findings =
            diagnose::in_hindsight(findings.close(&symptoms, ending.outcome), &symptoms, ending.outcome);
        if ending.outcome.is_pass() {
            findings.extend(diagnose::unjudged_in_drain(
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
        let Self { options, recorder, deadline, watch, inventory, .. } = self;
        let rules = Rules {
            placement_timeout: options.placement_timeout,
            max_failures: None,
            checks: options.checks,
        };
        let mut told = Instant::now();
        let mut awaited = "the drain".to_owned();
        let verdict = watch.until(*deadline, |seen| {
            let judgement = drain::judge(inventory, seen.snapshot, &rules, seen.now);
            let ending = judgement.verdict.ending();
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
    fn cancel_if_work_is_at_risk(&self, checks: &[Check]) -> Option<http::Result<()>> {
        let has_failed = |step| checks.iter().any(|check| check.step == step && check.status.has_failed());
        if !self.options.cancels || !has_failed(Step::Health) || has_failed(Step::Evacuation) {
            return None;
        }
        let eligible = self.was_in_service && !self.options.keep_ineligible;
        let node = self.watch.snapshot().node.as_ref()?;
        let cancel = |permit: &_| self.nomad.release_node(permit, node, eligible);
        (eligible || node.is_draining())
            .then(|| self.writer.send(WriteKind::Eligibility, self.recorder, cancel))
    }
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

/// Outlasts the drain's deadline, which for a drain under way is that drain's own.
fn default_deadline(listed: &Node, asked: DrainDeadline, nomad: &Nomad) -> http::Result<Deadline> {
    let joined = if listed.is_draining() { nomad.node(&listed.id)? } else { None };
    let until_forced = match (joined.and_then(|node| node.drain_strategy), asked) {
        (Some(drain), _) => match drain.force_deadline.0 {
            Some(forced_at) => forced_at.since(nomad.server_time()?),
            None => return Ok(Deadline::NONE),
        },
        (None, DrainDeadline::Now) => Duration::ZERO,
        (None, DrainDeadline::After(duration)) => duration,
        (None, DrainDeadline::Never) => return Ok(Deadline::NONE),
    };
    Ok(Deadline::after(until_forced + TIME_FOR_LAST_REPLACEMENTS))
}
