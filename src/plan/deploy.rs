//! What a deploy has to write for one job. A job that Nomad has already is never registered: with another
//! token or a tag on its version, Nomad would make a new version of it, and run a batch job again.

use super::context::Context;
use super::job::{Decision, Keeping, PlannedJob, WayBack, Write};
use super::request::{Goal, Limits, RunOptions, Switch};
use super::submission::{Needed, Registration, Submission, typed};
use super::{checks, gates, go_back, images, members, preflight, saved};
use crate::cluster::Cluster;
use crate::diagnose::{self, PlanWarnings};
use crate::nomad::model::{Allocation, Job, Kind};
use crate::nomad::{self, Query};
use crate::record::{Command, Entry, State};
use crate::result::{Code, Fact, Failure, Finding, Outcome, Status, Step};
use crate::verdict::last_good::Undone;
use crate::verdict::unfinished::{self, Unfinished};
use crate::verdict::version_health::{self, History};
use crate::verdict::{VersionView, retry, system};
use crate::watch::judged;

pub fn decide(registration: &Registration, context: &Context) -> Result<Decision, Failure> {
    let Context { options, cluster, recorder, .. } = context;
    checks::require(&typed(&registration.job), Some(&registration.jobspec), &options.limits)?;
    let has_gates = gates::are_for_service(options, context.id);
    let (mut submission, holds_auto_promote) = submit(registration, has_gates, cluster)
        .map_err(|failure| preflight::with_misses(failure, registration, context))?;
    submission.current_job().map_or(Ok(()), |current| members::require_own(current, context))?;
    let has_failed = settle_same_job(&mut submission, &options.limits, cluster)?;
    if has_completed(&submission, context) {
        tell_of_images(&submission, context);
        let (fingerprint, diff) = (saved::fingerprint(&submission), Vec::new());
        recorder.tell(match options.goal {
            Goal::Planned => {
                Fact::Planned { changed: false, check_index: 0, fingerprint, current_version: None, diff }
            }
            _ => Fact::RanEarlier,
        });
        return Ok(Decision::new(Write::Leave, "it completed in an earlier release, and does not run again"));
    }
    refuse_stale_images(&submission)?;
    tell_of_images(&submission, context);
    let mut way_back =
        WayBack { to: None, auto_revert_is_off: submission.auto_revert_is_off(), was_failing: has_failed };
    if way_back.auto_revert_is_off {
        recorder.tell(Fact::AutoRevertOff);
    }
    let mut record = Keeping::new(Command::Deploy);
    if let Some(current) = &submission.current_job().filter(|_| options.goal != Goal::Planned).cloned() {
        if !submission.is_already_registered || registration.options.rerun {
            way_back.to = way_back_from_new(&submission, context)?;
        } else if has_failed || is_in_doubt(current, &submission, context) {
            let history = context.history()?;
            let state = unfinished::rollout(current, current, &history.snapshot);
            submission.is_held = state == Some(Unfinished::Held);
            record.earlier = earlier_entry(&history, context);
            record.takes_over = matches!(state, Some(Unfinished::Held | Unfinished::UnderWay));
            way_back =
                way_back_from_same(way_back, state, record.earlier.as_ref(), &submission, &history, context);
        }
    } else if options.on_failure.rolls_back_release() {
        way_back.to = way_back_from_new(&submission, context)?;
    }
    let decision = Decision::new(Write::Submit(Box::new(submission)), "parsed");
    Ok(Decision { way_back, holds_auto_promote, record: Some(record), ..decision })
}

/// `plan` has more warnings than these, and gives the outages among them.
pub fn foresee(PlannedJob { write, recorder, .. }: &PlannedJob, options: &RunOptions) {
    let Write::Submit(submission) = write else { return };
    let Some(running) = submission.current_job().filter(|_| submission.registers()) else { return };
    let (job, jobspec) = (&submission.typed(), Some(&*submission.registration.jobspec));
    let warnings = PlanWarnings { whole: &submission.job, job, plan: &submission.plan, jobspec };
    let outages = if options.goal == Goal::Planned { Vec::new() } else { warnings.outages() };
    for warning in outages.into_iter().chain(warnings.lost_requests(running, !options.probes.is_empty())) {
        recorder.found(warning);
    }
}

