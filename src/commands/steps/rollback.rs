//! Going back to an earlier version, or following Nomad as it does. It is a check of its own, and
//! never changes the outcome.

use super::gate::{Ending, Gate};
use super::pin::{self, Pinned};
use super::release;
use crate::cli::{Judging, Retreat};
use crate::commands::failure::Failure;
use crate::diagnose::{Code, Finding, Severity};
use crate::nomad::model::{Deployment, Job};
use crate::nomad::{ErrorKind, Nomad};
use crate::outcome::Outcome;
use crate::report::{Record, Rollback};
use crate::verdict::{Snapshot, Status, Step, last_good};
use crate::watch::{JobSource, Watch};

pub fn applies_to(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Failed | Outcome::Unplaced | Outcome::TimedOut)
}

/// A job as it was before this run touched it.
pub struct Before {
    snapshot: Snapshot,
    versions: Vec<Job>,
}

/// The version that this run brought, and the one to go back to or the reason for none.
pub struct WayBack {
    from: Job,
    to: Result<u64, String>,
}

impl Before {
    pub fn read(nomad: &Nomad, id: &str) -> Result<Self, Failure> {
        Ok(Self {
            snapshot: Watch::start(nomad, JobSource::new(id))?.into_snapshot(),
            versions: nomad.versions(id)?,
        })
    }

    pub fn way_back(&self, ours: &Job) -> WayBack {
        let was_current =
            self.snapshot.job.as_ref().is_some_and(|job| job.job_modify_index == ours.job_modify_index);
        // A run that joins an unfinished rollout answers for it.
        let was_unfinished =
            self.snapshot.deployment_of(ours).is_some_and(|deployment| !deployment.has_succeeded());
        let to = match () {
            () if !ours.kind().is_long_lived() => {
                Err("reverting a batch job would run old work again".into())
            }
            () if was_current && !was_unfinished => Err("this run did not change the job".into()),
            () => last_good::choose(ours, &self.snapshot, &self.versions),
        };
        WayBack { from: ours.clone(), to }
    }
}

impl WayBack {
    pub fn take(&self, nomad: &Nomad, record: &mut Record, retreat: &Retreat, judging: &Judging) {
        if record.subject().job.as_ref().is_some_and(|job| job.rollback.is_some()) {
            return;
        }
        let nomad = nomad.within(retreat.rollback_timeout);
        let to = match &self.to {
            Ok(to) => *to,
            Err(why) => return decline(record, why),
        };
        begin(record, to, false);
        let pinned = match self.revert(&nomad, to) {
            Ok(Reverted::ByUs(pinned)) => Ok(pinned),
            Ok(Reverted::ByNomad(to)) => {
                return follow_auto_revert(&nomad, record, &self.from, to, judging, true);
            }
            Ok(Reverted::Never(why)) => return decline(record, &why),
            Err(failure) => Err(failure),
        };
        see_through(&nomad, record, pinned.map(|pinned| *pinned), judging, Rollback::to(to, false), true);
    }

