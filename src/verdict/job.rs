//! The verdict on one job version, by the rule for its kind.

use super::judgement::Judgement;
use super::view::VersionView;
use super::{batch, registration, rollout, service, system};
use crate::model::Outcome;
use crate::nomad::model::Kind;

pub fn judge(view: &VersionView) -> Judgement {
    if let Some(reason) = rollout::superseded(view) {
        return Judgement::reached(Outcome::Superseded, reason);
    }
    match view.job.kind() {
        Kind::Service => service::judge(view),
        Kind::System => system::judge(view),
        Kind::Batch | Kind::Sysbatch => batch::judge(view),
        Kind::Periodic | Kind::Parameterized => registration::judge(view.job),
        Kind::Other => Judgement::reached(
            Outcome::Unknown,
            format!("there is no rule for \"{}\" jobs", view.job.scheduler),
        ),
    }
}