/// The preflight of a job that is to be deployed.
pub fn look_ahead(
    decision: &Decision,
    Context { options, cluster, recorder, .. }: &Context,
) -> Result<(), Failure> {
    match &decision.write {
        Write::Submit(submission) if options.goal != Goal::Planned => {
            let way_back =
                decision.way_back.to.clone().and_then(Result::ok).filter(|_| submission.registers());
            preflight::run(submission, way_back, true, cluster, recorder)
        }
        _ => Ok(()),
    }
}

/// For a job that is no longer as `before` found it. Someone may have scaled it or registered our own job,
/// and Nomad may have collected it. Any other change stays, and ends our deploy.
pub fn replan(
    before: &Submission,
    holds_auto_promote: bool,
    limits: &Limits,
    cluster: &Cluster,
) -> Result<Submission, Failure> {
    let (mut now, _) = submit(&before.registration, holds_auto_promote, cluster)?;
    let change = match (&before.current, &now.current) {
        (_, Some(_)) if now.is_already_registered => None,
        (Some(then), Some(since)) if since.is_same_but_for_counts(then) => None,
        (Some(then), None) if !then.job.is_dead() => Some("purged the job".into()),
        (_, None) => None,
        (_, Some(since)) if since.job.stop => Some("stopped the job".into()),
        (_, Some(since)) => Some(format!("registered v{}", since.job.version)),
    };
    if let Some(change) = change {
        return Err(Failure::superseded(format!("someone else has {change} since this run began"))
            .hint("their change stays; deploy again to replace it"));
    }
    // A rival's try at our own job has its own verdict, and is not tried once more.
    if !matches!(before.needed, Needed::Register { retried: Some(_) }) || !is_same_version(before, &now) {
        now.registration.options.retry_failed = Switch::Off;
    }
    settle_same_job(&mut now, limits, cluster)?;
    Ok(now)
}

fn is_same_version(one: &Submission, other: &Submission) -> bool {
    one.current
        .as_ref()
        .zip(other.current.as_ref())
        .is_some_and(|(one, other)| one.is_same_but_for_counts(other))
}

/// Also says whether it has `auto_promote` turned off, so that the canaries wait for the gates.
fn submit(
    registration: &Registration,
    has_gates: bool,
    cluster: &Cluster,
) -> Result<(Submission, bool), Failure> {
    let (options, nomad) = (registration.options, &cluster.nomad);
    let mut submission = Submission::plan(registration, cluster)?;
    let mut holds_auto_promote = false;
    if has_gates
        && submission.promotes_itself()
        && submission.current.is_some()
        && (!submission.is_already_registered || options.rerun)
    {
        let held = submission.holding_canaries(nomad)?;
        holds_auto_promote = held.is_already_registered || held.places_canaries() || options.rerun;
        if holds_auto_promote {
            submission = held;
        }
    }
    let index = submission.current_index();
    if let Some(wanted) = options.check_index.filter(|wanted| *wanted != index) {
        return Err(Failure::superseded(format!(
            "the job has changed since it was planned: its modify index is {index}, and --check-index says {wanted}"
        )));
    }
    if let Some(saved) = &registration.saved {
        saved::require_same_base(saved, &submission)?;
    }
    if options.rerun {
        submission.run_again(None, &[], nomad)?;
    }
    Ok((submission, holds_auto_promote))
}

/// Whether a project's batch job, which Nomad has collected, is one that it has run already.
fn has_completed(submission: &Submission, context: &Context) -> bool {
    let is_forgotten = submission.current.is_none()
        && submission.typed().kind().is_batch()
        && !submission.registration.options.rerun;
    let owner =
        || {
            context.record()?.owner.as_ref().filter(|owner| {
                context.project.is_some_and(|project| project.inherits_from(&owner.environment))
            })
        };
    let now = || submission.as_completed();
    is_forgotten
        && context.project.is_some()
        && owner().and_then(|owner| owner.completed.as_ref()).is_some_and(|then| {
            then.job == now().job
                && (then.images == now().images
                    || then.images.is_empty()
                    || !submission.pinning.untold.is_empty())
        })
}

