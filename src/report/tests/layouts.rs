//! The console's ending and the summary, for the layouts that `tests/e2e/reports/snapshots.rs` does not have.

use crate::report::run::Run;
use crate::report::*;
use crate::result::{
    Basis, Code, Ending, Fact, Finding, GroupCount, JobVersion, OldVersion, Outcome, Record, Reverter,
    RunResult, VersionOrigin,
};

const NAMES: [&str; 7] = ["api", "auth", "cache", "cron", "mail", "search", "web"];

fn record(name: &str, facts: impl IntoIterator<Item = Fact>) -> Record {
    let mut record = Record::of_job(name, "prod");
    for fact in [Fact::Started, Fact::InRegion(Some("eu".into()))].into_iter().chain(facts) {
        record.apply(fact);
        // The time that a test takes must not show.
        record.summary.took = std::time::Duration::ZERO;
    }
    record
}

fn pinned(name: &str, version: u64, arrival: VersionOrigin) -> Fact {
    Fact::Judging(
        JobVersion {
            id: name.into(),
            namespace: "prod".into(),
            kind: "service".into(),
            version,
            modify_index: 1,
        },
        arrival,
    )
}

fn counted(healthy: usize) -> Fact {
    Fact::Judged {
        checks: Vec::new(),
        groups: vec![GroupCount { group: "web".into(), desired: 3, healthy }],
        waiting_for: None,
    }
}

fn passed() -> [Fact; 4] {
    [
        counted(3),
        Fact::RestsOn(Basis::Checks),
        Fact::Resumable(None),
        Fact::Ended(Ending::new(Outcome::Passed, "3 of 3 healthy")),
    ]
}

fn changed(name: &str) -> Vec<Fact> {
    let changes = vec!["web: count 2 → 3".into(), "web/app: image app:1 → app:2, Env[MODE]".into()];
    vec![pinned(name, 7, VersionOrigin::Registered), Fact::Replaced { previous_version: 6, changes }]
}

fn shown(result: &RunResult) -> String {
    let run = Run::new(result, Vec::new(), None);
    let console = console::Console::new(&Options::default()).ending(&run);
    format!("======== console\n{console}======== summary\n{}", markdown::render(&run))
}

/// A fold counts as its one line.
fn lines_before_unfolding(result: &RunResult) -> usize {
    let mut depth = 0;
    let mut count = 0;
    for line in markdown::render(&Run::new(result, Vec::new(), None)).lines() {
        count += usize::from(depth == 0);
        depth += usize::from(line.starts_with("<details>"));
        depth -= usize::from(line == "</details>");
    }
    count
}

#[test]
fn a_pass_of_seven_with_one_change() {
    let job = |name| {
        let start =
            if name == "auth" { changed(name) } else { vec![pinned(name, 2, VersionOrigin::Unchanged)] };
        record(name, start.into_iter().chain(passed()))
    };
    let result = RunResult::new("deploy", NAMES.map(job).into());
    assert_eq!(result.summary(), "1 changed, 6 unchanged");
    assert!(lines_before_unfolding(&result) <= 30);
    insta::assert_snapshot!(shown(&result));
}

#[test]
fn a_plan_of_seven_with_one_change() {
    let job = |name| {
        let changed = name == "auth";
        let diff = if changed {
            vec!["~ job \"auth\"".into(), "~   Priority: \"50\" => \"60\"".into()]
        } else {
            Vec::new()
        };
        let found =
            if changed { "has changes; web: 3 to update in place" } else { "no changes; web: 3 unchanged" };
        let planned = Fact::Planned {
            changed,
            check_index: 9,
            fingerprint: Default::default(),
            current_version: Some(2),
            diff,
        };
        record(
            name,
            [
                planned,
                Fact::WouldDo(found.split("; ").last().map(Into::into)),
                Fact::Ended(Ending::new(Outcome::Passed, found)),
            ],
        )
    };
    let result = RunResult::new("plan", NAMES.map(job).into());
    assert!(lines_before_unfolding(&result) <= 30);
    insta::assert_snapshot!(shown(&result));
}

#[test]
fn held_canaries_are_counted_alone() {
    let held = [
        counted(1),
        Fact::CanariesCounted { healthy: 1, desired: 1 },
        Fact::RestsOn(Basis::Checks),
        Fact::Resumable(None),
        Fact::Ended(Ending::new(Outcome::AwaitingPromotion, "1 of 1 canaries healthy")),
    ];
    let jobs = vec![
        record("api", changed("api").into_iter().chain(held)),
        record("web", changed("web").into_iter().chain(passed())),
    ];
    insta::assert_snapshot!(shown(&RunResult::new("deploy", jobs)));
}

