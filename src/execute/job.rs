//! One job's part of a run: its write, and following the version to its goal.

use std::time::{Duration, Instant};

use super::context::Context;
use super::monitor::Monitor;
use super::{old_version, rollout, stop, write};
use crate::nomad::Nomad;
use crate::nomad::model::Kind;
use crate::plan::{Goal, Write, preflight};
use crate::result::{Basis, Ending, Fact, Failure, Outcome, Status, Step};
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
}

impl<'a> JobRun<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self { context, outcome: Outcome::Skipped, monitor: None, judged_at: Instant::now(), relapses: 0 }
    }

    pub fn start(&mut self) -> Outcome {
        if !self.context.alarm.has_failed() {
            self.context.recorder.tell(Fact::Started);
            let ending = self.reach_goal();
            self.end(ending);
        }
        self.outcome
    }

    pub fn reach_goal(&mut self) -> Result<Ending, Failure> {
        let context @ Context { job, cluster, recorder, .. } = &self.context;
        if let Write::Stop { read, options } = &job.write {
            return stop::run(read.as_deref(), *options, context);
        }
        let Some(judged) = write::carry_out(context)? else {
            return Ok(Ending::new(Outcome::Passed, &job.description));
        };
        if job.goal == Goal::Accepted {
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
        if let (Outcome::AwaitingPromotion, Some(monitor)) = (self.outcome, &mut self.monitor) {
            let ending = rollout::promote_held(monitor);
            self.end(ending);
        }
        self.outcome
    }

    pub fn end(&mut self, ending: Result<Ending, Failure>) {
        if let Some(monitor) = &mut self.monitor {
            monitor.watch.pause();
        }
        self.judged_at = Instant::now();
        self.outcome = self.context.recorder.end(ending);
        self.context.tell_release(self.outcome);
    }
}

/// Whether the earlier jobs have left what this one's templates need. If not, that is its result.
pub fn is_ready(context @ Context { job, cluster, recorder, .. }: &Context) -> bool {
    let registration = job.submission().map(|submission| &submission.registration);
    let Some(registration) = registration.filter(|one| one.options.preflight && one.follows_others) else {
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
    is_known.then(|| format!(", on {}", words::some_of(images, 5)))
}
