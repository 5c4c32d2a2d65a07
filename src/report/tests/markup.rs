//! Whatever bytes a task or Nomad sends, they stay text in every format.

use std::time::Duration;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::report::run::{Run, TimelineEntry};
use crate::report::*;
use crate::result::{
    Code, Ending, Fact, Finding, JobVersion, Outcome, Record, RunResult, Status, Step, VersionOrigin,
};
use crate::testing::seeded;
use crate::text::Line;

const BAIT: &[&[u8]] = &[
    b"::",
    b":",
    b"error",
    b"##",
    b"#",
    b"[",
    b"[[ATTACHMENT|",
    b"]]>",
    b"]]",
    b"<testcase name=\"x\"/>",
    b"</failure>",
    b"&",
    b"\"",
    b"\n",
    b"\r",
    b" ",
    b"\t",
    b"\0",
    b"\x1b[0K",
    b"\x1b",
    b"```",
    b"`",
    b"%0A",
    b"=",
    b"<<EOF",
    b"$X",
    b"|",
    b"\xff",
    b"\xef\xbf\xbe",
    b"\xc2\x85",
    b"\xe2\x80\xa8",
    b"\xc2\xa0",
    b"<img>",
    b"### ",
];

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    let piece = prop_oneof![
        1 => any::<u8>().prop_map(|byte| vec![byte]),
        4 => prop::sample::select(BAIT).prop_map(<[u8]>::to_vec),
    ];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

/// A failed job, in which every text is a stranger's.
fn hostile_job() -> impl Strategy<Value = Record> {
    (bytes(), prop::collection::vec(bytes(), 18)).prop_map(|(log, texts)| {
        let log = Line::split(&log);
        let mut texts = texts.iter().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let mut text = || texts.next().unwrap();
        let mut record = Record::of_jobspec(&text());
        for fact in [
            Fact::Started,
            Fact::Judging(
                JobVersion { id: text(), namespace: text(), kind: text(), version: 1, modify_index: 1 },
                VersionOrigin::Registered,
            ),
            Fact::Observed(text()),
            Fact::InRegion(Some(text())),
            Fact::Replaced { previous_version: 0, changes: vec![text().into()] },
            Fact::Forecast(log.clone()),
            Fact::DeploymentSeen(text()),
            Fact::Checked(Step::Canary.is(Status::Skipped(text()))),
            Fact::Checked(Step::Verify.is(Status::Passed(text()))),
            Fact::VerifyPrinted(None, log.clone()),
            Fact::Checked(Step::Health.of(&text(), Status::Pending(text()))),
            Fact::Diagnosed(vec![
                Finding::error(Code::TaskExited, text()).hint(text()).quoting("stderr", log.clone()),
                Finding::warning(Code::CheckFailing, text()).quoting("check", log),
            ]),
            Fact::Ended(Ending::new(Outcome::Failed, text())),
        ] {
            record.apply(fact);
        }
        record
    })
}

fn hostile_result() -> impl Strategy<Value = RunResult> {
    hostile_job().prop_map(|record| RunResult::new("deploy", vec![record]))
}

fn run_of(result: &RunResult) -> Run<'_> {
    let first = &result.jobs[0].summary;
    let timeline =
        vec![TimelineEntry { after: Duration::ZERO, title: first.title.clone(), text: first.reason.clone() }];
    Run::new(result, timeline, Some("http://nomad.test".into()))
}