#[test]
fn a_signal_just_after_a_revert() {
    let due = Fact::RollbackDue { to_version: 6 };
    let failed = [
        counted(0),
        Fact::Diagnosed(vec![Finding::error(Code::TaskExited, "web/app exited with code 3")]),
        Fact::Resumable(None),
        Fact::Ended(Ending::new(Outcome::Failed, "the deployment failed")),
        due.clone(),
        Fact::RollbackStarted { by: Reverter::NomadGate, to_version: 6 },
        Fact::InRollback(Box::new(Fact::Reverted { as_version: 8 })),
    ];
    let jobs = vec![
        record("api", changed("api").into_iter().chain(passed()).chain([due])),
        record("web", changed("web").into_iter().chain(failed)),
    ];
    let mut result = RunResult::cut_short(
        "deploy",
        jobs,
        Ending::new(Outcome::Interrupted(15), "interrupted by signal 15"),
        Code::Interrupted,
    );
    result.jobs[1].summary.took = std::time::Duration::ZERO;
    insta::assert_snapshot!(shown(&result));
}

#[test]
fn bad_usage_shows_a_command_as_code() {
    let mut record = Record::of_run("deploy");
    let finding = Finding::error(Code::InvalidUsage, "unexpected argument '--nope'")
        .hint("see `nomad-gate deploy --help`");
    record.apply(Fact::Noted(Box::new(finding)));
    record.apply(Fact::Ended(Ending::new(Outcome::Invalid, "unexpected argument '--nope'")));
    insta::assert_snapshot!(shown(&RunResult::new("deploy", vec![record])));
}

fn plan_that_would_not_fit(name: &str) -> Record {
    let diff = vec![format!("~ job \"{name}\"").into(), "~   MemoryMB: \"16\" => \"16000\"".into()];
    let cause =
        Finding::error(Code::ResourcesExhausted, "web cannot be placed: memory exhausted on 2 of 2 nodes");
    let facts = [
        Fact::Planned {
            changed: true,
            check_index: 9,
            fingerprint: Default::default(),
            current_version: Some(2),
            diff,
        },
        Fact::Diagnosed(vec![cause]),
        Fact::Ended(Ending::new(Outcome::Unplaced, "it would not fit")),
    ];
    record(name, facts)
}

#[test]
fn a_plan_that_would_not_fit_alone_and_among_others() {
    let planned = Fact::Planned {
        changed: false,
        check_index: 9,
        fingerprint: Default::default(),
        current_version: Some(2),
        diff: Vec::new(),
    };
    let same = record("api", [planned, Fact::Ended(Ending::new(Outcome::Passed, "no changes"))]);
    let runs = [vec![plan_that_would_not_fit("web")], vec![same, plan_that_would_not_fit("web")]];
    insta::assert_snapshot!(runs.map(|jobs| shown(&RunResult::new("plan", jobs))).concat());
}

#[test]
fn one_job_that_is_unchanged_says_so() {
    let job = record("api", [pinned("api", 2, VersionOrigin::Unchanged)].into_iter().chain(passed()));
    insta::assert_snapshot!(shown(&RunResult::new("deploy", vec![job])));
}

#[test]
fn a_wait_for_jobs_in_two_namespaces() {
    let elsewhere = JobVersion {
        id: "api".into(),
        namespace: "dev".into(),
        kind: "service".into(),
        version: 4,
        modify_index: 1,
    };
    let starts =
        [pinned("api", 2, VersionOrigin::Watching), Fact::Judging(elsewhere, VersionOrigin::Watching)];
    let jobs = starts.map(|start| record("api", [start].into_iter().chain(passed())));
    insta::assert_snapshot!(shown(&RunResult::new("wait", jobs.into())));
}

#[test]
fn a_release_that_is_not_judged() {
    let job = |name| {
        let ending = Ending::new(Outcome::Detached, "registered, and not judged");
        record(name, changed(name).into_iter().chain([Fact::RestsOn(Basis::Registered), Fact::Ended(ending)]))
    };
    insta::assert_snapshot!(shown(&RunResult::new("deploy", vec![job("api"), job("web")])));
}

#[test]
fn the_old_version_fails_too() {
    let failure = "the old version, v6, is failing too: check \"ready\" of web fails on node1";
    let failed = [
        counted(0),
        Fact::Diagnosed(vec![Finding::error(Code::TaskExited, "web/app exited with code 3")]),
        Fact::OldVersionSeen(OldVersion { running: 2, failure: Some(failure.into()) }),
        Fact::Resumable(None),
        Fact::Ended(Ending::new(Outcome::Failed, "the deployment failed")),
    ];
    let jobs = vec![record("web", changed("web").into_iter().chain(failed)), Record::of_job("api", "prod")];
    insta::assert_snapshot!(shown(&RunResult::new("deploy", jobs)));
}
