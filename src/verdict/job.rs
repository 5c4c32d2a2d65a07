//! The verdict on one job version, by the rule for its kind.

use super::judgement::{Judgement, Verdict};
use super::view::VersionView;
use super::{basis, batch, registration, service, superseded, system};
use crate::nomad::model::Kind;
use crate::result::Outcome;

pub fn judge(view: &VersionView) -> Judgement {
    if let Some(reason) = superseded::reason(view) {
        return Judgement::reached(Outcome::Superseded, reason);
    }
    let mut judgement = match view.job.kind() {
        Kind::Service => service::judge(view),
        Kind::System => system::judge(view),
        Kind::Batch | Kind::Sysbatch => batch::judge(view),
        Kind::Periodic | Kind::Parameterized => registration::judge(view.job),
        Kind::Other => Judgement::reached(
            Outcome::Unknown,
            format!("there is no rule for \"{}\" jobs", view.job.scheduler),
        ),
    };
    if let Verdict::Reached(ending) = &mut judgement.verdict
        && ending.outcome.is_pass()
    {
        ending.reason.extend(basis::qualification(view));
    }
    judgement
}
