//! The rules against replies recorded from real agents, as they are and then changed.

mod checks;
mod consul;
mod drain;
mod history;
mod jobs;
mod last_good;
mod prune;
mod soak;
pub mod traffic;

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::reading::CheckHistory;
use super::*;
use crate::nomad::model::*;
use crate::result::Outcome;
use crate::verdict::{CheckPolicy, Checks};

pub const VERSIONS: [&str; 2] = ["1.6.3", "1.11.3"];
pub const RULES: Rules = Rules {
    placement_timeout: Duration::from_secs(300),
    max_failures: Some(2),
    checks: CheckPolicy { mode: Checks::Auto, retry_for: Duration::from_secs(120) },
};
pub const AT_ONCE: Duration = Duration::ZERO;
pub const MUCH_LATER: Duration = Duration::from_secs(3600);

/// The state in which the situation of this name ended.
pub fn recorded(version: &str, name: &str) -> (Target, Snapshot) {
    #[derive(Deserialize)]
    struct Replies {
        job: Job,
        evaluations: Vec<Evaluation>,
        deployments: Vec<Deployment>,
        allocations: Vec<Allocation>,
    }
    let path = format!("{}/tests/fixtures/replies/{version}/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let Replies { job, evaluations, deployments, allocations } =
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let snapshot =
        Snapshot { job: Some(job.clone()), evaluations, deployments, allocations, ..Snapshot::default() };
    (Target::new(job, snapshot.latest_index()), snapshot)
}

pub fn outcome(target: &Target, snapshot: &Snapshot, waited: Duration) -> Option<Outcome> {
    judge(&VersionView::new(target, &RULES, snapshot, after(snapshot, waited))).verdict.outcome()
}

pub fn after(snapshot: &Snapshot, waited: Duration) -> Now {
    Now { moment: snapshot.latest_moment().plus(waited), watched: waited }
}

/// A healthy service at v1, whose group has a Nomad-native check that has yet to be read.
pub fn checked_service() -> (Target, Snapshot) {
    let (mut target, mut snapshot) = recorded("1.11.3", "a_rolling_update");
    let service = json!({"Provider": "nomad", "Checks": [{"Name": "ready"}]});
    target.job.groups[0].services = vec![Service::deserialize(service).unwrap()];
    snapshot.job = Some(target.job.clone());
    (target, snapshot)
}

pub fn first_live(snapshot: &mut Snapshot) -> &mut Allocation {
    snapshot.allocations.iter_mut().find(|allocation| allocation.is_live()).unwrap()
}

/// As if the check of each live allocation had just been read, with these statuses in turn.
pub fn read_checks(snapshot: &mut Snapshot, statuses: &[&str]) {
    let live = snapshot.allocations.iter().filter(|allocation| allocation.is_live());
    for (allocation, status) in live.zip(statuses.iter().cycle()) {
        let result =
            CheckResult { check: "ready".into(), status: (*status).into(), ..CheckResult::default() };
        let reading = CheckHistory {
            results: vec![result],
            modify_index: allocation.modify_index,
            last_failure_index: (*status != "success").then_some(allocation.modify_index),
            ..CheckHistory::default()
        };
        snapshot.checks.insert(allocation.id.clone(), reading);
    }
}

pub fn make_unreadable(snapshot: &mut Snapshot, is_permanent: bool, lasted: Duration) {
    read_checks(snapshot, &["success"]);
    for history in snapshot.checks.values_mut() {
        history.read_error = Some(CheckReadError {
            why: "HTTP 502".into(),
            is_permanent,
            lasted,
            ..CheckReadError::default()
        });
    }
}
