//! Watching one job version: each state of it is judged, told, and searched for causes.

use std::time::{Duration, Instant};

use super::context::{Alarm, Context};
use super::follow::Follower;
use super::stall::{Reach, Rollout, Stall};
use crate::diagnose;
use crate::nomad::model::Deployment;
use crate::nomad::versions;
use crate::plan::Canary;
use crate::result::{Ending, Fact, Failure, Outcome, Recorder, VersionOrigin};
use crate::verdict::{self, Judgement, Rules, Target, Verdict, VersionView};
use crate::watch::{FindingCollector, JobSource, JudgedVersion, REEXAMINE_AFTER, Watch};

/// How long a stalled rollout is left to whoever else may be carrying it on.
const STALL_GRACE: Duration = Duration::from_secs(8);

pub struct Monitor<'a> {
    pub context: Context<'a>,
    pub target: Target,
    pub watch: Watch<JobSource>,
    rules: Rules,
    findings: FindingCollector<'a>,
    follower: Option<Follower>,
    stall: Stall,
}

impl<'a> Monitor<'a> {
    pub fn new(context: Context<'a>, judged: JudgedVersion) -> Self {
        let (limits, nomad) = (context.job.limits, &context.cluster.nomad);
        let mut monitor = Self {
            target: judged.target,
            watch: judged.watch,
            rules: limits.rules(),
            findings: FindingCollector::new(nomad, context.job.jobspec(), limits.log_lines),
            follower: limits.follows_logs.then(|| Follower::new(nomad, context.recorder.events())),
            context,
            stall: Stall::default(),
        };
        monitor.count_marks_after(monitor.target.marks_count_after);
        monitor
    }