fn is_obeyed(line: &str) -> bool {
    line.trim_start().starts_with("::") || line.contains("##[") || line.contains(char::is_control)
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn junit_is_well_formed_with_the_same_cases(result in hostile_result()) {
        let run = run_of(&result);
        let xml = String::from_utf8(junit::render(&run).unwrap()).unwrap();
        let document = roxmltree::Document::parse(&xml).unwrap_or_else(|error| panic!("{error}: {xml}"));
        let count = |name: &str| document.descendants().filter(|node| node.has_tag_name(name)).count();
        assert_eq!(
            [count("testsuite"), count("testcase"), count("failure"), count("skipped")],
            [1, 3, 1, 1],
            "{xml}"
        );
        assert!(!xml.contains("[[ATTACHMENT|"));
    }

    #[test]
    fn the_runner_obeys_only_what_we_meant(result in hostile_result()) {
        let run = run_of(&result);
        let annotations = github::annotations(&run);
        let commands: Vec<&str> =
            annotations.split(['\r', '\n']).filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(commands, ["::error", "::warning", ""], "{annotations}");
        assert!(!annotations.contains("##["), "{annotations}");

        let console = console::Console::new(&Options::default()).ending(&run);
        assert!(!console.split('\n').any(is_obeyed), "{console:?}");
    }

    #[test]
    fn an_overview_keeps_its_cells_and_its_folds(jobs in prop::collection::vec(hostile_job(), 2)) {
        let mut passed = Record::of_job(jobs[0].summary.title.as_str(), jobs[0].summary.reason.as_str());
        for fact in [
            Fact::Started,
            Fact::Replaced { previous_version: 0, changes: vec![jobs[1].summary.reason.clone()] },
            Fact::Ended(Ending::new(Outcome::Passed, jobs[1].summary.title.as_str())),
        ] {
            passed.apply(fact);
        }
        let result = RunResult::new("deploy", vec![passed, jobs[1].clone()]);
        let run = run_of(&result);
        let markdown = markdown::render(&run);
        for row in markdown.lines().skip(2).take(4) {
            assert_eq!(row.replace("\\\\", "").replace("\\|", "").matches('|').count(), 6, "{markdown}");
        }
        for title in markdown.lines().filter(|line| line.starts_with("<details><summary>")) {
            assert_eq!(title.matches('<').count(), 3, "{markdown}");
        }
        let console = console::Console::new(&Options::default()).ending(&run);
        assert!(!console.split('\n').any(is_obeyed), "{console:?}");
    }

    #[test]
    fn outputs_keep_their_names(result in hostile_result()) {
        let run = run_of(&result);
        let names = |text: &str| {
            text.split_terminator(['\r', '\n'])
                .map(|line| line.split('=').next().unwrap().to_owned())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            names(&github::outputs(&run)),
            ["outcome", "job-id", "job-version", "deployment-id", "changed", "message", "rolled-back", "check-index", "url"]
        );
        let dotenv = dotenv::render(&run);
        assert_eq!(names(&dotenv).len(), 9);
        assert!(!dotenv.contains(['$', '`', '"', ' ', '<', '|', '&']), "{dotenv}");
    }

    #[test]
    fn markdown_has_no_markup_of_the_strangers(result in hostile_result()) {
        let run = run_of(&result);
        let markdown = markdown::render(&run);
        let mut fence = None::<usize>;
        let mut headings = 0;
        for line in markdown.lines() {
            let ticks = line.trim_start().chars().take_while(|&c| c == '`').count();
            match fence {
                Some(opened) if ticks >= opened => fence = None,
                Some(_) => {}
                None if ticks >= 3 => fence = Some(ticks),
                None => {
                    headings += usize::from(line.trim_start().starts_with('#'));
                    assert!(
                        !line.contains('<') || line.starts_with("<details") || line == "</details>",
                        "{markdown}"
                    );
                }
            }
        }
        assert_eq!((fence, headings), (None, 1), "{markdown}");
    }
}

#[test]
fn a_flood_stays_within_githubs_limits_and_keeps_the_end_of_the_log() {
    let jobs = prop::collection::vec(hostile_job(), 300).new_tree(&mut TestRunner::new(seeded(1))).unwrap();
    let mut result = RunResult::new("deploy", jobs.current());
    let log: Vec<Line> =
        (1..=5000).map(|number| format!("{} line {number}", "x".repeat(200)).into()).collect();
    result.jobs[0].summary.findings[0] = Finding::error(Code::TaskExited, "it exited").quoting("stderr", log);
    let run = run_of(&result);
    let annotations = github::annotations(&run);
    assert_eq!(annotations.lines().filter(|line| line.starts_with("::error")).count(), 10);
    assert!(annotations.lines().all(|line| {
        line.split_once("::").unwrap().1.replace("%0A", "\n").replace("%25", "%").chars().count() < 4300
    }));
    let markdown = markdown::render(&run);
    assert!(annotations.contains("line 5000") && markdown.contains("line 5000") && markdown.len() < 65_536);
}
