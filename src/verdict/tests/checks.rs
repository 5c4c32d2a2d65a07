//! What a reading of an allocation's checks counts for.

use super::*;

fn without_marks(snapshot: &mut Snapshot) {
    snapshot.deployments.clear();
    for allocation in &mut snapshot.allocations {
        allocation.deployment_status = DeploymentHealth::default();
    }
}

#[test]
fn a_failing_check_outweighs_nomads_healthy_mark() {
    for (statuses, at_once, much_later) in [
        (&["success"][..], Some(Outcome::Passed), Outcome::Passed),
        (&["failure"], None, Outcome::Failed),
        (&["success", "failure"], None, Outcome::Failed),
        (&["pending"], None, Outcome::Failed),
        (&["novel"], None, Outcome::Failed),
    ] {
        let (target, mut snapshot) = checked_service();
        read_checks(&mut snapshot, statuses);
        assert_eq!(outcome(&target, &snapshot, AT_ONCE), at_once, "{statuses:?}");
        assert_eq!(outcome(&target, &snapshot, MUCH_LATER), Some(much_later), "{statuses:?}");
    }
}

#[test]
fn a_reading_from_before_the_allocation_changed_is_no_evidence() {
    let (target, mut snapshot) = checked_service();
    without_marks(&mut snapshot);
    read_checks(&mut snapshot, &["success"]);
    assert_eq!(outcome(&target, &snapshot, Duration::from_secs(5)), Some(Outcome::Passed));
    first_live(&mut snapshot).modify_index += 1;
    assert_eq!(outcome(&target, &snapshot, Duration::from_secs(5)), None);
}

#[test]
fn a_check_that_has_failed_must_pass_for_min_healthy_time() {
    for (green_for, expected) in [(500, None), (1000, Some(Outcome::Passed))] {
        let (target, mut snapshot) = checked_service();
        without_marks(&mut snapshot);
        read_checks(&mut snapshot, &["success"]);
        for reading in snapshot.checks.values_mut() {
            reading.last_failure_index = Some(reading.modify_index);
            reading.passing_for = Duration::from_millis(green_for);
        }
        assert_eq!(outcome(&target, &snapshot, Duration::from_secs(5)), expected);
    }
}

#[test]
fn checks_that_nomad_leaves_out_are_left_out() {
    let (mut target, mut snapshot) = checked_service();
    read_checks(&mut snapshot, &["failure"]);
    let mut readiness = snapshot.clone();
    for reading in readiness.checks.values_mut() {
        reading.results[0].mode = "readiness".into();
        reading.last_failure_index = None;
    }
    assert_eq!(outcome(&target, &readiness, AT_ONCE), Some(Outcome::Passed));

    target.job.groups[0].update.as_mut().unwrap().health_check = "task_states".into();
    assert_eq!(outcome(&target, &snapshot, AT_ONCE), Some(Outcome::Passed));
}

#[test]
fn what_an_unreadable_check_comes_to() {
    use Checks::{Auto, Optional, Required};
    use Outcome::{Passed, Unknown};
    for (mode, is_permanent, is_marked_in_this_run, at_once, much_later) in [
        (Auto, false, false, None, Unknown),
        (Auto, false, true, Some(Passed), Passed),
        (Auto, true, false, Some(Unknown), Unknown),
        (Auto, true, true, Some(Passed), Passed),
        (Optional, false, false, Some(Passed), Passed),
        (Required, false, true, None, Unknown),
        (Required, true, true, Some(Unknown), Unknown),
    ] {
        for (lasted, expected) in [(AT_ONCE, at_once), (MUCH_LATER, Some(much_later))] {
            let (mut target, mut snapshot) = checked_service();
            make_unreadable(&mut snapshot, is_permanent, lasted);
            if is_marked_in_this_run {
                target.marks_count_after = 0;
            }
            let rules = Rules { checks: CheckPolicy { mode, ..RULES.checks }, ..RULES };
            let view = VersionView::new(&target, &rules, &snapshot, after(&snapshot, lasted));
            let case = (mode, is_permanent, is_marked_in_this_run, lasted);
            assert_eq!(judge(&view).verdict.outcome(), expected, "{case:?}");
        }
    }
}

#[test]
fn a_check_that_was_never_read_is_no_pass_on_an_old_mark() {
    let (target, snapshot) = checked_service();
    assert_eq!(outcome(&target, &snapshot, MUCH_LATER), None);
}

#[test]
fn a_failure_stays_known_when_the_check_can_no_longer_be_read() {
    let (mut target, mut snapshot) = checked_service();
    target.marks_count_after = 0;
    make_unreadable(&mut snapshot, true, AT_ONCE);
    for history in snapshot.checks.values_mut() {
        history.results[0].status = "failure".into();
    }
    assert_eq!(outcome(&target, &snapshot, MUCH_LATER), Some(Outcome::Failed));
}
