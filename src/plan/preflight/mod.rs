//! What would doom a job, looked for before anything is written. Only a definite miss fails. With no flag
//! that is a variable or a key; `--preflight` adds every image and the room, and says what it could not tell.

mod images;
mod survey;
mod templates;

use self::survey::Survey;
use super::context::Context;
use super::images::LOOKUP_TIMEOUT;
use super::request::Switch;
use super::submission::{Registration, Submission, typed};
use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::parallel;
use crate::result::Failure;
use crate::result::Recorder;
use crate::result::{Code, Fact, Finding, Outcome, Severity, Status, Step};

/// The look-ups at the start of a run. `way_back` is the version that a rollback would return to.
/// With `needs_room`, the plan's shortages are listed with the misses.
pub fn run(
    submission: &Submission,
    way_back: Option<u64>,
    needs_room: bool,
    cluster: &Cluster,
    recorder: &Recorder,
) -> Result<(), Failure> {
    let registration = &submission.registration;
    if !applies(submission) {
        return Ok(());
    }
    let mut misfits = submission.misfits_of_children(&cluster.nomad);
    if registration.options.preflight == Switch::Default {
        misfits
            .into_iter()
            .for_each(|misfit| recorder.found(Finding { severity: Severity::Warning, ..misfit }));
        return if registration.follows_others { Ok(()) } else { refuse_misses(registration, cluster) };
    }
    if needs_room {
        misfits.extend(submission.misfits(&cluster.nomad));
    }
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

/// With no flag, a job that stays as it is can come to no harm.
pub fn applies(submission: &Submission) -> bool {
    let preflight = submission.registration.options.preflight;
    preflight == Switch::On || (preflight == Switch::Default && submission.registers())
}

/// What a periodic or parameterized job reads need not exist until it is launched.
fn refuse_misses(registration: &Registration, cluster: &Cluster) -> Result<(), Failure> {
    if typed(&registration.job).kind().has_children() {
        return Ok(());
    }
    let findings = templates::survey(registration, cluster, Deadline::after(LOOKUP_TIMEOUT)).take_misses();
    if findings.is_empty() { Ok(()) } else { Err(Failure { outcome: Outcome::Invalid, findings }) }
}

/// For a job that follows others, just before its register.
pub fn at_turn(registration: &Registration, cluster: &Cluster, recorder: &Recorder) -> Result<(), Failure> {
    if registration.options.preflight == Switch::Default {
        return refuse_misses(registration, cluster);
    }
    let mut survey = templates::survey(registration, cluster, Deadline::after(LOOKUP_TIMEOUT));
    if survey.found == 0 && survey.findings.is_empty() {
        return Ok(());
    }
    recorder.tell(Fact::Diagnosed(Vec::new()));
    recorder.check(Step::Preflight.is(Status::Pending("variables and keys to be looked up".into())));
    survey.findings.sort_by_key(|finding| finding.severity);
    conclude(survey, Vec::new(), " for its templates, at its turn", recorder)
}

/// For a job that has been refused for its images, so that it lists every miss under the check that found them.
pub fn with_misses(mut failure: Failure, registration: &Registration, context: &Context) -> Failure {
    let Context { cluster, recorder, .. } = context;
    let has = |code| failure.findings.iter().any(|one| one.code == code);
    let step = match registration.options.preflight {
        _ if !has(Code::ImageMissing) && !has(Code::CouldNotTell) => return failure,
        Switch::On if has(Code::ImageMissing) => Step::Preflight,
        Switch::Default if registration.options.pin_images != Switch::On => Step::Preflight,
        _ => Step::Images,
    };
    if registration.options.preflight != Switch::Off
        && !registration.follows_others
        && let Err(misses) = refuse_misses(registration, cluster)
    {
        failure.outcome = misses.outcome;
        failure.findings.extend(misses.findings);
        failure.findings.sort_by_key(|finding| finding.code);
    }
    recorder.check(Step::Jobspec.is(Status::Passed("parsed".into())));
    recorder.check(step.is(Status::Failed(failure.outcome, failure.message().to_string())));
    failure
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
