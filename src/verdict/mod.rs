//! The rules, as pure functions: what was asked for, a snapshot and the time go in; checks come out.

pub mod batch;
pub mod drain;
pub mod fit;
mod health;
mod judgement;
pub mod last_good;
pub mod prune;
mod registration;
mod rollout;
mod scene;
pub mod scheduling;
mod service;
mod slots;
mod snapshot;
pub mod soak;
mod system;
#[cfg(test)]
mod tests;

pub use health::Vitals;
pub use judgement::{Check, Judgement, Status, Step, Tally, Verdict};
pub use rollout::canary_count;
pub use scene::{Rules, Scene, Target};
pub use snapshot::{CheckReading, Now, Snapshot};

use crate::nomad::model::Kind;
use crate::outcome::Outcome;

pub fn judge(scene: &Scene) -> Judgement {
    if let Some(reason) = rollout::superseded(scene) {
        return Judgement::reached(Outcome::Superseded, reason);
    }
    match scene.job.kind() {
        Kind::Service => service::judge(scene),
        Kind::System => system::judge(scene),
        Kind::Batch | Kind::Sysbatch => batch::judge(scene),
        Kind::Periodic | Kind::Parameterized => registration::judge(scene.job),
        Kind::Other => Judgement::reached(
            Outcome::Unknown,
            format!("there is no rule for \"{}\" jobs", scene.job.scheduler),
        ),
    }
}
