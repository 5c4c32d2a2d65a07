//! JUnit XML: a suite for each subject and a case for each check.

use std::collections::HashMap;
use std::io;

use junit_report::{Report, TestCase, TestCaseBuilder, TestSuite};

use super::rows;
use super::run::{Run, Section};
use crate::result::{CheckRecord, CheckState, Severity, Step};
use crate::text::Line;

pub fn render(run: &Run) -> io::Result<Vec<u8>> {
    let mut report = Report::new();
    let mut uses = HashMap::<String, usize>::new();
    for section in &run.sections {
        let namespace = section.job.and_then(|job| job.namespace.as_ref()).map(Line::from);
        let class = namespace
            .map_or_else(|| section.name.to_string(), |namespace| format!("{namespace}/{}", section.name));
        // Jenkins splits a class name at its last dot, and GitLab merges cases whose names are all alike.
        let mut class = format!("nomad-gate.{}", class.replace('.', "_"));
        let uses = uses.entry(class.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        if *uses > 1 {
            class = format!("{class} ({uses})");
        }
        let mut suite = TestSuite::new(section.name.as_str());
        suite.add_testcases(section.checks().iter().map(|check| case(section, check, &class)));
        let asides = section.findings.iter().filter(|finding| finding.severity != Severity::Error);
        let mut text: String = section.details.iter().map(|line| format!("{line}\n")).collect();
        text.extend(
            asides.map(|finding| {
                format!("{}\n{}", finding.headline(), rows::plain(&rows::particulars(finding)))
            }),
        );
        if !text.is_empty() {
            suite.set_system_out(&cdata(&text));
        }
        report.add_testsuite(suite);
    }
    let mut xml = Vec::new();
    report.write_xml(&mut xml).map_err(io::Error::other)?;
    xml.push(b'\n');
    Ok(xml)
}

fn case(section: &Section, check: &CheckRecord, class: &str) -> TestCase {
    let name = check.name();
    let time = junit_report::Duration::milliseconds(i64::try_from(check.took.as_millis()).unwrap_or(0));
    let mut case = match check.state {
        CheckState::Passed => TestCaseBuilder::success(&name, time),
        CheckState::Skipped | CheckState::Pending => {
            TestCaseBuilder::skipped_with_cause(&name, "skipped", check.detail.as_str())
        }
        CheckState::Failed(outcome) => {
            let build = if outcome.is_error() { TestCaseBuilder::error } else { TestCaseBuilder::failure };
            let message =
                if check.step == Step::Rollback { check.detail.to_string() } else { section.message() };
            // GitLab shows the body, and not the message.
            let body = format!("{message}\n{}", rows::plain(&rows::ending(section)));
            let mut case = build(&name, time, outcome.name(), &message);
            case.set_trace(&cdata(&body));
            case
        }
    };
    case.set_classname(class);
    if let Some(path) = section.job.and_then(|job| job.jobspec.as_ref()) {
        case.set_filepath(path.as_str());
    }
    if check.state != CheckState::Skipped {
        let output = check.output.iter().map(|line| format!("| {line}\n"));
        case.set_system_out(&cdata(&output.fold(format!("{}\n", check.detail), |all, line| all + &line)));
    }
    case.build()
}

/// junit-report wraps these fields in CDATA without looking for its terminator.
fn cdata(text: &str) -> String {
    text.replace("]]>", "]]]]><![CDATA[>")
}
