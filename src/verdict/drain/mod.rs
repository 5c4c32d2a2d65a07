//! Whether a drain has worked.

mod inventory;
mod last_drain;
mod rules;

pub use inventory::{Inventory, JobKey, NodeSnapshot, group_name, health_rules, is_involved, key};
pub use last_drain::{DrainPeriod, groups_left_down};
pub use rules::{awaits_mark, is_mark_late, judge, shortage};
