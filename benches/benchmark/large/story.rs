//! What can happen to a large job, and the verdict that each story must get.

use std::time::Duration;

use test_support::{Job, Scene};

/// Long enough for several blocking queries to run out.
pub const QUIET_RUN: Duration = Duration::from_secs(140);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Story {
    /// A new release replaces every allocation, so Nomad lists twice the count.
    Healthy,
    /// Every allocation crashes, restarts, fails, and is replaced by one that does the same.
    Crashing,
    /// Everything runs, and `min_healthy_time` is an hour.
    Waiting,
    FailingCheck,
}

impl Story {
    pub const BUSY: [Self; 2] = [Self::Healthy, Self::Crashing];
    pub const QUIET: [Self; 2] = [Self::Waiting, Self::FailingCheck];

    pub fn name(self) -> &'static str {
        match self {
            Self::Healthy => "Healthy update",
            Self::Crashing => "All failing",
            Self::Waiting => "Waiting for `min_healthy_time`",
            Self::FailingCheck => "Failing check",
        }
    }

    /// Puts in place what runs before the story starts, and returns the job that starts it.
    pub fn prepare(self, scene: &Scene, count: usize) -> Job {
        let job = scene.service().count(count).update("max_parallel", count);
        let job = job.update("healthy_deadline", "2h").update("progress_deadline", "3h");
        let sick = scene.path("sick");
        match self {
            Self::Healthy => {
                let job = job.checked(&sick);
                scene.establish(&job.clone().release("old"), count);
                job.release("new")
            }
            Self::Crashing => {
                job.checked(&sick).crashing().restarts(1).reschedules(5).update("min_healthy_time", "1m")
            }
            Self::Waiting => job.checked(&sick).update("min_healthy_time", "1h"),
            Self::FailingCheck => job.failing_its_check(),
        }
    }

    pub fn exit_code(self) -> i32 {
        match self {
            Self::Healthy => 0,
            Self::Crashing => 1,
            Self::Waiting | Self::FailingCheck => 3,
        }
    }

    /// The code of the finding, and words from its evidence.
    pub fn cause(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Crashing => Some(("task-exited", "password authentication failed")),
            Self::FailingCheck => Some(("check-failing", "the database is away")),
            Self::Healthy | Self::Waiting => None,
        }
    }
}
