//! The rules that go by a job's past: where a rollback goes, and what a restart may ship.

use super::*;
use crate::nomad::Version;
use crate::nomad::model::Deployment;
use crate::verdict::last_good::{Undone, choose, returned_to};
use crate::verdict::unfinished::{Unfinished, unapproved};
use crate::verdict::version_health::History;

/// A service's versions, oldest first. Each word is a release's letter, then how its deployment went:
/// `+` succeeded, `-` failed, `?` held, `.` under way. `r` after that is a restart, `c` another count, `s` a stop.
fn history(story: &str) -> History {
    let (target, recorded) = recorded("1.11.3", "a_rolling_update");
    let mut history = History { snapshot: Snapshot::default(), versions: Vec::new(), failed: Vec::new() };
    let mut restarts = 0;
    for (word, version) in story.split(' ').zip(0..) {
        restarts += usize::from(word.contains('r'));
        let stop = word.contains('s');
        let count = if word.contains('c') { 9 } else { 1 };
        let job = Job {
            groups: vec![Group { count, ..target.job.groups[0].clone() }],
            version,
            job_modify_index: 100 + version,
            stable: word.contains('+'),
            stop,
            ..target.job.clone()
        };
        let whole = serde_json::json!({
            "Name": word[..1], "Stop": stop, "Meta": {"nomad_gate_rerun": restarts},
            "TaskGroups": [{"Name": "web", "Count": count}],
        });
        let status = match &word[1..2] {
            "+" => "successful",
            "-" => "failed",
            _ => "running",
        };
        let mut deployment =
            Deployment { job_version: version, status: status.into(), ..recorded.deployments[0].clone() };
        for rollout in deployment.groups.values_mut() {
            rollout.desired_canaries = usize::from(word.contains('?'));
        }
        history.snapshot.deployments.push(deployment);
        history.versions.insert(0, Version { job, whole });
    }
    history
}

#[test]
fn a_rollback_skips_the_current_release_and_those_that_never_rolled_out() {
    for (story, chosen, passed_over) in [
        ("A+ B+", Some(0), &[][..]),
        ("A+ B+ B+c B+r", Some(0), &[]),
        ("A+ B- C? D+", Some(0), &[2, 1]),
        ("A+ A+s B+", Some(0), &[]),
        // A scaling that the next release cut short.
        ("A+ A.c B+", Some(0), &[]),
        ("A- B+", None, &[0]),
        ("A+ A+r", None, &[]),
    ] {
        let choice = choose(Undone::Release, &history(story)).unwrap();
        let skipped: Vec<u64> = choice.passed_over.iter().map(|(version, _)| *version).collect();
        assert_eq!((choice.version().ok(), &skipped[..]), (chosen, passed_over), "{story}");
    }
}

#[test]
fn a_return_is_the_same_as_an_earlier_release_with_another_between() {
    for (story, earlier) in [
        ("A+ B+ A+", Some(0)),
        ("A+ B- A.", Some(0)),
        ("A+ B+ A+ A+c A+r", Some(0)),
        ("A+ B+ A-", Some(0)),
        ("A+ A+s A+", None),
        ("A+ B+ C+", None),
        // Another try at a release that has never worked.
        ("A+ B- A+ B?", None),
        ("A+ B- A+ B-", None),
        ("A+ B- A+ B+", Some(1)),
    ] {
        assert_eq!(returned_to(&history(story)), earlier, "{story}");
    }
}

#[test]
fn a_restart_ships_only_what_has_been_rolled_out() {
    use Unfinished::{Failed, Held, UnderWay};
    for (story, objection) in [
        ("A+ B+", None),
        ("A+ B-", Some(Failed)),
        ("A+ B?", Some(Held)),
        ("A+ B.", Some(UnderWay)),
        ("A+ A.c", Some(UnderWay)),
        ("A+ A-r A?r", None),
        ("A+ A-r A-c", None),
        ("A+ B- B-r", Some(Failed)),
        ("A+ B- B+r", None),
    ] {
        assert_eq!(unapproved(&history(story)), objection, "{story}");
    }
}
