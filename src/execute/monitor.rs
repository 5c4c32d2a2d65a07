//! Watching one job version: each state of it is judged, told, and searched for causes.

use std::time::{Duration, Instant};

use super::context::{Context, Release};
use super::follow::Follower;
use super::patience::Patience;
use super::stall::{Reach, Rollout, Stall};
use crate::deadline::Deadline;
use crate::diagnose;
use crate::nomad::model::Deployment;
use crate::nomad::versions;
use crate::plan::Canary;
use crate::result::{Code, Ending, Fact, Failure, Finding, Outcome, Recorder, VersionOrigin};
use crate::verdict::{self, Checks, Judgement, Reading, Rules, Target, Verdict, VersionView};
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
    /// `auto_promote` is off, and has yet to be turned back on.
    holds_auto_promote: bool,
    /// How long the gate that is being waited for may take by itself.
    pub gate_time: Duration,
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
            holds_auto_promote: context.job.holds_auto_promote,
            gate_time: Duration::ZERO,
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
                    let awaited = diagnose::awaited(&what, &self.view());
                    return Ok(match self.patience() {
                        Some(limit) if !self.context.job.limits.deadline.has_passed() => {
                            Ending::without_progress(limit, awaited)
                        }
                        _ => Ending::timed_out(awaited),
                    });
                }
                Verdict::Reached(ending)
                    if ending.outcome == Outcome::Superseded && self.follow_same_release()? => {}
                Verdict::Reached(ending) => {
                    if ending.outcome != Outcome::Passed || !self.restore_jobspec()? {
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

    fn patience(&self) -> Option<Duration> {
        let limit = self.context.job.limits.patience(self.target.job.longest_deadline());
        limit.map(|limit| limit.saturating_add(self.gate_time))
    }

    /// The verdict is `Waiting` only if time ran out.
    fn watch_until(
        &mut self,
        adjust: &mut impl FnMut(&VersionView, bool, Verdict) -> Verdict,
    ) -> Result<Verdict, Failure> {
        let mut patience = Patience::new(self.patience(), Instant::now());
        let Self {
            context: Context { job, recorder, release, writer, .. },
            target,
            watch,
            rules,
            findings,
            follower,
            stall,
            ..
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
            if release.goes_back() && judgement.verdict.outcome().is_none() {
                judgement.verdict = Verdict::Reached(Release::abandoned());
            }
            if let Some(why) = writer.loss() {
                judgement.verdict = Verdict::reached(Outcome::Superseded, why);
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
            let placed = view.job.groups.iter().map(|group| view.slots(group).len()).sum::<usize>();
            let reached = placed + judgement.groups.iter().map(|count| count.healthy).sum::<usize>();
            let has_run_out = patience.has_run_out(reached, Instant::now());
            Some(judgement.verdict).filter(|verdict| has_run_out || !matches!(verdict, Verdict::Waiting(_)))
        })?;
        Ok(reached.or(last_verdict).unwrap_or_else(|| Verdict::Waiting("a verdict".into())))
    }

    /// A newer version that differs only in counts, or not at all, is still our release. Returns
    /// whether there is one, which is judged from now on.
    fn follow_same_release(&mut self) -> Result<bool, Failure> {
        let ours = &self.target.job;
        if self.context.writer.loss().is_some()
            || self.watch.snapshot().job.as_ref().is_none_or(|latest| latest.version == ours.version)
        {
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

    /// Once all has rolled out, gives the job the canary settings that its jobspec has, which replaces nothing.
    /// Returns whether that has made a version.
    fn restore_jobspec(&mut self) -> Result<bool, Failure> {
        let holds_auto_promote = std::mem::take(&mut self.holds_auto_promote);
        let (stall, rollout) = self.stalled_rollout();
        stall.restore(holds_auto_promote, rollout)
    }

    /// For a rollout that ends while we have its canaries at 0. `auto_promote` stays off, or Nomad would ship
    /// what has not passed.
    pub fn put_canaries_back(&mut self) {
        self.context.cluster = self.context.cluster.retrying_until(Deadline::NONE);
        let (stall, rollout) = self.stalled_rollout();
        if let Err(failure) = stall.restore(false, rollout) {
            let message =
                format!("the job is left with canary = 0 until its next deploy: {}", failure.message());
            self.context.recorder.note(Finding::warning(Code::RolloutStalled, message));
        }
    }

    /// Whether some allocation passes with its checks unread.
    pub fn rests_on_marks(&self) -> bool {
        let view = self.view();
        view.job.groups.iter().any(|group| {
            let rules = view.health_rules(group);
            view.healthy(group).into_iter().any(|one| matches!(rules.checks(one), Reading::Unreadable(_)))
        })
    }

    pub fn set_checks(&mut self, mode: Checks) {
        self.rules.checks.mode = mode;
        self.count_marks_after(self.target.marks_count_after);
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
