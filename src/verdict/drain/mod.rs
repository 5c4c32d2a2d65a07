//! Whether a drain has worked.

mod inventory;
mod rules;

pub use inventory::{Inventory, JobKey, NodeSnapshot, group_name, health_rules, is_involved, key};
pub use rules::{judge, shortage};
