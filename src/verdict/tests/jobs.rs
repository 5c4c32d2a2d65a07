use proptest::prelude::*;

use super::*;
use crate::result::Outcome::{AwaitingPromotion, Failed, Passed, Superseded, Unplaced};
use crate::testing::seeded;

#[test]
fn recorded_replies_get_their_verdicts() {
    for (name, at_once, much_later) in [
        ("a_rolling_update", Some(Passed), Passed),
        ("a_count_of_zero", Some(Passed), Passed),
        ("canaries_that_need_a_promotion", Some(AwaitingPromotion), AwaitingPromotion),
        ("an_unchanged_service_that_has_since_crashed", Some(Failed), Failed),
        ("a_service_too_big_for_any_node", None, Unplaced),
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
    |a| a.client_status = ClientStatus::Collected,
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
    |a| a.client_description = "allocation exceeded max_run_duration".into(),
    |a| a.task_states.0[0].1.events.insert(0, TaskEvent { kind: "Killing".into(), ..TaskEvent::default() }),
    |a| {
        a.desired_status = DesiredStatus::Stop;
        a.task_states.0[0].1.events.insert(0, TaskEvent { kind: "Killing".into(), ..TaskEvent::default() });
    },
];

const PASSING: [&str; 5] = [
    "a_rolling_update",
    "canaries_that_need_a_promotion",
    "a_batch_job_that_works_on_its_third_try",
    "an_unchanged_system_job",
    "a_sysbatch_job",
];

/// What is done to one allocation that a pass needs, and what else is in the snapshot.
#[derive(Debug)]
struct Harm {
    spoiler: prop::sample::Index,
    removes_it: bool,
    adds_one_of_an_earlier_job: bool,
    adds_one_of_another_version: bool,
    removes_deployments: bool,
}

fn harm() -> impl Strategy<Value = Harm> {
    (any::<prop::sample::Index>(), prop::bool::weighted(0.125), any::<[bool; 3]>()).prop_map(
        |(spoiler, removes_it, [earlier, other, deployments])| Harm {
            spoiler,
            removes_it,
            adds_one_of_an_earlier_job: earlier,
            adds_one_of_another_version: other,
            removes_deployments: deployments,
        },
    )
}

fn shuffled<T: Clone + std::fmt::Debug + 'static>(items: &[T]) -> BoxedStrategy<Vec<T>> {
    Just(items.to_vec()).prop_shuffle().boxed()
}

fn passing_snapshots() -> impl Strategy<Value = (Target, Snapshot)> {
    let mut all = Vec::new();
    for (version, name) in VERSIONS.into_iter().flat_map(|version| PASSING.map(|name| (version, name))) {
        let (target, snapshot) = recorded(version, name);
        assert!(outcome(&target, &snapshot, MUCH_LATER).is_some_and(Outcome::is_pass), "{name} on {version}");
        all.push((target, snapshot));
    }
    prop::sample::select(all).prop_flat_map(|(target, snapshot)| {
        (shuffled(&snapshot.allocations), shuffled(&snapshot.evaluations)).prop_map(
            move |(allocations, evaluations)| {
                (target.clone(), Snapshot { allocations, evaluations, ..snapshot.clone() })
            },
        )
    })
}

