//! The verdict on one job version, by the rule for its kind.

use super::judgement::{Judgement, Verdict};
use super::view::VersionView;
use super::{basis, batch, maintenance, registration, scheduling, service, superseded, system};
use crate::nomad::model::Kind;
use crate::result::Outcome;
use crate::words;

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
        let idle = words::some_of(scheduling::kept_off_every_node(view), 3);
        if ending.outcome == Outcome::Passed && !idle.is_empty() {
            ending.reason += &format!("; no eligible node meets the constraints of {idle}");
        }
        let resting = words::some_of(maintenance::instances(view).map(|one| view.slot_name(one)), 3);
        if !resting.is_empty() {
            ending.reason += &format!("; in maintenance, and not serving: {resting}");
        }
    }
    judgement
}
