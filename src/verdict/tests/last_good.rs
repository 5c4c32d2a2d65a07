use std::collections::BTreeMap;

use super::*;
use crate::nomad::Version;
use crate::verdict::last_good::{Undone, choose};
use crate::verdict::version_health::{self, History};

/// What undoes v2 of a service whose v0 and v1 had both been deployed, after `change` to that history.
fn choice(change: impl FnOnce(&mut History, &mut Job)) -> Result<u64, String> {
    let (target, snapshot) = recorded("1.11.3", "a_rolling_update");
    let v1 = target.job;
    let v0 = Job { version: 0, job_modify_index: v1.create_index, submit_time: Moment(0), ..v1.clone() };
    let mut ours = Job { version: 2, job_modify_index: snapshot.latest_index() + 1, ..v1.clone() };
    let mut history = History {
        snapshot,
        failed: Vec::new(),
        versions: [v1, v0]
            .map(|job: Job| Version { whole: serde_json::json!({"Name": job.version}), job })
            .into(),
    };
    change(&mut history, &mut ours);
    choose(Undone::Next(&ours), &history).and_then(|choice| choice.version()).map_err(|why| why.to_string())
}

fn fail_deployments(history: &mut History, versions: &[u64]) {
    for deployment in &mut history.snapshot.deployments {
        if versions.contains(&deployment.job_version) {
            deployment.status = "failed".into();
        }
    }
}

#[test]
fn the_newest_version_that_stayed_well_is_chosen() {
    type Change = fn(&mut History, &mut Job);
    let cases: [(Change, u64); 5] = [
        (|_, _| {}, 1),
        (|history, _| fail_deployments(history, &[1]), 0),
        // `Stable` stays true after a crash.
        (|history, _| first_live(&mut history.snapshot).client_status = ClientStatus::Failed, 0),
        (|history, _| first_live(&mut history.snapshot).deployment_status.healthy = Some(false), 0),
        // It stays false with no deployment.
        (
            |history, _| {
                history.snapshot.deployments.clear();
                history.versions[0].job.stable = false;
            },
            1,
        ),
    ];
    for (position, (change, expected)) in cases.into_iter().enumerate() {
        assert_eq!(choice(change), Ok(expected), "case {position}");
    }
}

#[test]
fn with_nowhere_to_go_it_says_why() {
    type Change = fn(&mut History, &mut Job);
    let cases: [(Change, &str); 4] = [
        (|history, _| fail_deployments(history, &[0, 1]), "no earlier version is known"),
        (|history, _| history.versions.clear(), "first deploy"),
        (|history, _| history.versions[0].job.stop = true, "was stopped before"),
        (|_, ours| ours.scheduler = "batch".into(), "old work again"),
    ];
    for (change, why) in cases {
        assert!(choice(change).unwrap_err().contains(why), "{why}");
    }
}

#[test]
fn a_stop_that_overtakes_the_start_says_nothing_of_the_version() {
    // Each event comes at twice its position.
    let cases: [(&[&str], i64, u64); 4] = [
        (&["Received", "Killing"], 3, 1),
        (&["Received", "Killing", "Started", "Terminated", "Killed"], 9, 1),
        (&["Received", "Killing"], 1, 0),
        (&["Received", "Started", "Terminated", "Restarting", "Killing"], 9, 0),
    ];
    for (kinds, marked, expected) in cases {
        let stopped = |history: &mut History, _: &mut Job| {
            let allocation = first_live(&mut history.snapshot);
            let event = |(kind, position): (&&str, i64)| TaskEvent {
                kind: (*kind).into(),
                time: Moment(position * 2),
                exit_code: 130,
                ..TaskEvent::default()
            };
            allocation.task_states.0[0].1.events = kinds.iter().zip(0..).map(event).collect();
            allocation.desired_status = DesiredStatus::Stop;
            allocation.client_status = ClientStatus::Complete;
            allocation.deployment_status.healthy = Some(false);
            allocation.deployment_status.timestamp = Date(Some(Moment(marked)));
        };
        assert_eq!(choice(stopped), Ok(expected), "{kinds:?}, marked at {marked}");
    }
}