fn apply(harm: &Harm, target: &Target, snapshot: &mut Snapshot) {
    let kind = target.job.kind();
    let spoilers = [SPOILS_ANY, if kind.is_batch() { SPOILS_FINISHED } else { SPOILS_RUNNING }].concat();
    let is_desired = |a: &Allocation| a.job_version == target.job.version && a.is_wanted() && !a.has_failed();
    let first = snapshot.allocations.iter().position(is_desired).unwrap();
    for (position, mut allocation) in std::mem::take(&mut snapshot.allocations).into_iter().enumerate() {
        // Nothing says how many nodes a system job should have, so losing one looks like a node
        // that has left. There the harm is done to every allocation.
        if position == first || (kind.runs_on_every_node() && is_desired(&allocation)) {
            if harm.adds_one_of_an_earlier_job {
                let create_index = target.job.create_index - 1;
                snapshot.allocations.push(Allocation { create_index, ..allocation.clone() });
            }
            if harm.adds_one_of_another_version {
                snapshot.allocations.push(Allocation { job_version: 99, ..allocation.clone() });
            }
            if harm.removes_it {
                continue;
            }
            harm.spoiler.get(&spoilers)(&mut allocation);
        }
        snapshot.allocations.push(allocation);
    }
    if harm.removes_deployments && !snapshot.deployments.iter().any(Deployment::has_unpromoted_canaries) {
        snapshot.deployments.clear();
    }
}

proptest! {
    #![proptest_config(seeded(4000))]

    /// Whatever else is in the snapshot, in whatever order, and however long we wait.
    #[test]
    fn no_missing_foreign_or_unhealthy_allocation_is_ever_a_pass(
        (target, mut snapshot) in passing_snapshots(),
        harm in harm(),
        waited in 0..2000_u64,
    ) {
        apply(&harm, &target, &mut snapshot);
        prop_assert!(!outcome(&target, &snapshot, Duration::from_secs(waited)).is_some_and(Outcome::is_pass));
    }
}

/// Its checks were not recorded, and unread checks are no evidence.
#[test]
fn a_service_with_no_deployment_needs_its_checks_read() {
    for version in VERSIONS {
        let (target, mut snapshot) = recorded(version, "a_service_with_no_deployment");
        assert_eq!(outcome(&target, &snapshot, MUCH_LATER), None);
        make_unreadable(&mut snapshot, false, MUCH_LATER);
        assert_eq!(outcome(&target, &snapshot, MUCH_LATER), Some(Outcome::Unknown));
        read_checks(&mut snapshot, &["success"]);
        assert_eq!(outcome(&target, &snapshot, MUCH_LATER), Some(Passed));
    }
}

#[test]
fn an_allocation_that_vanished_unseen_does_not_shrink_what_is_expected() {
    for name in ["an_unchanged_system_job", "a_sysbatch_job"] {
        let (target, mut snapshot) = recorded("1.11.3", name);
        snapshot.allocations[0].client_status = ClientStatus::Collected;
        snapshot.allocations[0].modify_index = target.arrival_index + 1;
        assert_eq!(outcome(&target, &snapshot, MUCH_LATER), Some(Outcome::Unknown), "{name}");
    }
}

#[test]
fn a_batch_job_that_was_seen_to_end_keeps_its_result_when_nomad_collects_it() {
    for (name, expected) in [("a_sysbatch_job", Passed), ("one_of_three_batch_allocations_fails", Failed)] {
        let (target, mut snapshot) = recorded("1.11.3", name);
        snapshot.job = None;
        snapshot.evaluations.clear();
        assert_eq!(outcome(&target, &snapshot, AT_ONCE), Some(expected), "{name}");
    }
}

#[test]
fn null_is_taken_anywhere() {
    let deployment =
        json!({"ID": "d", "Status": null, "TaskGroups": {"idle": null, "web": {"DesiredTotal": null}}});
    let deployments = List::<Deployment>::deserialize(json!([null, deployment])).unwrap().0;
    assert_eq!(deployments[0].groups.keys().collect::<Vec<_>>(), ["web"]);
    let job =
        json!({"ID": "j", "Datacenters": [null], "TaskGroups": [null, {"Tasks": [null], "Update": null}]});
    assert_eq!(Job::deserialize(job).unwrap().groups.len(), 1);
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
        |s| {
            for deployment in &mut s.deployments {
                deployment.status = "novel".into();
            }
        },
        |s| {
            for deployment in &mut s.deployments {
                deployment.status = "cancelled".into();
            }
        },
        |s| {
            for evaluation in &mut s.evaluations {
                evaluation.status = "novel".into();
            }
        },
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
