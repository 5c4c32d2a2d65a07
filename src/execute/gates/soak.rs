//! `--soak`: the version has to be seen to stay healthy for a time.

use std::time::{Duration, Instant};

use super::Gate;
use crate::execute::monitor::Monitor;
use crate::result::{Fact, Outcome, Stage, Status};
use crate::verdict::VersionView;
use crate::verdict::soak::{self, Soak};
use crate::words;

/// A client is back within this after its servers have restarted.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

pub struct SoakGate {
    soak: Soak,
    stage: Stage,
    duration: Duration,
}

/// Until `end`, the watch reads every check itself, and takes no healthy mark for one.
pub fn start(monitor: &mut Monitor, stage: Stage, duration: Duration) -> SoakGate {
    monitor.context.recorder.tell(Fact::SoakStarted(stage, duration));
    let soak = Soak::begin(&monitor.view());
    monitor.count_marks_after(u64::MAX);
    monitor.watch.source.set_soaking(true);
    SoakGate { soak, stage, duration }
}

pub fn end(monitor: &mut Monitor) {
    monitor.watch.source.set_soaking(false);
    monitor.distrust_marks_so_far();
}

impl Gate for SoakGate {
    fn poll(&mut self, view: &VersionView, is_confirmed: bool) -> Status {
        self.soak.observe(view, is_confirmed);
        let span = words::span(self.duration);
        match self.soak.breach() {
            Some(breach) => Status::failed(breach),
            None if self.soak.watched(Instant::now()) < self.duration => {
                Status::Pending(format!("the soak of {span} to end"))
            }
            None => match soak::unheard_node(view) {
                Some((node, silence)) if silence < LONGEST_SILENCE.min(view.rules.checks.retry_for) => {
                    Status::Pending(format!("{node} to be heard from"))
                }
                Some((node, _)) => Status::Failed(
                    Outcome::Unknown,
                    format!("{node} cannot be heard from, so nothing shows that the job still runs there"),
                ),
                None => Status::Passed(format!("the {} stayed healthy for {span}", self.stage.noun())),
            },
        }
    }
}
