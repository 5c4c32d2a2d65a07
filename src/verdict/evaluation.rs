//! The `evaluation` check.

use super::view::VersionView;
use crate::nomad::model::Evaluation;
use crate::result::Status;

/// The evaluations that have seen our request. Those of a purged job still list under its ID.
pub fn evaluations<'a>(view: &VersionView<'a>) -> impl Iterator<Item = &'a Evaluation> + use<'a> {
    let index = view.target.evaluation_index;
    view.snapshot.evaluations.iter().filter(move |e| e.create_index >= index || e.snapshot_index >= index)
}

pub fn is_collected(view: &VersionView) -> bool {
    evaluations(view).next().is_none()
}

pub fn status(view: &VersionView) -> Status {
    let finished = evaluations(view).filter(|e| e.is_complete() || e.status == "failed");
    let is_retried = || evaluations(view).any(|e| e.is_pending() || e.is_blocked());
    let is_only_blocked =
        || evaluations(view).any(Evaluation::is_blocked) && !evaluations(view).any(Evaluation::is_pending);
    match finished.max_by_key(|evaluation| evaluation.modify_index) {
        Some(last) if last.is_complete() => Status::Passed("the scheduler has evaluated the job".into()),
        Some(last) if !is_retried() => {
            Status::failed(format!("the evaluation failed: {}", last.status_description))
        }

        None if is_collected(view) || is_only_blocked() => {
            Status::Skipped("Nomad has collected the evaluation".into())
        }
        _ => Status::Pending("the scheduler to evaluate the job".into()),
    }
}

/// Whether the scheduler has more to do. Before 1.11 a system job rolls out as a chain of evaluations.
pub fn is_busy(view: &VersionView) -> bool {
    let index = view.job.job_modify_index;
    view.snapshot
        .evaluations
        .iter()
        .any(|evaluation| evaluation.is_pending() && evaluation.create_index >= index)
}
