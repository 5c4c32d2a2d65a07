//! Watching one job version: each state is judged, shown, and searched for causes.

use std::time::{Duration, Instant};

use super::follow::Follower;
use super::pin::Pinned;
use crate::cli::Judging;
use crate::diagnose::{self, Casebook, Finding};
use crate::jobspec::Jobspec;
use crate::nomad::model::Deployment;
use crate::nomad::{self, Nomad};
use crate::outcome::Outcome;
use crate::report::{Event, Record};
use crate::text::Line;
use crate::verdict::soak::Soak;
use crate::verdict::{self, Judgement, Rules, Scene, Tally, Target, Verdict};
use crate::watch::{JobSource, Watch};

/// Some symptoms appear with time alone.
pub const REEXAMINE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Ending {
    pub outcome: Outcome,
    pub reason: String,
}

impl Ending {
    pub fn new(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self { outcome, reason: reason.into() }
    }

    pub fn of(verdict: &Verdict) -> Option<Self> {
        match verdict {
            Verdict::Reached(outcome, reason) => Some(Self::new(*outcome, reason)),
            Verdict::Waiting(_) => None,
        }
    }

    pub fn timed_out(awaited: impl std::fmt::Display) -> Self {
        Self::new(Outcome::TimedOut, format!("time ran out while waiting for {awaited}"))
    }
}

pub struct Gate<'a> {
    pub nomad: Nomad,
    pub record: &'a mut Record,
    pub target: Target,
    pub watch: Watch<JobSource>,
    rules: Rules,
    casebook: Casebook<'a>,
    follower: Option<Follower>,
    /// When this is a rollback, the record's checks are about the version that failed, and stay so.
    is_rollback: bool,
}

impl<'a> Gate<'a> {
    pub fn new(
        nomad: &Nomad,
        record: &'a mut Record,
        pinned: Pinned,
        jobspec: Option<&'a Jobspec>,
        judging: &Judging,
    ) -> Self {
        Self {
            nomad: nomad.clone(),
            follower: judging.follow.then(|| Follower::new(nomad, record.events())),
            is_rollback: record.subject().outcome.is_some(),
            record,
            target: pinned.target,
            watch: pinned.watch,
            rules: judging.rules(),
            casebook: Casebook::new(nomad, jobspec, judging.log_lines),
        }
    }

