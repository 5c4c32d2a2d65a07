use super::*;
use crate::verdict::soak::Soak;

fn breach_after(change: impl FnOnce(&mut Snapshot)) -> Option<String> {
    let (target, mut snapshot) = checked_service();
    first_live(&mut snapshot).task_states.0[0].1.restarts = 1;
    read_checks(&mut snapshot, &["success"]);
    let mut soak = Soak::begin(&VersionView::new(&target, &RULES, &snapshot, after(&snapshot, MUCH_LATER)));
    change(&mut snapshot);
    soak.observe(&VersionView::new(&target, &RULES, &snapshot, after(&snapshot, MUCH_LATER)), true);
    let breach = soak.breach()?;
    Some(breach.split_once("] ").unwrap().1.to_owned())
}

fn add_newcomer(snapshot: &mut Snapshot) -> &mut Allocation {
    let create_index = snapshot.latest_index() + 1;
    let mut newcomer = Allocation { id: "newcomer".into(), create_index, ..first_live(snapshot).clone() };
    newcomer.deployment_status = DeploymentHealth::default();
    newcomer.task_states.0[0].1.restarts = 0;
    snapshot.allocations.insert(0, newcomer);
    &mut snapshot.allocations[0]
}

#[test]
fn what_breaks_a_soak() {
    type Change = fn(&mut Snapshot);
    let cases: [(Change, &str); 6] = [
        (|s| first_live(s).task_states.0[0].1.restarts += 1, "restarted"),
        (|s| first_live(s).client_status = ClientStatus::Failed, "failed"),
        (|s| first_live(s).client_status = ClientStatus::Lost, "was lost"),
        (|s| first_live(s).client_status = ClientStatus::Unknown, "was lost"),
        (|s| read_checks(s, &["success", "failure"]), "failed check ready"),
        (|s| add_newcomer(s).client_status = ClientStatus::Failed, "failed"),
    ];
    for (change, what) in cases {
        assert_eq!(breach_after(change), Some(format!("{what} during the soak")));
    }
}

#[test]
fn a_restart_from_before_the_soak_does_not_break_it() {
    assert_eq!(breach_after(|_| {}), None);
}

#[test]
fn a_replacement_may_fail_its_checks_while_it_starts() {
    let starting = |snapshot: &mut Snapshot| {
        add_newcomer(snapshot);
        read_checks(snapshot, &["failure", "success", "success", "success", "success"]);
    };
    assert_eq!(breach_after(starting), None);
}

#[test]
fn only_time_between_two_good_readings_with_no_outage_counts() {
    let start = std::time::Instant::now();
    let at = |seconds| start + Duration::from_secs(seconds);
    let (target, mut snapshot) = checked_service();
    read_checks(&mut snapshot, &["success"]);
    snapshot.contact = Some(Contact { at: at(0), unbroken_since: at(0) });
    let mut soak = Soak::begin(&VersionView::new(&target, &RULES, &snapshot, after(&snapshot, AT_ONCE)));
    for (now, unbroken_since, is_readable, watched) in [
        (2, 0, true, 2),
        (10, 9, true, 2),
        (11, 9, true, 3),
        (12, 9, false, 3),
        (20, 9, true, 3),
        (24, 9, true, 7),
    ] {
        snapshot.contact = Some(Contact { at: at(now), unbroken_since: at(unbroken_since) });
        let read_error = CheckReadError { lasted: AT_ONCE, ..CheckReadError::default() };
        snapshot.checks.values_mut().next().unwrap().read_error = (!is_readable).then_some(read_error);
        soak.observe(&VersionView::new(&target, &RULES, &snapshot, after(&snapshot, AT_ONCE)), true);
        assert_eq!(soak.watched(at(now)), Duration::from_secs(watched), "at {now} s");
    }
}
