//! From a snapshot to causes: what is wrong, where, and the evidence for it.

mod casebook;
mod caveats;
mod code;
mod evidence;
mod finding;
mod forecast;
mod placement;
mod situation;
mod symptoms;
mod tasks;

pub use casebook::Casebook;
pub use caveats::caveats;
pub use code::Code;
pub use finding::{Excerpt, Finding, Severity};
pub use forecast::{forecast, risks};
pub use placement::shortage_symptoms;
pub use situation::{activity, task_exits, what_runs};
pub use symptoms::{Symptom, job_symptoms, node_symptoms};