    fn revert(&self, nomad: &Nomad, to: u64) -> Result<Reverted, Failure> {
        if let Some(overtaken) = self.overtaken(nomad)? {
            return Ok(overtaken);
        }
        match nomad.revert(&self.from, to) {
            Ok(reply) if !reply.overtaken => {
                Ok(Reverted::ByUs(Box::new(pin::registered(nomad, &self.from.id, &reply)?)))
            }
            Ok(_) => Ok(self
                .overtaken(nomad)?
                .unwrap_or(Reverted::Never("someone else has changed the job".into()))),
            Err(error) if error.kind == ErrorKind::Rejected => {
                self.overtaken(nomad)?.ok_or_else(|| error.into())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// What has become of the job, if ours is no longer its latest version.
    fn overtaken(&self, nomad: &Nomad) -> Result<Option<Reverted>, Failure> {
        let now = Watch::start(nomad, JobSource::new(&self.from.id))?.into_snapshot();
        if let Some(to) = now.deployment_of(&self.from).and_then(Deployment::reverted_to) {
            return Ok(Some(Reverted::ByNomad(to)));
        }
        Ok(match now.job {
            None => Some(Reverted::Never("the job was purged".into())),
            Some(job) if job.job_modify_index == self.from.job_modify_index => None,
            Some(job) => Some(Reverted::Never(format!("someone else has registered v{} since", job.version))),
        })
    }
}

enum Reverted {
    ByUs(Box<Pinned>),
    ByNomad(u64),
    Never(String),
}

/// Nomad fails the deployment and makes the next version in one step.
pub fn follow_auto_revert(
    nomad: &Nomad,
    record: &mut Record,
    failed: &Job,
    to: u64,
    judging: &Judging,
    promotes: bool,
) {
    begin(record, to, true);
    let pinned = pin::existing(nomad, &failed.id, Some(failed.version + 1));
    see_through(nomad, record, pinned, judging, Rollback::to(to, true), promotes);
}

fn begin(record: &mut Record, to: u64, by_nomad: bool) {
    record.say(format!("{} back to v{to}", if by_nomad { "auto_revert is going" } else { "rolling" }));
    record.check(Step::Rollback.is(Status::Pending(format!("the rollback to v{to}"))));
}

fn decline(record: &mut Record, why: &str) {
    record.check(Step::Rollback.is(Status::Skipped(why.into())));
    record.note(Finding::notice(Code::NotRolledBack, format!("not rolled back: {why}")));
}

fn see_through(
    nomad: &Nomad,
    record: &mut Record,
    pinned: Result<Pinned, Failure>,
    judging: &Judging,
    mut rollback: Rollback,
    promotes: bool,
) {
    record.update(|subject| {
        subject.resume = pinned.as_ref().ok().map(|pinned| pin::command("wait", &pinned.target.job))
    });
    let restored = pinned.as_ref().ok().map(|pinned| pinned.target.job.clone());
    rollback.as_version = restored.as_ref().map(|job| job.version);
    let watched = pinned.and_then(|pinned| {
        let mut gate = Gate::new(nomad, record, pinned, None, judging);
        let mut ending = gate.settle()?;
        if ending.outcome == Outcome::AwaitingPromotion && promotes {
            release::promote(&mut gate)?;
            ending = gate.settle_past_promotion()?;
        }
        Ok((gate.findings(ending.outcome), ending))
    });
    let (findings, ending) = watched.unwrap_or_else(|failure| {
        let ending = Ending::new(failure.outcome, failure.message().to_string());
        (failure.findings, ending)
    });
    rollback.outcome = ending.outcome;

    let as_version = rollback.as_version.map(|version| format!(" (as v{version})")).unwrap_or_default();
    let what = format!("v{}{as_version}", rollback.to_version);
    let next = match ending.outcome {
        Outcome::AwaitingPromotion => Some("promote"),
        Outcome::TimedOut | Outcome::Unknown => Some("wait"),
        _ => None,
    };
    record.update(|subject| {
        subject.resume = next.zip(restored.as_ref()).map(|(verb, job)| pin::command(verb, job))
    });
    record.update_job(|facts| facts.rollback = Some(rollback));
    if ending.outcome.is_pass() {
        let held = if ending.outcome == Outcome::Passed { "" } else { ", awaiting promotion" };
        let now = format!("reverted to {what}, {}{held}", ending.reason);
        record.update(|subject| subject.now = Some(now.as_str().into()));
        return record.check(Step::Rollback.is(Status::Passed(now)));
    }
    let cause = findings.into_iter().find(|finding| finding.severity == Severity::Error);
    let message = format!(
        "the rollback to {what} did not work: {}",
        cause.as_ref().map_or(ending.reason, Finding::headline)
    );
    let plain = Finding::error(Code::RollbackFailed, &message);
    record.note(cause.map_or(plain.clone(), |cause| Finding {
        code: plain.code,
        message: plain.message,
        spread: None,
        ..cause
    }));
    record.check(Step::Rollback.is(Status::Failed(ending.outcome, message)));
}
