//! Deciding a whole run by reads alone. Nothing here is given the permit that a write needs.

mod checks;
mod context;
mod deploy;
mod dispatch;
mod existing;
mod gates;
mod go_back;
mod held;
mod images;
mod job;
mod load;
pub mod members;
mod metric;
mod operands;
pub mod order;
mod planner;
pub mod preflight;
pub mod render;
mod request;
mod resume;
mod saved;
pub mod show;
mod subjects;
mod submission;
mod undo;

pub use deploy::replan;
pub use job::{Claim, GateSpec, Keeping, Plan, PlannedJob, Revert, WayBack, Write};
pub use metric::{Metric, MetricQuery};
pub use operands::may_be_jobspec;
pub use planner::{Refusal, make};
pub use request::{
    Action, Canary, Deploy, Dispatch, Goal, JobOptions, Limits, OnFailure, Project, RegisterOptions, Request,
    RunOptions, Sources, Stop, Switch, Verify,
};
pub use submission::{Needed, Submission, nomad_warnings};
