//! What was seen stays known. Nomad collects ended allocations and deployments, also in mid-run, and
//! a failure must not vanish with them.

use std::collections::{HashMap, HashSet};

use crate::nomad::model::{Allocation, ClientStatus, Deployment};

/// Takes the new list, and keeps what is no longer on it. One that was not seen to end is marked so.
pub fn update_allocations(known: &mut Vec<Allocation>, mut listed: Vec<Allocation>) {
    keep_indexes_of_marks(known, &mut listed);
    let ids: HashSet<&str> = listed.iter().map(|allocation| allocation.id.as_str()).collect();
    known.retain(|allocation| !ids.contains(allocation.id.as_str()));
    let latest_index = listed.iter().map(|allocation| allocation.modify_index).max().unwrap_or(0);
    for allocation in known.iter_mut().filter(|allocation| !allocation.has_ended()) {
        allocation.client_status = ClientStatus::Collected;
        // It has ended since we last saw it, and this is as near as we can tell when.
        allocation.modify_index = allocation.modify_index.max(latest_index);
    }
    listed.append(known);
    *known = listed;
}

/// A promotion moves the index of a canary's healthy mark, which would make an old mark look fresh.
fn keep_indexes_of_marks(known: &[Allocation], listed: &mut [Allocation]) {
    let marks: HashMap<&str, _> = known
        .iter()
        .filter(|allocation| allocation.deployment_status.healthy.is_some())
        .map(|allocation| (allocation.id.as_str(), &allocation.deployment_status))
        .collect();
    for allocation in listed {
        let mark = &mut allocation.deployment_status;
        if let Some(old) = marks.get(allocation.id.as_str())
            && old.healthy == mark.healthy
            && old.timestamp.0 == mark.timestamp.0
        {
            mark.modify_index = old.modify_index;
        }
    }
}

/// A deployment that vanishes before it was seen to end says nothing, and the job is judged on what runs.
pub fn update_deployments(known: &mut Vec<Deployment>, listed: Vec<Deployment>) {
    known.retain(|old| !old.is_active() && !listed.iter().any(|new| new.id == old.id));
    known.extend(listed);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allocation_that_is_no_longer_listed_keeps_its_result_and_never_runs_on() {
        let allocation =
            |id: &str, client_status| Allocation { id: id.into(), client_status, ..Default::default() };
        let mut known = vec![
            allocation("listed", ClientStatus::Pending),
            allocation("failed", ClientStatus::Failed),
            allocation("running", ClientStatus::Running),
        ];
        update_allocations(&mut known, vec![allocation("listed", ClientStatus::Running)]);
        let statuses: Vec<_> = known.iter().map(|allocation| allocation.client_status).collect();
        assert_eq!(statuses, [ClientStatus::Running, ClientStatus::Failed, ClientStatus::Collected]);
    }

    #[test]
    fn only_an_ended_deployment_is_remembered() {
        let deployment =
            |status: &str| Deployment { id: status.into(), status: status.into(), ..Default::default() };
        let mut known = vec![deployment("failed"), deployment("running")];
        update_deployments(&mut known, Vec::new());
        assert!(known.len() == 1 && known[0].has_failed());
    }
}