#[test]
fn only_a_failure_before_the_order_to_stop_counts() {
    // `!` fails the task, and each has finished with its last event.
    let cases = [
        ("app:Started, app:Killing, app:Killed, tidy:Started, tidy:Not Restarting!", false),
        ("app:Started, app:Killing, app:Killed, tidy:Started, tidy:Not Restarting!, app:Killing", false),
        ("app:Received, tidy:Started, tidy:Not Restarting!", false),
        ("tidy:Started, tidy:Not Restarting!, app:Received", true),
        ("app:Started, app:Not Restarting!, tidy:Started, tidy:Not Restarting!", true),
        ("app:Restart Signaled, app:Restarting, app:Started, app:Not Restarting!", true),
        ("app:Started, app:Restart Signaled, app:Terminated, app:Not Restarting!", true),
        ("app:Received, app:Killing!", true),
    ];
    for (events, counts) in cases {
        let mut tasks = BTreeMap::<String, Option<TaskState>>::new();
        for (event, position) in events.split(", ").zip(1..) {
            let (task, kind) = event.trim_end_matches('!').split_once(':').unwrap();
            let (time, fails_task) = (Moment(position), event.ends_with('!'));
            let state = tasks.entry(task.into()).or_default().get_or_insert_default();
            state.events.push(TaskEvent { kind: kind.into(), time, fails_task, ..TaskEvent::default() });
            state.failed |= fails_task;
            state.finished_at = Date(Some(time));
        }
        let replaced = Allocation {
            desired_status: DesiredStatus::Stop,
            client_status: ClientStatus::Failed,
            task_states: tasks.into(),
            ..Allocation::default()
        };
        assert_eq!(replaced.failed_while_wanted(), counts, "{events}");
    }
}

#[test]
fn an_older_versions_late_placement_says_nothing_of_the_version() {
    for (job_version, is_unwell) in [(0, false), (1, true), (2, true)] {
        let _ = choice(|history, next| {
            let v1 = history.versions[0].job.clone();
            let job = Job { submit_time: Moment(i64::MAX), ..next.clone() };
            history.versions.insert(0, Version { whole: serde_json::json!({}), job });
            history.snapshot.allocations.push(Allocation {
                name: "late".into(),
                job_version,
                create_index: v1.job_modify_index + 1,
                client_status: ClientStatus::Failed,
                ..Allocation::default()
            });
            assert_eq!(version_health::is_unwell(&v1, history), is_unwell, "v{job_version}");
        });
    }
}

#[test]
fn a_system_version_has_reached_a_node_whose_older_allocation_was_told_to_stop_in_its_time() {
    // v1 came at 10, and v2 at 20.
    for (orders, is_unwell) in [(&[15][..], false), (&[15, 25], false), (&[25], true)] {
        let system = |version, time| Job {
            version,
            submit_time: Moment(time),
            scheduler: "system".into(),
            ..Job::default()
        };
        let order =
            |time: &i64| TaskEvent { kind: "Killing".into(), time: Moment(*time), ..TaskEvent::default() };
        let app = TaskState { events: orders.iter().map(order).collect(), ..TaskState::default() };
        let older = Allocation {
            desired_status: DesiredStatus::Stop,
            client_status: ClientStatus::Complete,
            task_states: BTreeMap::from([("app".to_owned(), Some(app))]).into(),
            ..Allocation::default()
        };
        let mut history = History::default();
        history.snapshot.allocations.push(older);
        let with_count = |job| Job { groups: vec![Group { count: 1, ..Group::default() }], ..job };
        let [v2, v1] = [system(2, 20), system(1, 10)].map(with_count);
        history.versions = [v2, v1.clone()].map(|job| Version { whole: serde_json::json!({}), job }).into();
        assert_eq!(version_health::is_unwell(&v1, &history), is_unwell, "{orders:?}");
    }
}