    pub fn view(&self) -> VersionView<'_> {
        VersionView::new(&self.target, &self.rules, self.watch.snapshot(), self.watch.now())
    }

    pub fn deployment(&self) -> Option<&Deployment> {
        self.watch.snapshot().deployment_of(&self.target.job)
    }

    /// A healthy mark is evidence about the moment at which it was made, so one from before a gate
    /// says nothing of the time after it.
    pub fn distrust_marks_so_far(&mut self) {
        self.count_marks_after(self.watch.snapshot().latest_index());
    }

    pub fn count_marks_after(&mut self, index: u64) {
        self.target.marks_count_after = index;
        self.watch.source.count_marks_after(self.rules.checks.marks_count_after(index));
    }

    /// Healthy canaries that need a promotion are a verdict too.
    pub fn wait_for_verdict(&mut self) -> Result<Ending, Failure> {
        self.wait_until(|_, _, verdict| verdict)
    }

    /// Waits for a verdict on the whole rollout.
    pub fn wait_past_promotion(&mut self) -> Result<Ending, Failure> {
        self.wait_until(|_, _, verdict| match verdict.outcome() {
            Some(Outcome::AwaitingPromotion) => Verdict::Waiting("the canaries to be promoted".into()),
            _ => verdict,
        })
    }

    /// What the rules say of a fresh read, if they say anything yet.
    pub fn current_verdict(&mut self) -> Result<Option<Ending>, Failure> {
        loop {
            self.watch.refresh()?;
            let view = self.view();
            let judgement = verdict::judge(&view);
            tell_state(self.context.recorder, &view, &judgement);
            if judgement.verdict.outcome() != Some(Outcome::Superseded) || !self.follow_same_release()? {
                return Ok(judgement.verdict.ending());
            }
        }
    }

    /// Watches until there is an ending. `adjust` may hold back or overrule the verdict of the rules.
    pub fn wait_until(
        &mut self,
        mut adjust: impl FnMut(&VersionView, bool, Verdict) -> Verdict,
    ) -> Result<Ending, Failure> {
        loop {
            match self.watch_until(&mut adjust)? {
                Verdict::Waiting(what) => {
                    return Ok(Ending::timed_out(diagnose::awaited(&what, &self.view())));
                }
                Verdict::Reached(ending)
                    if ending.outcome == Outcome::Superseded && self.follow_same_release()? => {}
                Verdict::Reached(ending) => {
                    let (stall, rollout) = self.stalled_rollout();
                    if ending.outcome != Outcome::Passed || !stall.restore_canaries(rollout)? {
                        return Ok(ending);
                    }
                }
                Verdict::Stalled(why) => {
                    let (stall, rollout) = self.stalled_rollout();
                    if let Some(ending) = stall.carry_on(why, rollout)? {
                        return Ok(ending);
                    }
                }
            }
        }
    }

    /// The verdict is `Waiting` only if time ran out.
    fn watch_until(
        &mut self,
        adjust: &mut impl FnMut(&VersionView, bool, Verdict) -> Verdict,
    ) -> Result<Verdict, Failure> {
        let Self {
            context: Context { job, recorder, alarm, .. },
            target,
            watch,
            rules,
            findings,
            follower,
            stall,
        } = self;
        let leaves_stall_to_others = !job.may_write() || job.canary() == Canary::Wait;
        let mut stalled_since = None;
        let mut last_verdict = None;
        let mut examined = Instant::now();
        let reached = watch.until(job.limits.deadline, |seen| {
            let view = VersionView::new(target, rules, seen.snapshot, seen.now);
            let mut judgement = verdict::judge(&view);
            judgement.verdict = adjust(&view, seen.is_confirmed, judgement.verdict);
            if let Verdict::Stalled(why) = &judgement.verdict {
                let is_in_grace = stalled_since.get_or_insert_with(Instant::now).elapsed() < STALL_GRACE;
                if (leaves_stall_to_others && is_in_grace) || stall.awaits_marks(&view) {
                    judgement.verdict = Verdict::Waiting(format!("the next batch; {why}"));
                }
            } else {
                stalled_since = None;
            }
            if alarm.goes_back() && judgement.verdict.outcome().is_none() {
                judgement.verdict = Verdict::Reached(Alarm::abandoned());
            }
            let outcome = judgement.verdict.outcome();
            if seen.is_new || last_verdict.as_ref() != Some(&judgement.verdict) {
                tell_state(recorder, &view, &judgement);
                if let (None, Some(progress)) = (outcome, diagnose::progress(&view, &judgement)) {
                    recorder.tell(Fact::Progressed(progress));
                }
                if let Some(follower) = follower {
                    follower.observe(&view);
                }
                last_verdict = Some(judgement.verdict.clone());
            }
            if !outcome.is_some_and(Outcome::is_pass)
                && (seen.is_new || examined.elapsed() >= REEXAMINE_AFTER)
            {
                findings.examine(&diagnose::job_symptoms(&view), recorder);
                examined = Instant::now();
            }
            Some(judgement.verdict).filter(|verdict| !matches!(verdict, Verdict::Waiting(_)))
        })?;
        Ok(reached.or(last_verdict).unwrap_or_else(|| Verdict::Waiting("a verdict".into())))
    }

    /// A newer version that differs only in counts, or not at all, is still our release. Returns
    /// whether there is one, which is judged from now on.
    fn follow_same_release(&mut self) -> Result<bool, Failure> {
        let ours = &self.target.job;
        if self.watch.snapshot().job.as_ref().is_none_or(|latest| latest.version == ours.version) {
            return Ok(false);
        }
        let versions = self.context.cluster.nomad.versions(&ours.id)?;
        let Some(latest) = versions::latest_of_same_release(&versions, ours) else { return Ok(false) };
        let was_failed = self.deployment().is_some_and(Deployment::has_failed);
        if latest.job.version == ours.version || was_failed {
            return Ok(false);
        }
        self.context.recorder.tell(Fact::Judging((&latest.job).into(), VersionOrigin::SameRelease));
        self.target.evaluation_index = latest.job.job_modify_index;
        self.target.job = latest.job.clone();
        Ok(true)
    }

    fn stalled_rollout(&mut self) -> (&mut Stall, Rollout<'_>) {
        let reach = Reach::of(&self.view());
        let Self { context, target, watch, stall, .. } = self;
        (stall, Rollout { context, target, watch, reach })
    }

    /// A system rollout with no deployment is promoted by its next evaluation.
    pub fn evaluate(&mut self) -> Result<(), Failure> {
        let (stall, rollout) = self.stalled_rollout();
        stall.evaluate(rollout)
    }

    /// Tells the findings as of the ending, and lets go of the watch's connections.
    pub fn diagnose(&mut self, outcome: Outcome) {
        self.watch.pause();
        if let Some(follower) = self.follower.take() {
            follower.finish();
        }
        let view = VersionView::new(&self.target, &self.rules, self.watch.snapshot(), self.watch.now());
        let symptoms = diagnose::job_symptoms(&view);
        let mut findings =
            diagnose::in_hindsight(self.findings.close(&symptoms, outcome), &symptoms, outcome);
        findings.extend(diagnose::caveats(&view, outcome, self.context.job.may_write()));
        self.context.recorder.tell(Fact::Diagnosed(findings));
        self.context.recorder.tell(Fact::TasksExited(diagnose::task_exits(&view)));
        self.context.recorder.tell(Fact::RestsOn(verdict::basis(&view)));
    }
}

fn tell_state(recorder: &Recorder, view: &VersionView, judgement: &Judgement) {
    if let Some(deployment) = view.deployment {
        recorder.tell(Fact::DeploymentSeen(deployment.id.clone()));
    }
    let (healthy, desired) = verdict::canary_count(view);
    recorder.tell(Fact::CanariesCounted { healthy, desired });
    recorder.tell(judgement.fact());
    recorder.tell(Fact::Observed(diagnose::what_runs(view.snapshot)));
}
