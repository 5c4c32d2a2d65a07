//! JUnit XML: a suite for each subject and a case for each check.

use std::collections::HashMap;
use std::io;

use junit_report::{Report, TestCase, TestCaseBuilder, TestSuite};

use super::run::Run;
use super::subject::{CheckRecord, CheckState};
use super::{Subject, summary};
use crate::diagnose::Severity;
use crate::verdict::Step;

pub fn write(run: &Run, out: &mut Vec<u8>) -> io::Result<()> {
    let mut report = Report::new();
    let mut uses = HashMap::<String, usize>::new();
    for subject in &run.subjects {
        let namespace = subject.job.as_ref().and_then(|job| job.namespace.as_ref());
        let class = namespace
            .map_or_else(|| subject.name.to_string(), |namespace| format!("{namespace}/{}", subject.name));
        // Jenkins splits a class name at its last dot, and GitLab merges cases whose names are all alike.
        let mut class = format!("nomad-gate.{}", class.replace('.', "_"));
        let uses = uses.entry(class.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        if *uses > 1 {
            class = format!("{class} ({uses})");
        }
        let mut suite = TestSuite::new(subject.name.as_str());
        suite.add_testcases(subject.checks.iter().map(|check| case(subject, check, &class)));
        let asides = subject.findings.iter().filter(|finding| finding.severity != Severity::Error);
        let mut text: String = subject.details.iter().map(|line| format!("{line}\n")).collect();
        text.extend(asides.map(|finding| {
            format!("{}\n{}", finding.headline(), summary::plain(&summary::particulars(finding)))
        }));
        if !text.is_empty() {
            suite.set_system_out(&cdata(&text));
        }
        report.add_testsuite(suite);
    }
    report.write_xml(&mut *out).map_err(io::Error::other)?;
    out.push(b'\n');
    Ok(())
}

fn case(subject: &Subject, check: &CheckRecord, class: &str) -> TestCase {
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
                if check.step == Step::Rollback { check.detail.to_string() } else { subject.message() };
            // GitLab shows the body, and not the message.
            let body = format!("{message}\n{}", summary::plain(&summary::ending(subject)));
            let mut case = build(&name, time, outcome.name(), &message);
            case.set_trace(&cdata(&body));
            case
        }
    };
    case.set_classname(class);
    if let Some(path) = subject.job.as_ref().and_then(|job| job.jobspec.as_ref()) {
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