fn shows_trouble(allocation: &Allocation) -> bool {
    allocation.is_wanted()
        && (allocation.has_ended()
            || allocation.has_failed()
            || allocation.deployment_status.healthy == Some(false))
}

/// Settles what a job that Nomad has already needs: nothing, an evaluation, or another try. Returns whether
/// it has failed. A stable version with no sign of trouble is not looked at more closely.
fn settle_same_job(submission: &mut Submission, limits: &Limits, cluster: &Cluster) -> Result<bool, Failure> {
    let options = submission.registration.options;
    let Some(current) =
        submission.current_job().filter(|_| submission.is_already_registered && !options.rerun).cloned()
    else {
        return Ok(false);
    };
    let mut is_whole = is_whole(&current, submission);
    let mut has_failed = false;
    let allocations = || cluster.nomad.read(&Query::allocations(&current.id));
    let is_settled = current.kind().has_children()
        || (current.kind() == Kind::Service
            && current.stable
            && !allocations()?.value.unwrap_or_default().0.iter().any(shows_trouble));
    if !is_settled && let Some(judged) = judged::if_current(cluster, &current)? {
        let rules = limits.rules();
        let view = VersionView::new(&judged.target, &rules, judged.watch.snapshot(), judged.watch.now());
        has_failed = retry::has_failed(&view);
        if has_failed && options.retry_failed != Switch::Off {
            submission.run_again(Some(current.version), &retry::failed_groups(&view), &cluster.nomad)?;
            return Ok(true);
        }
        // With no deployment to hold a system job back, each evaluation puts it on another batch of nodes.
        is_whole |= current.kind() == Kind::System && system::would_spread(&view);
    }
    submission.needed = if is_whole { Needed::Nothing } else { Needed::Evaluation };
    Ok(has_failed)
}

/// Whether the scheduler has nothing to do for the job, by its plan.
fn is_whole(current: &Job, submission: &Submission) -> bool {
    let plan = &submission.plan;
    let mut updates = plan.annotations.updates.values();
    match current.kind() {
        Kind::Periodic | Kind::Parameterized => true,
        Kind::Batch if current.is_dead() => true,
        // Nomad miscounts what a system job's plan would do.
        Kind::System => false,
        _ => {
            plan.shortages.is_empty() && updates.all(|one| one.place + one.stop + one.destructive_update == 0)
        }
    }
}

/// Whether an unchanged job's past bears on the run: its rollout or its release may be unfinished, or its
/// failure could take other jobs back.
fn is_in_doubt(current: &Job, submission: &Submission, context: &Context) -> bool {
    let entries = || context.record().into_iter().flat_map(|record| &record.releases);
    let is_unclosed = entries().next().is_some_and(|last| last.state != State::Passed);
    let may_have_failed = || {
        submission
            .current
            .iter()
            .any(|one| context.record().and_then(|record| record.failure_of(one, &[])).is_some())
    };
    (current.kind().is_long_lived() && (!current.stable || context.options.on_failure.rolls_back_release()))
        || is_unclosed
        || may_have_failed()
}

/// The entry that a pass of the job as it is would close or clear.
fn earlier_entry(history: &History, context: &Context) -> Option<Entry> {
    let (record, versions) = (context.record()?, &history.versions);
    let mut last = record.releases.first()?.clone();
    // Its run was killed before it had heard from Nomad. The register was conditional, so it can only be the next version.
    if let Some(sent) = &last.sent
        && let Some(next) = versions.iter().rfind(|one| one.job.job_modify_index > sent.after_index)
    {
        last.made(next);
    }
    let is_unclosed =
        matches!(last.state, State::Open | State::Held | State::Detached) && last.is_current(versions);
    if is_unclosed { Some(last) } else { record.failure_of(versions.first()?, versions).cloned() }
}

