//! Taking a job version from registered to its outcome: canaries, soak, verify, and stopping a
//! rollout that has failed.

use super::gate::{Ending, Gate};
use super::verify::{self, Stage};
use super::{pin, rollback};
use crate::cli::{Canary, Judging, Proof};
use crate::commands::failure::Failure;
use crate::diagnose::{self, Code, Finding};
use crate::nomad::model::Deployment;
use crate::nomad::{self, ErrorKind};
use crate::outcome::Outcome;
use crate::report::TaskExit;
use crate::verdict::{Status, Step};
use crate::words;

pub struct Release<'a> {
    pub canary: Canary,
    pub proof: Option<&'a Proof>,
    pub judging: &'a Judging,
    /// Whether the deployment is ours to fail and promote.
    pub may_write: bool,
}

impl Release<'_> {
    /// Refuses a soak that could only time out.
    pub fn check(&self) -> Result<(), Failure> {
        let timeout = self.judging.timeout;
        match self.proof.and_then(|proof| proof.soak).filter(|soak| !timeout.is_zero() && *soak >= timeout) {
            Some(soak) => Err(Failure::usage(format!(
                "--soak {} does not fit in --timeout {}",
                words::span(soak),
                words::span(timeout)
            ))),
            None => Ok(()),
        }
    }

    pub fn run(&self, gate: &mut Gate) -> Result<Outcome, Failure> {
        let ending = self.reach_verdict(gate)?;
        self.conclude(gate, ending)
    }

    pub fn reach_verdict(&self, gate: &mut Gate) -> nomad::Result<Ending> {
        self.list_checks(gate);
        let mut is_verified = false;
        let mut ending = gate.settle()?;
        if ending.outcome == Outcome::AwaitingPromotion {
            gate.record.tally(ending.reason.clone());
            ending = self.prove(gate, Stage::Canary, ending, &mut is_verified)?;
        }
        if ending.outcome == Outcome::AwaitingPromotion && self.canary != Canary::Hold {
            match self.canary {
                Canary::Promote => promote(gate)?,
                _ => gate.record.say("waiting for someone to promote the canaries"),
            }
            ending = gate.settle_past_promotion()?;
        }
        if ending.outcome == Outcome::Passed && gate.target.job.kind().is_long_lived() {
            ending = self.prove(gate, Stage::Rollout, ending, &mut is_verified)?;
        }
        Ok(ending)
    }

    /// Every run has the same checks, so that CI can compare one with the next.
    fn list_checks(&self, gate: &mut Gate) {
        let job = &gate.target.job;
        let (soaks, verifies) =
            self.proof.map_or((false, false), |proof| (proof.soak.is_some(), proof.verify.is_some()));
        for (step, is_asked) in [(Step::Soak, soaks), (Step::Verify, verifies)] {
            let why = match (is_asked, job.kind().is_long_lived()) {
                (false, _) => format!("--{} was not given", step.name()),
                (true, false) => "only service and system jobs keep running".into(),
                (true, true) => "the job did not get this far".into(),
            };
            gate.record.check(step.is(Status::Skipped(why)));
        }
        gate.record.check(Step::Rollback.is(Status::Skipped("nothing was rolled back".into())));
        if (soaks || verifies || self.canary == Canary::Wait) && job.promotes_itself() {
            let message = "auto_promote is on, so Nomad will promote the canaries before they are soaked, verified or approved";
            gate.record.found(
                Finding::warning(Code::AutoPromote, message)
                    .hint("set auto_promote = false, and use --canary promote"),
            );
        }
        if job.multiregion.is_some() {
            gate.record.found(Finding::notice(
                Code::NotEverythingJudged,
                "this is a multiregion job, and only one region is judged",
            ));
        }
    }

    /// Soaks and verifies. Someone else may promote meanwhile, and then the canary stage is over.
    fn prove(
        &self,
        gate: &mut Gate,
        stage: Stage,
        mut ending: Ending,
        is_verified: &mut bool,
    ) -> nomad::Result<Ending> {
        let Some(proof) = self.proof else { return Ok(ending) };
        let reached = ending.outcome;
        if let Some(soak) = proof.soak.filter(|soak| !soak.is_zero()) {
            let span = words::span(soak);
            gate.record.say(format!("soaking the {} for {span}", stage.noun()));
            gate.record.check(Step::Soak.is(Status::Pending(format!("the soak of {span} to end"))));
            ending = gate.soak(soak)?;
            gate.record.check(Step::Soak.is(match ending.outcome {
                outcome if outcome.is_pass() => {
                    Status::Passed(format!("the {} stayed healthy for {span}", stage.noun()))
                }
                outcome => Status::Failed(outcome, ending.reason.clone()),
            }));
        }
        if let Some(command) = proof.verify.as_deref().filter(|_| ending.outcome == reached && !*is_verified)
        {
            *is_verified = true;
            ending = match verify::run(gate, command, proof.verify_timeout, stage)? {
                None => gate.settle()?,
                // A smoke test that ran against someone else's version says nothing about ours.
                Some(failed) => {
                    gate.glance()?.filter(|seen| seen.outcome == Outcome::Superseded).unwrap_or(failed)
                }
            };
        }
        Ok(ending)
    }

    pub fn conclude(&self, gate: &mut Gate, ending: Ending) -> Result<Outcome, Failure> {
        let findings = gate.findings(ending.outcome);
        gate.record.revise(findings);
        let scene = gate.scene();
        let (caveats, exits) =
            (diagnose::caveats(&scene, ending.outcome, self.may_write), diagnose::task_exits(&scene));
        let exits = exits.into_iter().map(|(group, task, code)| TaskExit {
            group: group.into(),
            task: task.into(),
            code,
        });
        gate.record.update_job(|facts| facts.task_exits = exits.collect());
        caveats.into_iter().for_each(|caveat| gate.record.note(caveat));
        let stops_rollout = ending.outcome == Outcome::Failed && self.may_write;
        if let Some(id) = gate.deployment().filter(|d| stops_rollout && d.is_active()).map(|d| d.id.clone()) {
            stop_rollout(gate, &id);
        }
        let resume = match ending.outcome {
            Outcome::AwaitingPromotion => Some(pin::command("promote", &gate.target.job)),
            Outcome::TimedOut | Outcome::Unplaced
                if !gate.deployment().is_some_and(Deployment::has_failed) =>
            {
                Some(pin::command("wait", &gate.target.job))
            }
            _ => None,
        };
        gate.record.update(|subject| subject.resume = resume);
        gate.record.conclude(ending.outcome, &ending.reason);
        if let Some(version) = gate.deployment().and_then(Deployment::reverted_to) {
            let promotes = self.may_write && self.canary == Canary::Promote;
            rollback::follow_auto_revert(
                &gate.nomad,
                gate.record,
                &gate.target.job,
                version,
                self.judging,
                promotes,
            );
        }
        Ok(ending.outcome)
    }
}

