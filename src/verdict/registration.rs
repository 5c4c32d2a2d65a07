//! Periodic and parameterized jobs run nothing when registered, so being registered is all there is.

use super::judgement::{Judgement, Verdict};
use crate::nomad::model::{Job, Kind};
use crate::result::{Outcome, Status, Step};

pub fn judge(job: &Job) -> Judgement {
    let (kind, when) = match job.kind() {
        Kind::Parameterized => ("parameterized", "it runs when it is dispatched"),
        _ if job.periodic.as_ref().is_some_and(|periodic| periodic.enabled) => {
            ("periodic", "it runs on its schedule")
        }
        _ => ("periodic", "its schedule is disabled"),
    };
    let skip = || Status::Skipped(format!("registering a {kind} job runs nothing"));
    let mut checks = Vec::from([Step::Evaluation, Step::Placement, Step::Canary].map(|step| step.is(skip())));
    checks.extend(job.groups.iter().map(|group| Step::Completion.of(&group.name, skip())));
    Judgement::of(
        checks,
        Vec::new(),
        Verdict::reached(Outcome::Passed, format!("registered; nothing ran, {when}")),
    )
}
