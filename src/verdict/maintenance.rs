//! Consul sends no one to an instance that is in maintenance, and Nomad does not look at that.

use std::collections::BTreeMap;

use super::view::VersionView;
use crate::nomad::model::Allocation;
use crate::result::Status;

fn services<'a>(view: &VersionView<'a>, allocation: &Allocation) -> &'a [(String, bool)] {
    view.snapshot.consul_checks.get(&allocation.id).map_or(&[], |history| &history.maintenance)
}

/// The version's allocations that have a service in maintenance.
pub fn instances<'a>(view: &VersionView<'a>) -> impl Iterator<Item = &'a Allocation> {
    view.all_ours().filter(|one| one.is_live() && services(view, one).iter().any(|(_, rests)| *rests))
}

/// Set if these allocations leave some service with no instance that serves.
pub fn failure(view: &VersionView, healthy: &[&Allocation]) -> Option<Status> {
    let mut is_served = BTreeMap::<_, bool>::new();
    for (service, rests) in healthy.iter().flat_map(|allocation| services(view, allocation)) {
        *is_served.entry(service).or_default() |= !rests;
    }
    let (service, _) = is_served.into_iter().find(|(_, is_served)| !is_served)?;
    Some(Status::failed(format!(
        "every instance of {service} at v{} is in maintenance in Consul",
        view.job.version
    )))
}