/// If the deployment has moved on, the next look will say how.
pub fn promote(gate: &mut Gate) -> nomad::Result<()> {
    let Some(id) = gate.deployment().map(|deployment| deployment.id.clone()) else { return Ok(()) };
    match gate.nomad.promote(&id) {
        Ok(()) => gate.record.say("promoted the canaries"),
        Err(error) if matches!(error.kind, ErrorKind::Rejected | ErrorKind::NotFound) => {
            gate.watch.refresh()?;
            if gate.deployment().is_some_and(|now| now.is_active() && now.has_unpromoted_canaries()) {
                return Err(error);
            }
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Red has to mean stopped, and only a failed deployment starts `auto_revert`. The verdict stands
/// whether or not this works.
fn stop_rollout(gate: &mut Gate, deployment: &str) {
    let failed = gate.nomad.fail_deployment(deployment);
    let seen = gate.watch.refresh();
    let now = match failed.as_ref().err().filter(|_| gate.deployment().is_some_and(Deployment::is_active)) {
        Some(error) => format!("the rollout may go on, because the deployment could not be failed: {error}"),
        None if seen.is_err() => "the rollout has been stopped".to_owned(),
        None => diagnose::what_runs(gate.watch.snapshot()),
    };
    gate.record.update(|subject| subject.now = Some(now.into()));
}
