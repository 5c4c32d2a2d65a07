//! From a snapshot to causes: what is wrong, where, and the evidence for it. Nothing here does IO.

mod allocation;
mod cases;
mod caveats;
mod checks;
mod evidence;
mod exposure;
mod faults;
mod forecast;
mod hindsight;
mod holdup;
mod images;
pub mod losses;
mod placement;
mod plan_warnings;
mod situation;
mod symptom;
mod symptoms;
mod tasks;
mod unread;
mod waiting;

pub use cases::{Cases, FindingKey, blame, group_alike};
pub use caveats::caveats;
pub use evidence::task_with_logs;
pub use forecast::{forecast, risks};
pub use hindsight::in_hindsight;
pub use images::{about_image, image_not_restored, nothing_pulled};
pub use placement::shortage_symptoms;
pub use plan_warnings::{PlanWarnings, warnings_of_restart};
pub use situation::{progress, running_versions, task_exits, what_runs};
pub use symptom::Symptom;
pub use symptoms::{job_symptoms, node_symptoms, shutdown_symptoms};
pub use unread::unread_in_drain;
pub use waiting::{awaited, awaited_in_drain};
