//! The rules against replies recorded from real agents, as they are and then spoiled at random.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::prune::{self, Fate, Policy};
use super::*;
use crate::nomad::model::*;
use crate::outcome::Outcome::{self, AwaitingPromotion, Failed, Passed, Superseded, Unplaced};

const VERSIONS: [&str; 2] = ["1.6.3", "1.11.3"];
const RULES: Rules = Rules { placement_timeout: Duration::from_secs(300), max_failures: Some(2) };
const AT_ONCE: Duration = Duration::ZERO;
const MUCH_LATER: Duration = Duration::from_secs(3600);

/// The state in which the situation of this name ended.
fn recorded(version: &str, name: &str) -> (Target, Snapshot) {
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
    (Target { evaluation_index: job.job_modify_index, arrival_index: snapshot.latest_index(), job }, snapshot)
}

fn outcome(target: &Target, snapshot: &Snapshot, waited: Duration) -> Option<Outcome> {
    judge(&Scene::new(
        target,
        &RULES,
        snapshot,
        Now { moment: snapshot.latest_moment().plus(waited), watched: waited },
    ))
    .outcome()
}

#[test]
fn recorded_replies_get_their_verdicts() {
    for (name, at_once, much_later) in [
        ("a_rolling_update", Some(Passed), Passed),
        ("a_count_of_zero", Some(Passed), Passed),
        ("canaries_that_need_a_promotion", Some(AwaitingPromotion), AwaitingPromotion),
        ("an_unchanged_service_that_has_since_crashed", Some(Failed), Failed),
        ("a_service_too_big_for_any_node", None, Unplaced),
        // Its checks were not recorded, and unread checks are no evidence.
        ("a_service_with_no_deployment", None, Outcome::Unknown),
        ("a_system_job_that_crashes_on_one_node", Some(Failed), Failed),
        ("a_system_job_in_a_datacenter_that_does_not_exist", None, Unplaced),
        ("a_system_job_with_no_room_on_one_node", None, Unplaced),
        ("a_sysbatch_job", Some(Passed), Passed),
        ("a_batch_job_that_works_on_its_third_try", Some(Passed), Passed),
        ("one_of_three_batch_allocations_fails", Some(Failed), Failed),
        ("a_batch_job_stopped_before_its_end", Some(Superseded), Superseded),
    ] {
        for version in VERSIONS {
            let (target, snapshot) = recorded(version, name);
            assert_eq!(outcome(&target, &snapshot, AT_ONCE), at_once, "{name} on {version}");
            assert_eq!(
                outcome(&target, &snapshot, MUCH_LATER),
                Some(much_later),
                "{name} on {version}, much later"
            );
        }
    }
}

type Spoiler = fn(&mut Allocation);

const SPOILS_ANY: &[Spoiler] = &[
    |a| a.job_version += 1,
    |a| a.create_index = 0,
    |a| a.group = "other".into(),
    |a| a.client_status = ClientStatus::Failed,
    |a| a.client_status = ClientStatus::Pending,
    |a| a.client_status = ClientStatus::Lost,
    |a| a.client_status = ClientStatus::Other,
    |a| a.task_states.0.clear(),
    |a| a.task_states.0[0].1.failed = true,
];
const SPOILS_RUNNING: &[Spoiler] = &[
    |a| a.desired_status = DesiredStatus::Stop,
    |a| a.desired_status = DesiredStatus::Other,
    |a| a.client_status = ClientStatus::Complete,
    |a| a.client_status = ClientStatus::Unknown,
    |a| a.task_states.0[0].1.state = "pending".into(),
    |a| a.task_states.0[0].1.state = "dead".into(),
    |a| {
        a.deployment_status =
            DeploymentHealth { healthy: Some(false), modify_index: u64::MAX, ..Default::default() }
    },
];
const SPOILS_FINISHED: &[Spoiler] = &[
    |a| a.client_status = ClientStatus::Running,
    |a| {
        a.desired_status = DesiredStatus::Stop;
        a.task_states.0[0].1.events.insert(0, TaskEvent { kind: "Killing".into(), ..TaskEvent::default() });
    },
];

/// Whatever else is in the snapshot, in whatever order, and however long we wait.
#[test]
fn no_missing_foreign_or_unhealthy_allocation_is_ever_a_pass() {
    let mut random = fastrand::Rng::with_seed(1);
    let names = [
        "a_rolling_update",
        "canaries_that_need_a_promotion",
        "a_batch_job_that_works_on_its_third_try",
        "an_unchanged_system_job",
        "a_sysbatch_job",
    ];
    for (version, name) in VERSIONS.into_iter().flat_map(|version| names.map(|name| (version, name))) {
        let (target, passing) = recorded(version, name);
        assert!(outcome(&target, &passing, MUCH_LATER).is_some_and(Outcome::is_pass), "{name} on {version}");
        let kind = target.job.kind();
        let is_desired =
            |a: &Allocation| a.job_version == target.job.version && a.is_wanted() && !a.has_failed();
        for round in 0..400 {
            let mut snapshot = passing.clone();
            random.shuffle(&mut snapshot.allocations);
            random.shuffle(&mut snapshot.evaluations);
            let spoilers =
                [SPOILS_ANY, if kind.is_batch() { SPOILS_FINISHED } else { SPOILS_RUNNING }].concat();
            let (spoil, victim) =
                (random.choice(spoilers).unwrap(), snapshot.allocations.iter().position(is_desired).unwrap());
            // Nothing says how many nodes a system job should have, so losing one looks like a node
            // that has left. There the harm is done to every allocation.
            let is_victim =
                |position, a: &Allocation| position == victim || (kind.runs_on_every_node() && is_desired(a));
            let is_removed = random.u8(..8) == 0;
            let mut bystanders = Vec::new();
            for (position, mut allocation) in
                std::mem::take(&mut snapshot.allocations).into_iter().enumerate()
            {
                if is_victim(position, &allocation) {
                    let earlier_job =
                        Allocation { create_index: target.job.create_index - 1, ..allocation.clone() };
                    bystanders.extend(random.bool().then_some(earlier_job));
                    bystanders
                        .extend(random.bool().then(|| Allocation { job_version: 99, ..allocation.clone() }));
                    spoil(&mut allocation);
                    if is_removed {
                        continue;
                    }
                }
                snapshot.allocations.push(allocation);
            }
            snapshot.allocations.extend(bystanders);
            if random.bool() && name != "canaries_that_need_a_promotion" {
                snapshot.deployments.clear();
            }
            let seen = outcome(&target, &snapshot, Duration::from_secs(random.u64(..2000)));
            assert!(!seen.is_some_and(Outcome::is_pass), "{name} on {version}, round {round}: {snapshot:#?}");
        }
    }
}

