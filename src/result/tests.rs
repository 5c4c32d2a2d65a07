//! No order of facts adds up to a pass that its checks do not support.

use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

fn fact() -> impl Strategy<Value = Fact> {
    let outcome = || {
        use Outcome::*;
        prop::sample::select(vec![Passed, Passed, AwaitingPromotion, Detached, Failed, TimedOut, Unknown])
    };
    let status = prop_oneof![
        3 => Just(Status::Passed("it did".into())),
        1 => Just(Status::Skipped("no need".into())),
        1 => Just(Status::Pending("something".into())),
        1 => outcome().prop_map(|outcome| Status::Failed(outcome, "it did not".into())),
    ];
    let step = prop::sample::select(vec![Step::Register, Step::Health, Step::Soak]);
    prop_oneof![
        3 => (step, status).prop_map(|(step, status)| Fact::Checked(step.is(status))),
        1 => outcome().prop_map(|outcome| Fact::Ended(Ending::new(outcome, "a reason"))),
    ]
}

fn record_of(facts: Vec<Fact>) -> Record {
    let mut record = Record::of_job("api", "default");
    record.apply(Fact::Started);
    for fact in facts {
        record.apply(fact);
    }
    record
}

fn passed() -> Record {
    record_of(vec![Fact::Ended(Ending::new(Outcome::Passed, "healthy"))])
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_pass_has_only_checks_that_passed_or_were_skipped(facts in prop::collection::vec(fact(), 0..10)) {
        let result = RunResult::new("deploy", vec![record_of(facts)]);
        let summary = &result.jobs[0].summary;
        let is_clean = |check: &CheckRecord| matches!(check.state, CheckState::Passed | CheckState::Skipped);
        if result.outcome().is_pass() {
            prop_assert!(summary.checks().iter().all(is_clean));
        } else {
            prop_assert!(summary.cause().is_some());
        }
    }
}

#[test]
fn a_pass_over_a_failed_check_takes_that_checks_outcome() {
    let record = record_of(vec![
        Fact::Checked(Step::Placement.is(Status::Failed(Outcome::Unplaced, "no room".into()))),
        Fact::Ended(Ending::new(Outcome::Passed, "healthy")),
    ]);
    assert_eq!(
        (record.summary.outcome(), record.summary.message()),
        (Some(Outcome::Unplaced), "no room".into())
    );
}

#[test]
fn a_job_that_was_skipped_for_no_reason_is_no_pass() {
    assert_eq!(RunResult::new("deploy", vec![passed()]).outcome(), Outcome::Passed);
    let skipped = Record::of_job("web", "default");
    assert_eq!(RunResult::new("deploy", vec![passed(), skipped]).outcome(), Outcome::Unknown);
    assert_eq!(RunResult::new("deploy", Vec::new()).outcome(), Outcome::Unknown);
}

#[test]
fn a_signal_between_two_jobs_is_no_pass() {
    let ending = Ending::new(Outcome::Interrupted(15), "interrupted by signal 15");
    assert_eq!(
        RunResult::cut_short("deploy", vec![passed()], ending, Code::Interrupted).outcome().exit_code(),
        143
    );
}

#[test]
fn the_run_reports_the_outcome_that_matters_most() {
    use Outcome::*;
    let mut all = [
        Failed,
        Passed,
        Interrupted(2),
        Invalid,
        Detached,
        Unplaced,
        Unknown,
        TimedOut,
        Superseded,
        AwaitingPromotion,
    ];
    all.sort();
    assert_eq!(
        all.map(Outcome::name).join(" "),
        "passed detached awaiting_promotion unknown invalid superseded timed_out unplaced failed interrupted"
    );
}

#[test]
fn the_next_command_is_quoted_for_a_shell() {
    let job = JobVersion {
        id: "my job".into(),
        namespace: "prod".into(),
        kind: "service".into(),
        version: 7,
        modify_index: 1,
    };
    assert_eq!(NextStep::Wait(job).to_string(), "nomad-gate wait 'my job' --job-version 7 --namespace prod");
}