fn way_back_from_new(
    submission: &Submission,
    context: &Context,
) -> Result<Option<Result<u64, String>>, Failure> {
    let (job, on_failure) = (submission.typed(), context.options.on_failure);
    if !on_failure.rolls_back() || (job.kind().is_batch() && !on_failure.rolls_back_release()) {
        return Ok(None);
    }
    let has_past = submission.current.is_some() && !job.kind().is_batch();
    let history = if has_past { context.history()? } else { History::default() };
    Ok(Some(go_back::destination(Undone::Next(&job), &history)))
}

/// The run answers for a version that it did not make only if its rollout or its release is unfinished.
fn way_back_from_same(
    mut way_back: WayBack,
    rollout: Option<Unfinished>,
    earlier: Option<&Entry>,
    submission: &Submission,
    history: &History,
    context: &Context,
) -> WayBack {
    let (Some(current), on_failure) = (submission.current_job(), context.options.on_failure) else {
        return way_back;
    };
    way_back.was_failing |= version_health::is_unwell(current, history);
    let answers = match rollout {
        Some(Unfinished::Failed) => submission.registers() || on_failure.is_asked_for(),
        Some(Unfinished::Held | Unfinished::UnderWay) => true,
        None => false,
    };
    let is_open = earlier.is_some_and(|entry| entry.state == State::Open);
    way_back.was_failing &= !answers || (rollout == Some(Unfinished::Failed) && !is_open);
    if on_failure.rolls_back() && (answers || is_open) {
        way_back.to = Some(go_back::from_release(current, earlier, history));
    } else if on_failure.is_asked_for()
        || (on_failure.rolls_back() && submission.registers() && current.kind().is_long_lived())
    {
        way_back.to = Some(Err("this run did not change the job".into()));
    }
    way_back
}

/// A moving tag that cannot be pinned, and that the nodes have already, may not be what was pushed last.
fn refuse_stale_images(submission: &Submission) -> Result<(), Failure> {
    let live =
        submission.current.as_ref().map(|current| nomad::images::of(&current.whole)).unwrap_or_default();
    let starts_anew = |group: &str| {
        let updates = submission.plan.annotations.updates.get(group).cloned().unwrap_or_default();
        let is_replaced =
            updates.in_place_update == 0 && updates.place + updates.destructive_update + updates.canary > 0;
        submission.typed().kind().has_children()
            || (submission.registers() && (is_replaced || submission.no_plan.is_some()))
    };
    let mut findings = Vec::new();
    for (image, why) in submission.pinning.untold.iter().filter(|(image, _)| image.has_moving_tag()) {
        let may_be_same = |old: &&nomad::images::TaskImage| {
            old.has_same_tag_as(image) || (old.has_same_repository_as(image) && old.tag().is_none())
        };
        let is_reused =
            images::live_of(image, &live).filter(may_be_same).is_some() && submission.count(&image.group) > 0;
        if is_reused && !(image.is_pulled_at_each_start() && starts_anew(&image.group)) {
            let message = format!(
                "{} may have had a new push, which {} would not run: {why}",
                image.image,
                image.owner()
            );
            let hint = format!(
                "{}; or give each build a tag of its own, or --pin-images=false",
                images::hint_for_unknown(image)
            );
            let finding = Finding::error(Code::CouldNotTell, message).hint(hint);
            findings.push(diagnose::about_image(image, &submission.registration.jobspec, finding));
        }
    }
    if findings.is_empty() { Ok(()) } else { Err(Failure { outcome: Outcome::Unknown, findings }) }
}

fn tell_of_images(Submission { pinning, registration, .. }: &Submission, Context { recorder, .. }: &Context) {
    if registration.options.pin_images == Switch::On || !pinning.pins.is_empty() {
        recorder.check(Step::Images.is(Status::Passed(format!("{} pinned", pinning.pins.len()))));
    }
    pinning.facts().for_each(|image| recorder.tell(Fact::ImagePinned(image)));
    pinning.warnings.iter().for_each(|warning| recorder.found(warning.clone()));
}