#[test]
fn one_bad_node_spoils_a_system_job() {
    for version in VERSIONS {
        let (target, passing) = recorded(version, "an_unchanged_system_job");
        for spoil in [SPOILS_ANY[3], SPOILS_ANY[4], SPOILS_ANY[6], SPOILS_RUNNING[4], SPOILS_RUNNING[6]] {
            let mut snapshot = passing.clone();
            spoil(&mut snapshot.allocations[0]);
            snapshot.allocations[0].modify_index = target.arrival_index + 1;
            assert_eq!(outcome(&target, &snapshot, MUCH_LATER), Some(Failed));
        }
    }
}

#[test]
fn nothing_else_passes_on_an_unknown_status_or_anothers_result() {
    let spoilers: [fn(&mut Snapshot); 7] = [
        |s| s.deployments.iter_mut().for_each(|deployment| deployment.status = "novel".into()),
        |s| s.deployments.iter_mut().for_each(|deployment| deployment.status = "cancelled".into()),
        |s| s.evaluations.iter_mut().for_each(|evaluation| evaluation.status = "novel".into()),
        |s| s.job.as_mut().unwrap().create_index += 1,
        |s| s.job.as_mut().unwrap().version += 1,
        |s| s.job = None,
        |s| s.allocations.clear(),
    ];
    for (position, spoil) in spoilers.into_iter().enumerate() {
        let (target, mut snapshot) = recorded("1.11.3", "a_rolling_update");
        spoil(&mut snapshot);
        assert!(!outcome(&target, &snapshot, MUCH_LATER).is_some_and(Outcome::is_pass), "spoiler {position}");
    }
}

#[test]
fn a_restart_since_nomads_verdict_has_to_be_lived_down() {
    let (target, mut snapshot) = recorded("1.11.3", "a_rolling_update");
    let latest = snapshot.latest_moment();
    let allocation = snapshot.allocations.iter_mut().find(|allocation| allocation.is_live()).unwrap();
    allocation.modify_time = latest;
    let task = &mut allocation.task_states.0[0].1;
    (task.restarts, task.last_restart) = (1, Date(Some(latest.plus(Duration::from_millis(1)))));
    assert_eq!(outcome(&target, &snapshot, AT_ONCE), None);
    assert_eq!(outcome(&target, &snapshot, Duration::from_secs(2)), Some(Passed));
}

#[test]
fn a_node_has_left_only_if_its_events_say_so() {
    const DRAINED: &str = "Node drain complete";
    const MISSED: &str = "Node heartbeat missed";
    let policy = Policy { down_for: Duration::from_secs(3600), include_undrained: false };
    let now = Moment::from_rfc3339("2026-01-01T02:00:00Z").unwrap();
    for (status, events, at, unfinished, is_removed) in [
        ("down", &[DRAINED, MISSED][..], "00:00:00Z", 0, true),
        ("down", &[DRAINED, MISSED], "03:00:00+02:00", 0, true),
        ("down", &[DRAINED, MISSED], "01:30:00Z", 0, false),
        ("down", &[DRAINED, MISSED], "00:00:00Z", 1, false),
        ("disconnected", &[DRAINED, MISSED], "00:00:00Z", 0, false),
        ("initializing", &[DRAINED, MISSED], "00:00:00Z", 0, false),
        ("down", &[MISSED, DRAINED], "00:00:00Z", 0, false),
        ("down", &[DRAINED, "Node marked as eligible for scheduling", MISSED], "00:00:00Z", 0, false),
        ("down", &[DRAINED, MISSED, "Node re-registered", MISSED], "00:00:00Z", 0, false),
        ("down", &[DRAINED, MISSED, "Node reregistered by heartbeat", MISSED], "00:00:00Z", 0, false),
    ] {
        let events: Vec<_> = events
            .iter()
            .map(|message| json!({"Message": message, "Timestamp": format!("2026-01-01T{at}")}))
            .collect();
        let node = json!({"ID": "n", "Status": status, "SchedulingEligibility": "ineligible", "LastDrain": {"Status": "complete"}, "Events": events});
        let fate = prune::fate(
            &Node::deserialize(&node).unwrap(),
            &vec![Allocation::default(); unfinished],
            policy,
            now,
        );
        assert_eq!(matches!(fate, Fate::Remove(_)), is_removed, "{node}: {fate:?}");
    }
}
