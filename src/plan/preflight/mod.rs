//! `--preflight`: what would doom a job, looked for before anything is written. Only a definite miss fails.

mod images;
mod survey;
mod templates;

use self::survey::Survey;
use super::digests::LOOKUP_TIMEOUT;
use super::submission::Registration;
use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::parallel;
use crate::result::Failure;
use crate::result::Recorder;
use crate::result::{Fact, Finding, Outcome, Severity, Status, Step};

/// The look-ups at the start of a run. `way_back` is the version that a rollback would return to.
/// `misfits` are the plan's errors, which are listed with the misses.
pub fn run(
    registration: &Registration,
    way_back: Option<u64>,
    misfits: Vec<Finding>,
    cluster: &Cluster,
    recorder: &Recorder,
) -> Result<(), Failure> {
    recorder.check(Step::Preflight.is(Status::Pending("images, variables and keys to be looked up".into())));
    let deadline = Deadline::after(LOOKUP_TIMEOUT);
    let (mut survey, (mut of_templates, of_last_good)) = parallel::both(
        || images::survey(registration, cluster, deadline),
        || {
            parallel::both(
                || templates::survey(registration, cluster, deadline),
                || {
                    way_back
                        .map(|to| images::of_way_back(registration, to, cluster, deadline))
                        .unwrap_or_default()
                },
            )
        },
    );
    survey.findings.extend(of_last_good);
    let mut is_put_off = false;
    if registration.follows_others {
        for finding in of_templates.findings.drain(..) {
            is_put_off = true;
            recorder.tell(Fact::Suspected(Box::new(for_now(finding))));
        }
    }
    survey.add(of_templates);
    let aside = if is_put_off { "; its templates are judged at its turn" } else { "" };
    conclude(survey, misfits, aside, recorder)
}

/// For a job that follows others, just before its register.
pub fn at_turn(registration: &Registration, cluster: &Cluster, recorder: &Recorder) -> Result<(), Failure> {
    let mut survey = templates::survey(registration, cluster, Deadline::after(LOOKUP_TIMEOUT));
    if survey.found == 0 && survey.findings.is_empty() {
        return Ok(());
    }
    recorder.tell(Fact::Diagnosed(Vec::new()));
    recorder.check(Step::Preflight.is(Status::Pending("variables and keys to be looked up".into())));
    survey.findings.sort_by_key(|finding| finding.severity);
    conclude(survey, Vec::new(), " for its templates, at its turn", recorder)
}

/// For a run that has ended already, so that it lists every miss.
pub fn template_misses(registration: &Registration, cluster: &Cluster, deadline: Deadline) -> Vec<Finding> {
    if !registration.options.preflight || registration.follows_others {
        return Vec::new();
    }
    templates::survey(registration, cluster, deadline).take_misses()
}

fn for_now(finding: Finding) -> Finding {
    if finding.severity != Severity::Error {
        return finding;
    }
    let message = format!("{} yet", finding.message).into();
    Finding { severity: Severity::Warning, message, ..finding }
        .hint("an earlier job may create it, so a deploy looks again just before this job's register")
}

fn conclude(
    mut survey: Survey,
    misfits: Vec<Finding>,
    aside: &str,
    recorder: &Recorder,
) -> Result<(), Failure> {
    let mut findings = survey.take_misses();
    let outcome = if findings.is_empty() { Outcome::Unplaced } else { Outcome::Invalid };
    findings.extend(misfits);
    let summary = survey.summary() + aside;
    for warning in survey.findings {
        recorder.found(warning);
    }
    if !findings.is_empty() {
        return Err(Failure { outcome, findings });
    }
    recorder.check(Step::Preflight.is(Status::Passed(summary)));
    Ok(())
}