    pub fn scene(&self) -> Scene<'_> {
        Scene::new(&self.target, &self.rules, self.watch.snapshot(), self.watch.now())
    }

    pub fn deployment(&self) -> Option<&Deployment> {
        self.watch.snapshot().deployment_of(&self.target.job)
    }

    /// Waits for a verdict; healthy canaries that need a promotion are one.
    pub fn settle(&mut self) -> nomad::Result<Ending> {
        self.until(|_, judgement| Ending::of(&judgement.verdict))
    }

    /// Waits for a verdict on the whole rollout.
    pub fn settle_past_promotion(&mut self) -> nomad::Result<Ending> {
        self.until(|_, judgement| {
            if judgement.outcome() == Some(Outcome::AwaitingPromotion) {
                judgement.verdict = Verdict::Waiting("the canaries to be promoted".into());
            }
            Ending::of(&judgement.verdict)
        })
    }

    /// What the rules say at this moment, if they say anything.
    pub fn glance(&mut self) -> nomad::Result<Option<Ending>> {
        let mut seen = None;
        self.until(|_, judgement| {
            seen = Ending::of(&judgement.verdict);
            Some(Ending::new(Outcome::Unknown, ""))
        })?;
        Ok(seen)
    }

    /// Waits until the version has stayed healthy for `duration`, and gives the verdict as of then.
    pub fn soak(&mut self, duration: Duration) -> nomad::Result<Ending> {
        let (soak, started) = (Soak::begin(&self.scene()), Instant::now());
        let mut breach = None;
        self.watch.source.set_soaking(true);
        let ending = self.until(|scene, judgement| {
            let ending = Ending::of(&judgement.verdict);
            // Remembered, because a check that failed may be green again by the confirming read.
            breach = breach.take().or_else(|| soak.breach(scene));
            // What happens to our allocations once someone else has taken over is not our doing.
            if let Some(breach) = breach.as_ref().filter(|_| judgement.outcome() != Some(Outcome::Superseded))
            {
                return Some(Ending::new(Outcome::Failed, breach));
            }
            if judgement.outcome().is_some_and(Outcome::is_pass) && started.elapsed() < duration {
                judgement.verdict =
                    Verdict::Waiting(format!("the soak of {} to end", crate::words::span(duration)));
                return None;
            }
            ending
        });
        self.watch.source.set_soaking(false);
        ending
    }

    /// `decide` may change the judgement, to say what it is still waiting for.
    fn until(
        &mut self,
        mut decide: impl FnMut(&Scene, &mut Judgement) -> Option<Ending>,
    ) -> nomad::Result<Ending> {
        let Self { record, target, watch, rules, casebook, follower, is_rollback, .. } = self;
        let (mut shown, mut examined) = (None, Instant::now());
        let ending = watch.until(|sight| {
            let scene = Scene::new(target, rules, sight.snapshot, sight.now);
            let mut judgement = verdict::judge(&scene);
            let ending = decide(&scene, &mut judgement);
            if sight.is_new || shown.as_ref() != Some(&judgement.verdict) {
                show(record, &scene, &judgement, *is_rollback, ending.is_some());
                follower.iter_mut().for_each(|follower| follower.observe(&scene));
                shown = Some(judgement.verdict);
            }
            let is_pass = ending.as_ref().is_some_and(|ending| ending.outcome.is_pass());
            if !is_pass && (sight.is_new || examined.elapsed() >= REEXAMINE) {
                for finding in casebook.record(&diagnose::job_symptoms(&scene)) {
                    if *is_rollback {
                        record.events().send(Event::Found(Box::new(finding)))
                    } else {
                        record.suspect(finding)
                    }
                }
                examined = Instant::now();
            }
            ending
        })?;
        Ok(ending.unwrap_or_else(|| match shown {
            Some(Verdict::Waiting(what)) => Ending::timed_out(what),
            _ => Ending::timed_out("a verdict"),
        }))
    }

    /// The findings as of the ending.
    pub fn findings(&mut self, outcome: Outcome) -> Vec<Finding> {
        self.follower.take().into_iter().for_each(Follower::finish);
        let scene = Scene::new(&self.target, &self.rules, self.watch.snapshot(), self.watch.now());
        self.casebook.close(&diagnose::job_symptoms(&scene), outcome)
    }
}

fn show(record: &mut Record, scene: &Scene, judgement: &Judgement, is_rollback: bool, is_ending: bool) {
    let now = diagnose::what_runs(scene.snapshot);
    if is_rollback {
        record.update(|subject| subject.now = Some(now.into()));
    } else {
        record.judged(judgement, now, scene.deployment.map(|deployment| Line::from(&deployment.id)));
    }
    if is_ending || judgement.tallies.iter().all(|tally| tally.desired == 0) {
        return;
    }
    let (healthy_canaries, canaries) = verdict::canary_count(scene);
    let counts = match &judgement.tallies[..] {
        _ if canaries > 0 => format!("{healthy_canaries} of {canaries} canaries"),
        several @ [_, _, ..] if several.len() <= 6 => {
            let each =
                several.iter().map(|tally| format!("{} {} of {}", tally.group, tally.healthy, tally.desired));
            each.collect::<Vec<_>>().join(", ")
        }
        tallies => Tally::total(tallies),
    };
    let state = if scene.job.kind().is_batch() { "completed" } else { "healthy" };
    let about = if is_rollback { format!("rollback (v{}) ", scene.job.version) } else { String::new() };
    record.tally(format!("{about}{counts} {state}{}", diagnose::activity(scene)));
}
