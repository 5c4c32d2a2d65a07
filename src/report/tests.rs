//! Whatever bytes a task or Nomad sends, they stay text in every format.

use std::time::{Duration, Instant};

use super::run::Run;
use super::*;
use crate::diagnose::{Code, Finding};
use crate::outcome::Outcome;
use crate::text::Line;
use crate::verdict::{Status, Step};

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

fn bytes(random: &mut fastrand::Rng) -> Vec<u8> {
    let piece = |random: &mut fastrand::Rng| {
        if random.u8(..5) == 0 { vec![random.u8(..)] } else { random.choice(BAIT).unwrap().to_vec() }
    };
    (0..random.usize(..12)).flat_map(|_| piece(random)).collect()
}

/// A failed run with `jobs` jobs, in which every text is the stranger's.
fn hostile_run(random: &mut fastrand::Rng, jobs: usize) -> Run {
    let mut subjects = Vec::new();
    for _ in 0..jobs {
        let log = Line::split(&bytes(random));
        let mut text = || String::from_utf8_lossy(&bytes(random)).into_owned();
        let mut subject = Subject {
            started: Some(Instant::now()),
            now: Some(text().into()),
            details: log.clone(),
            ..Subject::named(text())
        };
        let (id, jobspec, deployment_id) = (Some(text().into()), Some(text().into()), Some(text().into()));
        subject.job = Some(JobFacts {
            id,
            jobspec,
            deployment_id,
            namespace: Some(text().into()),
            version: Some(1),
            ..JobFacts::default()
        });
        subject.set(&Step::Canary.is(Status::Skipped(text())));
        subject.set(&Step::Verify.is(Status::Passed(text()))).output = log.clone();
        subject.set(&Step::Health.of(&text(), Status::Pending(text())));
        subject
            .findings
            .push(Finding::error(Code::TaskExited, text()).hint(text()).quoting("stderr", log.clone()));
        subject.findings.push(Finding::warning(Code::CheckFailing, text()).quoting("check", log));
        subject.conclude(Outcome::Failed, text().into());
        subjects.push(subject);
    }
    let timeline = vec![(Duration::ZERO, subjects[0].title.clone(), subjects[0].reason.clone())];
    Run {
        command: "deploy".into(),
        outcome: Outcome::Failed,
        subjects,
        timeline,
        ui_url: Some("http://nomad.test".into()),
    }
}

fn runs() -> impl Iterator<Item = Run> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..600).map(move |_| hostile_run(&mut random, 1))
}

fn written(format: fn(&Run, &mut Vec<u8>) -> std::io::Result<()>, run: &Run) -> String {
    let mut bytes = Vec::new();
    format(run, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn is_obeyed(line: &str) -> bool {
    line.trim_start().starts_with("::") || line.contains("##[") || line.contains(char::is_control)
}

#[test]
fn junit_is_well_formed_with_the_same_cases() {
    for run in runs() {
        let xml = written(junit::write, &run);
        let document = roxmltree::Document::parse(&xml).unwrap_or_else(|error| panic!("{error}: {xml}"));
        let count = |name: &str| document.descendants().filter(|node| node.has_tag_name(name)).count();
        assert_eq!(
            [count("testsuite"), count("testcase"), count("failure"), count("skipped")],
            [1, 3, 1, 1],
            "{xml}"
        );
        assert!(!xml.contains("[[ATTACHMENT|"));
    }
}

#[test]
fn the_runner_obeys_only_what_we_meant() {
    for run in runs() {
        let annotations = github::annotations(&run, None);
        let commands: Vec<&str> =
            annotations.split(['\r', '\n']).filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(commands, ["::error", "::warning", ""], "{annotations}");
        assert!(!annotations.contains("##["), "{annotations}");

        let console = console::Console::new(&Options::default()).ending(&run);
        assert!(!console.split('\n').any(is_obeyed), "{console:?}");
    }
}

#[test]
fn outputs_keep_their_five_names() {
    for run in runs() {
        let names = |text: &str| {
            text.split_terminator(['\r', '\n'])
                .map(|line| line.split('=').next().unwrap().to_owned())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            names(&github::outputs(&run)),
            ["outcome", "job-id", "job-version", "deployment-id", "changed"]
        );
        let dotenv = written(dotenv::write, &run);
        assert_eq!(names(&dotenv).len(), 5);
        assert!(!dotenv.contains(['$', '`', '"', ' ', '<', '|', '&']), "{dotenv}");
    }
}

#[test]
fn markdown_has_no_markup_of_the_strangers() {
    for run in runs() {
        let markdown = markdown::render(&run);
        let (mut fence, mut headings) = (None::<usize>, 0);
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
        assert_eq!((fence, headings), (None, 3), "{markdown}");
    }
}

#[test]
fn a_flood_stays_within_githubs_limits_and_keeps_the_end_of_the_log() {
    let mut run = hostile_run(&mut fastrand::Rng::with_seed(2), 300);
    let log: Vec<Line> =
        (1..=5000).map(|number| format!("{} line {number}", "x".repeat(200)).into()).collect();
    run.subjects[0].findings[0] = Finding::error(Code::TaskExited, "it exited").quoting("stderr", log);
    let annotations = github::annotations(&run, None);
    assert_eq!(annotations.lines().filter(|line| line.starts_with("::error")).count(), 10);
    assert!(annotations.lines().all(|line| {
        line.split_once("::").unwrap().1.replace("%0A", "\n").replace("%25", "%").chars().count() < 4300
    }));
    let markdown = markdown::render(&run);
    assert!(annotations.contains("line 5000") && markdown.contains("line 5000") && markdown.len() < 65_536);
}
