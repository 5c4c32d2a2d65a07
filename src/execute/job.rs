//! One job's part of a run: its write, and following the version to its goal.

use std::time::{Duration, Instant};

use super::context::{Context, Release};
use super::monitor::Monitor;
use super::{old_version, rollout, stop, write};
use crate::nomad::Nomad;
use crate::nomad::model::Kind;
use crate::plan::{Canary, Goal, Write, preflight};
use crate::record::State;
use crate::result::{Basis, Check, Code, Ending, Fact, Failure, Outcome, Status, Step};
use crate::verdict::Target;
use crate::words;

/// A verdict this young is as much about the end of the run as a new one would be, unless a job has acted since.
const STILL_CURRENT: Duration = Duration::from_millis(500);
/// A job that falls ill and heals by turns would keep the others waiting for a common healthy moment.
const MAX_RELAPSES: usize = 2;

pub struct JobRun<'a> {
    pub context: Context<'a>,
    pub outcome: Outcome,
    /// Set if it came to judging a version.
    pub monitor: Option<Monitor<'a>>,
    pub judged_at: Instant,
    relapses: usize,
    /// Its way back has been taken, or turned down.
    pub is_past_rollback: bool,
}

impl<'a> JobRun<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            outcome: Outcome::Skipped,
            monitor: None,
            judged_at: Instant::now(),
            relapses: 0,
            is_past_rollback: false,
        }
    }

    pub fn start(&mut self) -> Outcome {
        if !self.context.release.has_failed() {
            self.context.recorder.tell(Fact::Started);
            self.context.begin_change();
            let ending = self.reach_goal();
            self.end(ending);
        }
        self.outcome
    }

    /// A job that an earlier try at the release changed goes back with it, though this try never got to it.
    pub fn join_if_resumed(&mut self) {
        if self.outcome == Outcome::Skipped
            && self.monitor.is_none()
            && let Some(judged) = write::take_up(&self.context)
        {
            self.context.recorder.tell(Fact::Started);
            self.monitor = Some(Monitor::new(self.context.clone(), judged));
            self.end(Ok(Release::abandoned()));
        }
    }

    pub fn reach_goal(&mut self) -> Result<Ending, Failure> {
        let context @ Context { job, cluster, recorder, .. } = &self.context;
        if let Write::Stop { read, options } = &job.write {
            return stop::run(read.as_deref(), *options, context);
        }
        let Some(judged) = write::carry_out(context)? else {
            return Ok(Ending::new(Outcome::Passed, &job.description));
        };
        context.keeper.claim(&judged.target.job, false, context);
        if job.goal == Goal::Accepted {
            context.keeper.close(Some(State::Detached), true, context);
            recorder.check(Step::Verdict.is(Status::Skipped("--detach was given".into())));
            recorder.tell(Fact::RestsOn(Basis::Registered));
            let what = if matches!(job.write, Write::Dispatch { .. }) { "started" } else { "registered" };
            return Ok(Ending::new(Outcome::Detached, format!("{what}, and not judged")));
        }
        let monitor = self.monitor.insert(Monitor::new(context.clone(), judged));
        let mut ending = rollout::follow(monitor)?;
        if ending.outcome.calls_for_rollback() {
            old_version::tell_of_old_version(&monitor.view(), cluster, recorder);
        }
        if ending.outcome == Outcome::Passed {
            ending.reason.extend(match &job.write {
                // Only a plan tells, since only the server knows the time zones.
                Write::Submit(submission) if monitor.target.job.kind() == Kind::Periodic => {
                    submission.plan.next_periodic_launch.0.map(|launch| format!(", next at {launch}"))
                }
                Write::Revert(_) => live_images(&monitor.target, &cluster.nomad),
                _ => None,
            });
        }
        Ok(ending)
    }

    /// Judges a job that has passed again, as of now. Returns false if that took a wait.
    pub fn confirm(&mut self, last_action: Option<Instant>) -> bool {
        if self.judged_at.elapsed() < STILL_CURRENT && Some(self.judged_at) >= last_action {
            return true;
        }
        let mut has_waited = false;
        let confirmed = match &mut self.monitor {
            Some(monitor) => rollout::confirm(monitor, self.outcome, |monitor| {
                has_waited = true;
                self.relapses += 1;
                if self.relapses <= MAX_RELAPSES {
                    return monitor.wait_for_verdict();
                }
                let reason = format!("it has stopped being healthy {} times since it passed", self.relapses);
                Ok(Ending::new(Outcome::Failed, reason))
            }),
            None if self.context.job.goal == Goal::Stopped => {
                stop::require_stopped(&self.context.job.key.id, &self.context.cluster.nomad).map(|_| None)
            }
            None => Ok(None),
        };
        self.judged_at = Instant::now();
        if let Some(ending) = confirmed.transpose() {
            self.end(ending);
        }
        !has_waited
    }

    /// For canaries that were held until those of the whole release had passed.
    pub fn promote(&mut self) -> Outcome {
        if let (Outcome::AwaitingPromotion, Canary::PromoteTogether, Some(monitor)) =
            (self.outcome, self.context.job.canary(), &mut self.monitor)
        {
            let ending = rollout::promote_held(monitor);
            self.end(ending);
        }
        self.outcome
    }

    /// For errors that go on at a front door once every job has passed. Any version of the release may be the cause.
    pub fn blame(&mut self, url: &str, errors: &str) {
        let job = self.context.job;
        if job.is_of_release() && job.write.kind().is_some_and(Kind::is_long_lived) {
            let why = format!("{url}: {errors}");
            let check = Check { step: Step::Probe, group: Some(url.into()), status: Status::failed(&why) };
            self.context.recorder.check(check);
            self.end(Err(Failure::new(Outcome::Failed, Code::ProbeFailed, why)));
        }
    }

    pub fn end(&mut self, ending: Result<Ending, Failure>) {
        if let Some(monitor) = &mut self.monitor {
            monitor.watch.pause();
        }
        self.judged_at = Instant::now();
        let context @ Context { job, cluster, recorder, keeper, .. } = &self.context;
        self.outcome = recorder.end(match context.writer.loss() {
            Some(why) => Err(Failure::superseded(why)),
            None => cluster.with_author(&job.key.id, ending, recorder),
        });
        context.release.probes.at_rest(&job.key);
        context.tell_release(self.outcome);
        match &self.monitor {
            _ if self.outcome == Outcome::Failed => keeper.close(Some(State::Failed), false, context),
            Some(monitor) if self.outcome == Outcome::Passed && monitor.target.job.kind().is_batch() => {
                keeper.claim(&monitor.target.job, true, context);
            }
            _ => {}
        }
    }

    pub fn was_taken_back(&self) -> bool {
        self.is_past_rollback && self.context.recorder.job().was_taken_back()
    }

    /// The last that the run does for the job. Its entry stays open if its release `is_open`.
    pub fn finish(&mut self, is_open: bool) {
        let was_taken_back = self.was_taken_back();
        if let Some(monitor) =
            self.monitor.as_mut().filter(|_| !was_taken_back && self.outcome != Outcome::Superseded)
        {
            monitor.put_canaries_back();
        }
        let context @ Context { keeper, .. } = &self.context;
        if was_taken_back && self.outcome.calls_for_rollback() {
            keeper.close(Some(State::Failed), false, context);
        }
        let state = match self.outcome {
            _ if was_taken_back => Some(State::RolledBack),
            Outcome::Passed if !is_open => Some(State::Passed),
            Outcome::AwaitingPromotion => Some(State::Held),
            Outcome::Failed => Some(State::Failed),
            _ => None,
        };
        keeper.close(state, matches!(self.outcome, Outcome::Unknown | Outcome::TimedOut), context);
    }
}

/// Whether the earlier jobs have left what this one's templates need. If not, that is its result.
pub fn is_ready(context @ Context { job, cluster, recorder, .. }: &Context) -> bool {
    let submission =
        job.submission().filter(|one| preflight::applies(one) && one.registration.follows_others);
    let Some(registration) = submission.map(|submission| &submission.registration) else {
        return true;
    };
    recorder.tell(Fact::Started);
    if let Err(failure) = preflight::at_turn(registration, cluster, recorder) {
        context.tell_release(recorder.end(Err(failure)));
        return false;
    }
    recorder.tell(Fact::Queued);
    true
}

fn live_images(target: &Target, nomad: &Nomad) -> Option<String> {
    let current = nomad.for_evidence().current_version(&target.job.id).ok()??;
    let images = current.images();
    let is_known = current.job.version == target.job.version && !images.is_empty();
    is_known.then(|| format!(", on {}", words::some_of(images.iter().map(|one| words::short_image(one)), 5)))
}
