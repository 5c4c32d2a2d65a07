//! Watching one job version: each state of it is judged, told, and searched for causes.

use std::time::{Duration, Instant};

use super::cluster::Cluster;
use super::findings::{FindingCollector, REEXAMINE_AFTER};
use super::follow::Follower;
use super::pin::Pinned;
use super::recorder::Recorder;
use crate::diagnose;
use crate::http::Result;
use crate::model::{Ending, Fact, Operation, Outcome};
use crate::nomad::model::Deployment;
use crate::verdict::soak::Soak;
use crate::verdict::{self, Judgement, Rules, Target, Verdict, VersionView};
use crate::watch::{JobSource, Watch};
use crate::words;

pub struct Monitor<'a> {
    pub operation: &'a Operation,
    pub cluster: &'a Cluster,
    pub recorder: &'a Recorder,
    pub target: Target,
    pub watch: Watch<JobSource>,
    rules: Rules,
    findings: FindingCollector<'a>,
    follower: Option<Follower>,
}

impl<'a> Monitor<'a> {
    pub fn new(
        operation: &'a Operation,
        cluster: &'a Cluster,
        pinned: Pinned,
        recorder: &'a Recorder,
    ) -> Self {
        let limits = operation.limits;
        Self {
            operation,
            cluster,
            recorder,
            target: pinned.target,
            watch: pinned.watch,
            rules: Rules { placement_timeout: limits.placement_timeout, max_failures: limits.max_failures },
            findings: FindingCollector::new(&cluster.nomad, operation.jobspec(), limits.log_lines),
            follower: limits.follows_logs.then(|| Follower::new(&cluster.nomad, recorder.events())),
        }
    }

    pub fn view(&self) -> VersionView<'_> {
        VersionView::new(&self.target, &self.rules, self.watch.snapshot(), self.watch.now())
    }

    pub fn deployment(&self) -> Option<&Deployment> {
        self.watch.snapshot().deployment_of(&self.target.job)
    }

    /// Healthy canaries that need a promotion are a verdict too.
    pub fn wait_for_verdict(&mut self) -> Result<Ending> {
        self.wait_until(|_, verdict| verdict)
    }

    /// Waits for a verdict on the whole rollout.
    pub fn wait_past_promotion(&mut self) -> Result<Ending> {
        self.wait_until(|_, verdict| match verdict.outcome() {
            Some(Outcome::AwaitingPromotion) => Verdict::Waiting("the canaries to be promoted".into()),
            _ => verdict,
        })
    }

    /// What the rules say of a fresh read, if they say anything yet.
    pub fn current_verdict(&mut self) -> Result<Option<Ending>> {
        self.watch.refresh()?;
        let view = self.view();
        let judgement = verdict::judge(&view);
        tell_state(self.recorder, &view, &judgement);
        Ok(judgement.verdict.ending())
    }

    /// Waits until the version has stayed healthy for `duration`, and gives the verdict as of then.
    pub fn soak(&mut self, duration: Duration) -> Result<Ending> {
        let soak = Soak::begin(&self.view());
        let started = Instant::now();
        let mut breach = None;
        self.watch.source.set_soaking(true);
        let ending = self.wait_until(|view, verdict| {
            // Remembered, because a check that failed may be green again by the confirming read.
            breach = breach.take().or_else(|| soak.breach(view));
            match (verdict.outcome(), &breach) {
                // What happens to our allocations once someone else has taken over is not our doing.
                (Some(Outcome::Superseded), _) => verdict,
                (_, Some(breach)) => Verdict::reached(Outcome::Failed, breach),
                (Some(outcome), None) if outcome.is_pass() && started.elapsed() < duration => {
                    Verdict::Waiting(format!("the soak of {} to end", words::span(duration)))
                }
                _ => verdict,
            }
        });
        self.watch.source.set_soaking(false);
        ending
    }

    /// Watches until there is a verdict. `adjust` may hold back or overrule that of the rules.
    fn wait_until(&mut self, mut adjust: impl FnMut(&VersionView, Verdict) -> Verdict) -> Result<Ending> {
        let Self { operation, recorder, target, watch, rules, findings, follower, .. } = self;
        let mut last_verdict = None;
        let mut examined = Instant::now();
        let ending = watch.until(operation.limits.deadline, |seen| {
            let view = VersionView::new(target, rules, seen.snapshot, seen.now);
            let mut judgement = verdict::judge(&view);
            judgement.verdict = adjust(&view, judgement.verdict);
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
            judgement.verdict.ending()
        })?;
        Ok(ending.unwrap_or_else(|| match last_verdict {
            Some(Verdict::Waiting(what)) => Ending::timed_out(what),
            _ => Ending::timed_out("a verdict"),
        }))
    }

    /// Tells the findings as of the ending.
    pub fn diagnose(&mut self, outcome: Outcome) {
        if let Some(follower) = self.follower.take() {
            follower.finish();
        }
        let view = VersionView::new(&self.target, &self.rules, self.watch.snapshot(), self.watch.now());
        self.recorder.tell(Fact::Diagnosed(self.findings.close(&diagnose::job_symptoms(&view), outcome)));
        self.recorder.tell(Fact::TasksExited(diagnose::task_exits(&view)));
        for caveat in diagnose::caveats(&view, outcome, self.operation.may_write()) {
            self.recorder.note(caveat);
        }
    }
}

fn tell_state(recorder: &Recorder, view: &VersionView, judgement: &Judgement) {
    if let Some(deployment) = view.deployment {
        recorder.tell(Fact::DeploymentSeen(deployment.id.clone()));
    }
    recorder.tell(judgement.fact());
    recorder.tell(Fact::Observed(diagnose::what_runs(view.snapshot)));
}
