//! Once healthy, it must stay so.

use std::collections::HashMap;

use super::VersionView;
use crate::nomad::model::{Allocation, ClientStatus};

pub struct Soak {
    /// The restarts that each allocation had when the soak began.
    restarts: HashMap<String, u64>,
    index: u64,
}

impl Soak {
    pub fn begin(view: &VersionView) -> Self {
        let healthy = view.job.groups.iter().flat_map(|group| view.healthy(group));
        Self {
            restarts: healthy.map(|allocation| (allocation.id.clone(), allocation.restarts())).collect(),
            index: view.snapshot.latest_index(),
        }
    }

    /// The first thing that has gone wrong since.
    pub fn breach(&self, view: &VersionView) -> Option<String> {
        view.job.groups.iter().find_map(|group| {
            let rules = view.health_rules(group);
            view.ours(group).iter().find_map(|allocation| {
                let baseline = self.restarts.get(&allocation.id).copied();
                if baseline.is_none() && allocation.create_index <= self.index {
                    return None;
                }
                // A newcomer, such as a drained allocation's replacement, may fail checks while it starts.
                let check =
                    rules.failing_check(allocation).filter(|_| baseline.is_some() && allocation.is_live());
                let what = incident(allocation, baseline.unwrap_or(0))
                    .map(String::from)
                    .or_else(|| check.map(|result| format!("failed check {}", result.check)))?;
                Some(format!("{} {what} during the soak", view.slot_name(allocation)))
            })
        })
    }
}

fn incident(allocation: &Allocation, restarts_before: u64) -> Option<&'static str> {
    match allocation.client_status {
        ClientStatus::Lost | ClientStatus::Unknown => Some("was lost"),
        _ if allocation.has_failed() => Some("failed"),
        _ if allocation.restarts() > restarts_before => Some("restarted"),
        _ => None,
    }
}
