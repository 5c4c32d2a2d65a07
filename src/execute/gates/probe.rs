//! A probe as a gate: errors that go on while nothing starts or stops are the new version's.

use std::time::Instant;

use super::Gate;
use crate::execute::monitor::Monitor;
use crate::probe::{Probe, Probes};
use crate::result::{Code, Fact, Finding, JobKey, Outcome, Recorder, Stage, Status};
use crate::verdict::VersionView;
use crate::verdict::traffic::{Answer, Flow};
use crate::words;

pub struct ProbeGate {
    probe: Probe,
    probes: Probes,
    job: JobKey,
    stage: Stage,
    since: Instant,
    recorder: Recorder,
    failure: Option<Status>,
}

pub fn start(monitor: &Monitor, stage: Stage, probe: &Probe) -> ProbeGate {
    let context = &monitor.context;
    context.recorder.tell(Fact::ProbeSettling(stage, probe.settle));
    ProbeGate {
        probe: probe.clone(),
        probes: context.release.probes.clone(),
        job: context.job.key.clone(),
        stage,
        since: Instant::now(),
        recorder: context.recorder.clone(),
        failure: None,
    }
}

impl Gate for ProbeGate {
    fn poll(&mut self, _: &VersionView, _: bool) -> Status {
        if let Some(failure) = &self.failure {
            return failure.clone();
        }
        let (url, is_canary) = (self.probe.name(), self.stage == Stage::Canary);
        let unreachable = || (Outcome::Unknown, Code::NotServed, format!("the runner cannot reach {url}"));
        let (outcome, code, why) = match self.probes.flow(&self.probe, &self.job, self.since) {
            Flow::Settling => return Status::Pending(format!("the requests to {url} to settle")),
            Flow::Served => return Status::Passed(format!("it was served with the {}", self.stage.noun())),
            Flow::Failing { answer: Answer::Unreachable, .. } => unreachable(),
            Flow::Down(Answer::Unreachable) if is_canary => unreachable(),
            // A later job may be the one that serves it. The end of the run will tell.
            Flow::Down(_) => return Status::Skipped("it is not served yet, as before the run".into()),
            Flow::Failing { answer, lost, sent } => (
                Outcome::Failed,
                Code::ProbeFailed,
                format!("{url}: {}", words::errors_go_on(answer, lost, sent)),
            ),
        };
        self.recorder.note(Finding::error(code, &why));
        self.failure.insert(Status::Failed(outcome, why)).clone()
    }
}
